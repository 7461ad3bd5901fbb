import math
import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copycar.core import Camera, CopycarError
from copycar.sim.cameras import PI_LENS, UDACITY_LENS, Lens, random_lens
from copycar.sim.line import Pose
from copycar.sim.looks import Look, Strip
from copycar.sim.names import find_track
from copycar.sim.track import lay_road
from copycar.sim.weather import WEATHERS
from copycar.sim.world import CUES, World

BARE = Look(road=(20, 20, 20), road_contrast=0, centre_line=Strip((255, 0, 0), 0.2), lush=(0, 99, 0), dry=(0, 99, 0))


@cache
def world(name, weather="noon", without=()):
    return World(find_track(name), WEATHERS[weather], without)


@cache
def straight(crest_m=0.0):
    corners = np.array([(x, 0, np.nan, z) for x, z in ((0, 0), (40, crest_m), (80, 0), (300, 0))])
    track = replace(find_track("lake"), line=lay_road(corners, 1.0, closed=False)[0], look=BARE, features=())
    return World(track, WEATHERS["overcast"])


def redness(frame):
    return (frame[..., 0].astype(float) - frame[..., 2] - 10).clip(0) * (frame[..., 1] < frame[..., 0])


def views(world, lens=UDACITY_LENS):
    line = world.track.line
    return np.stack([world.render(lens, line.pose(s)) for s in np.linspace(0, line.length_m, 12)]).astype(float)


@given(
    st.floats(-2, 2),
    st.floats(-0.2, 0.2),
    st.floats(0, 0.45),
    st.floats(-0.1, 0.1),
    st.floats(1, 2.5),
    st.floats(0, 0.3),
)
def test_the_centre_line_is_where_perspective_puts_it(offset, yaw, pitch, roll, height, barrel):
    lens = Lens(Camera(320, 160, 140.0, pitch, height), barrel)
    red = redness(straight().render(lens, Pose(100, -offset, -yaw, roll=roll)))
    for distance in (6, 12):
        right, ahead = (
            -offset * math.cos(yaw) - distance * math.sin(yaw),
            distance * math.cos(yaw) - offset * math.sin(yaw),
        )
        down, depth = (
            height * math.cos(pitch) - ahead * math.sin(pitch),
            ahead * math.cos(pitch) + height * math.sin(pitch),
        )
        seen = complex(right, down) * np.exp(-1j * roll)
        seen *= 2 * 140 / (depth + math.sqrt(depth**2 + 4 * barrel * abs(seen) ** 2))
        row, column = 79.5 + seen.imag, 159.5 + seen.real
        above, below = (np.average(np.arange(320), weights=red[int(row) + step]) for step in (0, 1))
        assert above + (below - above) * (row % 1) == pytest.approx(column, abs=0.75)


def test_a_crest_hides_the_road_beyond_it():
    lens = Lens(Camera(320, 160, 140.0, 0.1, 1.4))
    beside = Pose(10, -1, 0)
    level, hill = (redness(straight(crest).render(lens, beside)).any(axis=1).argmax() for crest in (0.0, 6.0))
    assert level < 70  # near the horizon, at row 65
    assert hill >= level + 4  # the road ends at the crest, 30 m away


def test_a_side_camera_sees_what_a_car_to_that_side_would():
    lens = replace(UDACITY_LENS, camera=replace(UDACITY_LENS.camera, bonnet_row=None))
    from_side, moved = straight().render(lens, Pose(100, 0, 0), side_m=0.8), straight().render(lens, Pose(100, -0.8, 0))
    assert np.abs(from_side.astype(int) - moved).mean() < 0.1


@pytest.mark.parametrize("name", ["lake", "jungle"])
def test_the_road_does_not_shimmer(name):
    """A move of a tenth of a pixel changes a filtered picture little, and an aliased one about as much as any move."""
    bare = world(name, without=("trees",))

    def change(pixels):
        poses = [(bare.track.line.pose(s), bare.track.line.pose(s, yaw=pixels / 139)) for s in range(50, 1000, 100)]
        pairs = [[bare.render(UDACITY_LENS, pose)[60:135].astype(float) for pose in pair] for pair in poses]
        return np.mean([(first - second) ** 2 for first, second in pairs]) ** 0.5

    assert change(0.1) < 0.2 * change(2)


def test_every_weather_looks_different():
    means = [views(world("lake", weather)).mean(axis=(0, 2)) for weather in WEATHERS]
    assert min(np.abs(first - second).mean() for first, second in combinations(means, 2)) > 8


@pytest.mark.parametrize("cue", CUES)
def test_a_cue_can_be_switched_off_alone(cue):
    name = "lake" if cue == "kerbs" else "jungle"
    changed = np.abs(views(world(name)) - views(world(name, without=(cue,)))).max(axis=-1) > 20
    assert 0.001 < changed.mean() < 0.35
    if cue in ("centre-line", "edge-lines", "kerbs"):
        assert not changed[:, :20].any()


def test_only_the_pi_camera_is_noisy():
    paper = world("paper")
    first, second = (paper.render(PI_LENS, Pose(0.3, 0, 0)).astype(float) for _ in range(2))
    assert (first - second).std() / math.sqrt(2) == pytest.approx(PI_LENS.noise, rel=0.2)
    assert np.array_equal(views(world("lake")), views(world("lake")))


@pytest.mark.parametrize("name", ["lake", "jungle", "mountain", "paper", "garden", "random-3", "floor-1"])
def test_the_ground_lies_under_the_road(name):
    track = world(name).track
    for offset in (-0.45 * track.width_m, 0, 0.45 * track.width_m):
        heights = [world(name).height_at(*point) for point in track.line.beside(offset)[::7]]
        assert heights == pytest.approx(track.line.points[::7, 2], abs=0.1 * track.cell_m)


@given(
    st.sampled_from(["lake", "paper"]),
    st.tuples(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), *[st.floats(-7, 7)] * 3),
    st.tuples(st.integers(16, 700), st.integers(16, 200)),
    st.integers(0, 999),
)
def test_any_camera_renders_anywhere_whatever_came_before(name, pose, size, seed):
    lens = replace(random_lens(np.random.default_rng(seed), name == "lake").resized(*size), noise=0)
    frame = world(name).render(lens, Pose(*pose))
    assert frame.shape == (size[1], size[0], 3) and frame.dtype == np.uint8 and frame.flags.c_contiguous
    world(name).render(lens, Pose(0, 0, 0))
    assert np.array_equal(frame, world(name).render(lens, Pose(*pose)))


def test_a_pose_that_is_not_a_number_is_refused():
    with pytest.raises(CopycarError, match="finite"):
        world("paper").render(PI_LENS, Pose(math.nan, 0, 0))


def test_kernels_are_cached_elsewhere_when_their_own_folder_cannot_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the folder's way stops even an administrator
    (tmp_path / "doubling.py").write_text(
        "from copycar.sim.compiled import kernel\n"
        "@kernel\ndef double(x):\n    return 2 * x\n"
        "print(double(2), len(double.stats.cache_hits))\n"
    )
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA")}
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | home
    command = [sys.executable, str(tmp_path / "doubling.py")]
    runs = [subprocess.check_output(command, env=environment, text=True).split() for _ in range(2)]
    assert runs == [["4", "0"], ["4", "1"]]


@pytest.mark.parametrize(("name", "weather", "width"), [("lake", "wet", 320), ("jungle", "dusk", 200)])
def test_a_picture_does_not_depend_on_what_was_drawn_before_it(name, weather, width):
    scene, lens, rng = world(name, weather), UDACITY_LENS.resized(width, width // 2), np.random.default_rng(0)
    poses = [scene.track.line.pose(rng.uniform(0, scene.track.length_m), 0, rng.uniform(-1, 1)) for _ in range(150)]
    forwards, backwards = ([scene.render(lens, pose) for pose in order] for order in (poses, poses[::-1]))
    assert np.array_equal(forwards, backwards[::-1])
