"""This folder, on PYTHONPATH, makes a process see a Raspberry Pi whose devices are those of a `Bench`.

Only the kernel's side is replaced: `spidev`, and the device files. The vendors' libraries above it are the real ones.
"""

import builtins
import ctypes
import errno
import fcntl
import os
import socket
import struct
import threading

I2C_SLAVE, I2C_RDWR, I2C_M_RD = 0x0703, 0x0707, 1
I2C_DESCRIPTOR = -2
real_open, real_ioctl = builtins.open, fcntl.ioctl
selected = {"address": 0}
REPLY = struct.Struct("=BI")  # errno, length
idle = threading.local()


def connect():
    link = socket.socket(socket.AF_UNIX)
    link.connect("\0" + os.environ["BENCH"])
    return link


def ask(link, request):
    link.sendall(request)
    head = link.recv(REPLY.size, socket.MSG_WAITALL)
    number, length = REPLY.unpack(head) if head else (errno.EIO, 0)
    if number:
        raise OSError(number, os.strerror(number))
    reply = b""
    while len(reply) < length:
        reply += link.recv(length - len(reply))
    return reply


def transfer(device, payload=b""):
    """A link is used again only after a whole transfer, so that a signal during one cannot muddle the next."""
    links, bench = vars(idle), os.environ["BENCH"]
    link = links.pop(bench, None) or connect()
    try:
        reply = ask(link, device + payload)
    except BaseException:
        link.close()
        raise
    links[bench] = link
    return reply


class I2cFile:
    def fileno(self):
        return I2C_DESCRIPTOR

    def write(self, data):
        transfer(b"i", bytes([selected["address"], 0, *data]))
        return len(data)

    def read(self, count):
        return transfer(b"i", bytes([selected["address"], count]))

    def close(self):
        pass


def open_device(path, *arguments, **keywords):
    if path == "/dev/i2c-1":
        return I2cFile()
    if path == "/dev/input/js0":
        with connect() as link:
            ask(link, b"j")
            return real_open(link.detach(), *arguments, **keywords)
    if isinstance(path, str) and path.startswith(("/dev/i2c-", "/dev/input/js")):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    return real_open(path, *arguments, **keywords)


def ioctl(descriptor, request, *arguments):
    if descriptor != I2C_DESCRIPTOR:
        return real_ioctl(descriptor, request, *arguments)
    if request == I2C_SLAVE:
        selected["address"] = arguments[0]
        return 0
    write, read = arguments[0].msgs[:2]
    assert request == I2C_RDWR and read.flags == I2C_M_RD
    ctypes.memmove(read.buf, transfer(b"i", bytes([write.addr, read.len, *write.buf[: write.len]])), read.len)
    return 0


def install(replace=setattr):
    replace(builtins, "open", open_device)
    replace(fcntl, "ioctl", ioctl)
