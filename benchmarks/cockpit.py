"""The cockpit's frame rate and key delay, and how fast review opens and seeks, in real Chromium. About a minute."""

import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import copycar
from copycar import images
from copycar.cli.driving import open_to_watch
from copycar.cockpit import Cockpit
from copycar.drivers.scripted import demonstrate

WORK = Path(__file__).parent / "work" / "cockpit"
KEY_PRESSES, LONG_FRAMES, SEEKS = 40, 100_000, 40

# Notes the wall time of each key, click and picture drawn, as the page sees them.
SPY = """
window.noted = {keys: [], clicks: [], frames: []};
const wall = (time) => (performance.timeOrigin + time) / 1000;
addEventListener("keydown", (event) => noted.keys.push(wall(event.timeStamp)), true);
addEventListener("pointerdown", (event) => noted.clicks.push(wall(event.timeStamp)), true);
const draw = CanvasRenderingContext2D.prototype.drawImage;
CanvasRenderingContext2D.prototype.drawImage = function (...what) {
  draw.apply(this, what);
  if (this.canvas.id === "video") noted.frames.push(wall(performance.now()));
};
window.drawn = (count) => new Promise(function look(done) {
  noted.frames.length >= count ? done(noted.frames[count - 1]) : setTimeout(look, 10, done);
});
"""


@contextmanager
def spied_page():
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, found), None))
        page = browser.new_page(viewport={"width": 1360, "height": 800})
        page.add_init_script(SPY)
        yield page


def driving(page):
    """As `copycar record sim:jungle` does it, with all three cameras."""
    options = copycar.VehicleOptions(real_time=True, sides=True)
    with open_to_watch("sim:jungle", options) as car, copycar.Recorder(WORK / "live.drive", car.spec) as recorder:
        applied, step = [], car.step
        car.step = lambda action: applied.append((time.time(), action.steer)) or step(action)
        cockpit = Cockpit(car, recorder=recorder)
        with cockpit.serve(port=0) as server:
            loop = threading.Thread(target=lambda: all(cockpit.run()))
            loop.start()
            page.goto(server.link)
            page.evaluate("drawn(30)")
            page.keyboard.press("c")
            for press in range(KEY_PRESSES):
                time.sleep(random.uniform(0.2, 0.3))
                page.keyboard.press("ad"[press % 2], delay=80)
            noted = page.evaluate("noted")
            cockpit.finished = True
            loop.join()
    keys = noted["keys"][1:]
    delays = [
        1000 * (next((at for at, steer in applied if at > key and steer * (press % 2 - 0.5) > 0), np.inf) - key)
        for press, key in enumerate(keys)
    ]
    frames = [at for at in noted["frames"] if at > keys[0]]
    rate = (len(frames) - 1) / (frames[-1] - frames[0])
    print(f"Frames drawn in the browser: {rate:.1f} a second, with {recorder.frames} recorded (target 30)")
    print(f"Key to applied action: {np.median(delays):.0f} ms at the median, {max(delays):.0f} at worst (target 50)")


def reviewing(page):
    with copycar.open_vehicle("sim:lake") as car, copycar.Recorder(WORK / "long.drive", car.spec) as recorder:
        lap = [(step, images.encode(step.observation.image, 75)) for step in demonstrate(car, "keyboard", 0.3)]
        for number in range(LONG_FRAMES):
            step, jpeg = lap[number % len(lap)]
            seen = replace(step.observation, time=number / car.spec.rate_hz, jpeg=jpeg, resumed=False)
            recorder.append(replace(step, observation=seen, end=None))
    page.goto("about:blank")
    command = [sys.executable, "-m", "copycar", "review", WORK / "long.drive", "--port", "0"]
    no_screen = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    started = time.time()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=no_screen) as review:
        try:
            page.goto(re.search(r"http://\S+", review.stderr.readline())[0], wait_until="commit")
            opened = page.evaluate("drawn(1)") - started
            box, seeks = page.locator("#overview").bounding_box(), []
            for seek, share in enumerate(np.random.default_rng(0).permutation(SEEKS)):
                page.mouse.click(box["x"] + box["width"] * (share + 0.5) / SEEKS, box["y"] + 10)
                seeks.append(1000 * (page.evaluate(f"drawn({seek + 2})") - page.evaluate("noted.clicks.at(-1)")))
                time.sleep(0.15)
        finally:
            review.terminate()
    print(f"review of {LONG_FRAMES:,} frames, command to first picture: {opened:.2f} s (target 2)")
    print(f"A seek, findings under way: {np.median(seeks):.0f} ms median, {max(seeks):.0f} at worst (target 100)")


if __name__ == "__main__":
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    with spied_page() as page:
        driving(page)
        reviewing(page)
    shutil.rmtree(WORK)
