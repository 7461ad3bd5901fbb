"""A WebSocket client on a bare socket, which sends whatever it is told to and reads only when asked."""

import base64
import os
import socket
import struct
from urllib.parse import urlsplit

FRAGMENT_BYTES = 1016  # as Udacity's simulator cuts them
HANDSHAKE_S = 20
CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10


class WebSocket:
    """Opens `path` on the loopback server of `link`, with the link's query. EOFError is a refusal or a close."""

    def __init__(self, link, path, patience_s=None):
        url = urlsplit(link)
        # Nagle's algorithm stays on, as it does in Unity.
        self.socket = socket.create_connection(("127.0.0.1", url.port), HANDSHAKE_S)
        self.unread = b""
        try:
            self.socket.sendall(
                f"GET {path}?{url.query} HTTP/1.1\r\nHost: 127.0.0.1:{url.port}\r\n"
                "User-Agent: websocket-sharp/1.0\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n"
                "Sec-WebSocket-Version: 13\r\n\r\n".encode()
            )
            head = b""
            while not head.endswith(b"\r\n\r\n"):
                head += self._read(1)
            if b" 101 " not in head.splitlines()[0]:
                raise EOFError(head)
            self.socket.settimeout(patience_s)
        except BaseException:
            self.socket.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """Without a goodbye."""
        self.socket.close()

    def send(self, message):
        for fragment in fragments(message):
            self.socket.sendall(fragment)

    def receive(self):
        first, size = self._read(2)
        if size >= 126:
            size = int.from_bytes(self._read(2 if size == 126 else 8))
        kind, data = first & 0xF, self._read(size)
        if kind == CLOSE:
            self.socket.sendall(_frame(CLOSE, b""))
            raise EOFError
        if kind == PING:
            self.socket.sendall(_frame(PONG, data))
            return self.receive()
        return data.decode() if kind == TEXT else data

    def _read(self, count):
        while len(self.unread) < count:
            if not (more := self.socket.recv(65536)):
                raise EOFError
            self.unread += more
        data, self.unread = self.unread[:count], self.unread[count:]
        return data


def fragments(message):
    data, kind = (message.encode(), TEXT) if isinstance(message, str) else (message, BINARY)
    starts = range(0, max(1, len(data)), FRAGMENT_BYTES)
    return [
        _frame(CONTINUATION if start else kind, data[start : start + FRAGMENT_BYTES], last=start == starts[-1])
        for start in starts
    ]


def _frame(kind, data, last=True):
    key = os.urandom(4)
    masked = (int.from_bytes(data) ^ int.from_bytes((key * len(data))[: len(data)])).to_bytes(len(data))
    size = bytes([0x80 | len(data)]) if len(data) < 126 else struct.pack(">BH", 0x80 | 126, len(data))
    return bytes([0x80 * last | kind]) + size + key + masked
