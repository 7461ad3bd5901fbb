"""The cockpit's frame rate and key delay, and how fast review opens and seeks, in real Chromium. About a minute."""

import os
import random
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from harness import COPYCAR, WORK, empty, figure, run

import copycar
from copycar import images
from copycar.cli.driving import open_to_watch
from copycar.cockpit import Cockpit
from copycar.drivers.scripted import demonstrate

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
    from cockpit_rig import SIZES, chromium

    empty()
    with chromium() as browser:
        page = browser.new_page(**SIZES["desktop"])
        page.add_init_script(SPY)
        yield page
    empty()


def drive_from(page):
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
    figure("Frames drawn in the browser, while recording", f"{rate:.1f} a second", "30", rate >= 30)
    measured = f"{np.median(delays):.0f} ms, {max(delays):.0f} ms"
    figure("A key in the browser to the applied action: median, worst", measured, "50 ms", max(delays) < 50)


def review_in(page):
    with copycar.open_vehicle("sim:lake") as car, copycar.Recorder(WORK / "long.drive", car.spec) as recorder:
        lap = [(step, images.encode(step.observation.image, 75)) for step in demonstrate(car, "keyboard", 0.3)]
        for number in range(LONG_FRAMES):
            step, jpeg = lap[number % len(lap)]
            seen = replace(step.observation, time=number / car.spec.rate_hz, jpeg=jpeg, resumed=False)
            recorder.append(replace(step, observation=seen, end=None))
    page.goto("about:blank")
    command = [*COPYCAR, "review", WORK / "long.drive", "--port", "0"]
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
    what = f"`review` of {LONG_FRAMES:,} frames: command to first picture; worst seek"
    figure(what, f"{opened:.2f} s; {max(seeks):.0f} ms", "2 s; 100 ms", opened < 2 and max(seeks) < 100)


def driving():
    with spied_page() as page:
        drive_from(page)


def reviewing():
    with spied_page() as page:
        review_in(page)


if __name__ == "__main__":
    run(driving, reviewing)
