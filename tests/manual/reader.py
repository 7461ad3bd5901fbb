"""A reader at the terminal, with the simulator, car and browser that an example calls for."""

import io
import json
import os
import re
import signal
import socket
import threading
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from stand_ins import PATIENCE_S, free_port
from stand_ins.boards import LegoCar
from stand_ins.donkey import DonkeySimulator
from stand_ins.rigs import LEGO, on_bench, served
from stand_ins.udacity import Road, UdacitySimulator
from stand_ins.websocket import WebSocket

from copycar import Step, images, loop, open_vehicle
from copycar.cockpit import server
from copycar.vehicles import donkey, udacity
from copycar.vehicles.car.vehicle import Car

ENOUGH_STEPS = 15  # with the throttle on
CAR_LINK = re.compile(r"http://[\d.]+:\d+/\?token=\.\.\.|\bLINK\b")
OWN_LINK = re.compile(r"http://127\.0\.0\.1:\d+\S*")
PICTURE = images.encode(np.full((160, 320, 3), 90, np.uint8))


class Reader:
    """Runs one example in this thread. Another plays the person, who ends an endless one once it is seen to work."""

    def __init__(self, text, folder):
        self.text, self._folder = text, folder
        self.out, self.err = io.StringIO(), io.StringIO()
        self.driven = 0  # steps with the throttle on
        self.ended_it, self.fault = False, None
        self.signs = []  # that the outside world was reached: each must come true
        self._over, self._stack = threading.Event(), ExitStack()

    @property
    def said(self):
        return self.out.getvalue() + self.err.getvalue()

    def __enter__(self):
        with ExitStack() as stack:
            self._stack, patch = stack, stack.enter_context(pytest.MonkeyPatch.context())
            self._keep_to_this_machine(patch)
            self._set_up_vehicles(patch)
            self._set_up_terminal(patch)
            patch.setattr(loop, "Step", self._count)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def run(self, function):
        self.driven = 0  # making the example's inputs may have driven laps
        person = threading.Thread(target=self._attend, daemon=True)
        person.start()
        try:
            with redirect_stdout(self.out), redirect_stderr(self.err):
                try:
                    return function(self.text)
                finally:
                    self._over.set()
        except KeyboardInterrupt:
            if not self.ended_it:
                raise
        finally:
            person.join()
            if self.fault:
                raise self.fault

    def _count(self, *fields, **named):
        step = Step(*fields, **named)
        self.driven += step.applied.throttle > 0
        return step

    def _keep_to_this_machine(self, patch):
        """An address in the manual is only an example, and a usual port may be in use."""
        connect = socket.socket.connect

        def connect_here(link, address):
            assert link.family == socket.AF_UNIX or address[0] == "127.0.0.1", f"the example reaches for {address}"
            return connect(link, address)

        patch.setattr(socket.socket, "connect", connect_here)
        patch.setattr(server, "USUAL_PORT", 0)
        patch.setenv("HF_HUB_OFFLINE", "1")
        self.text = re.sub(r"(?<=--port )\d+", str(free_port()), self.text.replace("0.0.0.0", "127.0.0.1"))
        if "car serve" in self.text:
            self.text += f" --host 127.0.0.1 --port {free_port()}"

    def _set_up_vehicles(self, patch):
        enter = self._stack.enter_context
        if re.search(r"(?<!--to)[ \"]udacity\b", self.text) and "convert" not in self.text:
            patch.setattr(udacity, "PORT", free_port())
            lake = enter(UdacitySimulator(udacity.PORT, Road(PICTURE), frame_s=0.02))
            self.signs.append(lambda: any(throttle > 0 for _, throttle in lake.commands))
        if re.search(r"[ \"]donkey\b", self.text):
            track = enter(DonkeySimulator(PICTURE))
            patch.setattr(donkey, "PORT", int(track.name.rpartition(":")[2]))
            self.signs.append(lambda: any(throttle > 0 for _, throttle, _ in track.controls))
        if CAR_LINK.search(self.text) or re.search(r"car\.toml|copycar car (?!init)", self.text):
            self.bench = enter(on_bench(LegoCar(), self._folder))
            if CAR_LINK.search(self.text):
                self.text = CAR_LINK.sub(enter(served(lambda: Car(LEGO))), self.text)
            if not re.search("car (check|serve|stop)", self.text):
                self.signs.append(lambda: self.bench.changes)  # the rear motors ran

    def _set_up_terminal(self, patch):
        reading, self._typing = os.pipe()
        self._stack.callback(os.close, own := os.dup(0))
        self._stack.callback(os.dup2, own, 0)
        self._stack.callback(os.close, self._typing)
        os.dup2(reading, 0)
        patch.setattr("sys.stdin", self._stack.enter_context(open(reading)))  # noqa: SIM115
        patch.setenv("DISPLAY", ":0")
        patch.setattr("webbrowser.open", lambda link: None)
        self._stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, self._interrupt))

    def _interrupt(self, *_):
        if not self._over.is_set():  # the example may have just ended by itself
            raise KeyboardInterrupt

    def _attend(self):
        try:
            self._watch()
        except Exception as fault:
            self.fault = fault
        if not self._over.is_set():
            self.ended_it = True
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def _watch(self):
        deadline, page = time.monotonic() + 2 * PATIENCE_S, None
        with ExitStack() as stack:
            while not self._over.wait(0.04):
                assert time.monotonic() < deadline, "it was never seen to work"
                link = OWN_LINK.search(self.said)
                if link and " review " in self.text:
                    assert b"<html" in build_opener(ProxyHandler({})).open(link[0]).read()
                    return
                if link and "car serve" in self.text:
                    with open_vehicle(link[0]) as car:
                        assert car.reset().observation.image.any()
                    return
                with suppress(OSError, EOFError):  # the page has closed
                    page = page or (link and stack.enter_context(WebSocket(link[0], "/live")))
                    if (link or self.signs) and self._act(page):
                        return

    def _act(self, page):
        """Whether it is time for Ctrl-C."""

        def order(do, **more):
            if page:
                page.send(json.dumps({"do": do, **more}))

        by_hand, enough = " record " in self.text, self.driven >= ENOUGH_STEPS
        order("hands", steer=0.1 if by_hand else None, throttle=0.6 if by_hand else None, ramped=False)
        if not enough:
            order("go")
            if not page and hasattr(self, "bench"):
                os.write(self._typing, b"go\n")
                if by_hand and "--headless" in self.text:
                    self.bench.push(1, -0.6)
        if enough and " coach " in self.text:
            return order("finish")
        if enough and " reinforce " in self.text:
            order("judge", id="one", key="failed", time=None)
            return "episode 2" in self.said
        return (enough or "calibrate" in self.text) and all(sign() for sign in self.signs)
