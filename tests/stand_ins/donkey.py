"""The server side of Donkeycar's simulator, quirks included."""

import base64
import json
import re
import socket
import threading
import time
from contextlib import suppress

STALE_S = 0.6  # frames from before a reset go on arriving this long


class DonkeySimulator:
    """`telemetry` is what every frame says; `once` is added to the next frame alone."""

    def __init__(self, jpeg, in_scene=False, decimal_commas=False, frame_s=0.02):
        self.telemetry = {"image": base64.b64encode(jpeg).decode(), "speed": 1.5, "hit": "none", "cte": 0.25}
        self.once = {}
        self.scene = "running" if in_scene else None
        self.decimal_commas, self.frame_s = decimal_commas, frame_s
        self.paused = False
        self.listening = threading.Event()
        self.listening.set()
        self.controls = []  # steering, throttle and brake
        self.misread = []
        self._reset_at = None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.name = f"donkey:127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._listener.close()

    def quit(self):
        self._client.shutdown(socket.SHUT_RDWR)

    def send_raw(self, data):
        with self._sending:
            self._client.sendall(data)

    def _send(self, kind, **fields):
        text = json.dumps({"msg_type": kind, **fields}, separators=(",", ":"))
        self.send_raw((re.sub(r"(\d)\.(\d)", r"\1,\2", text) if self.decimal_commas else text).encode() + b"\n")

    def _serve(self):
        with suppress(OSError):
            self._client, self._sending = self._listener.accept()[0], threading.Lock()
            with self._client:
                self._send("car_loaded" if self.scene else "scene_selection_ready")
                threading.Thread(target=self._stream, daemon=True).start()
                while self.listening.wait() and (data := self._client.recv(65536)):
                    for text in re.split(r"(?<=})(?={)", data.decode()):
                        self._obey(text)

    def _obey(self, text):
        message = json.loads(text)
        if not text.endswith("}") or not all(isinstance(value, str) for value in message.values()):
            self.misread.append(text)
        elif message["msg_type"] == "get_scene_names":
            self._send("scene_names", scene_names=["generated_road", "warehouse", "generated_track"])
        elif message["msg_type"] == "load_scene":
            self._send("car_loaded")
            self.scene = message["scene_name"]
        elif message["msg_type"] == "control":
            self.controls.append(tuple(float(message[key]) for key in ("steering", "throttle", "brake")))
        elif message["msg_type"] == "reset_car":
            self._reset_at = time.monotonic()

    def _stream(self):
        with suppress(OSError):
            while True:
                time.sleep(self.frame_s)
                if self._reset_at and time.monotonic() - self._reset_at > STALE_S:
                    self._reset_at = None
                    self.telemetry.update(hit="none", cte=0.25)
                if self.scene and not self.paused:
                    once, self.once = self.once, {}
                    self._send("telemetry", **{"time": time.monotonic(), **self.telemetry, **once})
