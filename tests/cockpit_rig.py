"""For the cockpit's tests: a toy car, a loop on another thread, and real Chromium."""

import shutil
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from copycar.core import Action, Camera, Feedback, Observation, Spec, Truth, Vehicle

PATIENCE_S = 30
SIZES = {
    "desktop": {"viewport": {"width": 1360, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True},
}


class Toy(Vehicle):
    """Its speed is its throttle, and it remembers what it was told."""

    def __init__(self, physical=False, paced=False):
        self.spec = Spec("toy", Camera(64, 32), 20.0, paced, physical, 0.2, 0.5, cruise_speed=0.5)
        self.armed = not physical
        self.actions, self.stops, self.time, self.speed = [], 0, 0.0, 0.0

    def reset(self, seed=None):
        return self._feedback(resumed=True)

    def step(self, action):
        self.actions.append(action if self.armed else Action())
        self.speed = max(0.0, self.actions[-1].throttle)
        self.time += 0.05
        if self.spec.real_time:
            time.sleep(0.03)
        return self._feedback(resumed=False)

    def stop(self):
        self.stops += 1

    def arm(self):
        self.armed = True

    def disarm(self):
        self.armed = not self.spec.physical
        self.stop()

    def _feedback(self, resumed):
        image = np.full((32, 64, 3), 90, np.uint8)
        image[:, len(self.actions) % 64] = 200
        return Feedback(Observation(image, self.time, self.speed, resumed=resumed), Truth(laps=self.time / 100))


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


@contextmanager
def running(cockpit):
    """Serves the page and drives. Yields the page's link, and the steps as they are made."""
    steps = []

    def drive():
        for step in cockpit.run():
            steps.append(step)

    thread = threading.Thread(target=drive)
    with cockpit.serve(port=0) as server:
        thread.start()
        try:
            yield server.link, steps
        finally:
            cockpit.finished = True
            thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_S * 1000)
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(filter(None, found), None))


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser):
    """Opens a link at a size. Any error in a page's scripts fails the test."""
    pages, errors = [], []

    def open_at(link, size="desktop", script=""):
        pages.append(page := browser.new_page(**SIZES[size]))
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(script)
        page.goto(link)
        return page

    yield open_at
    for page in pages:
        page.close()
    assert not errors
