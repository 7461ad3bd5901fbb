"""Labelled views of random worlds, for pretraining."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from copycar.core import Command, Frame, Spec
from copycar.learn import waypoints
from copycar.learn.examples import Shelf
from copycar.learn.geometry import Geometry, View
from copycar.sim.cameras import random_lens
from copycar.sim.car import FULL_SIZE
from copycar.sim.garden import Garden, garden_track
from copycar.sim.line import Line, Pose, wrapped
from copycar.sim.looks import WHITE, YELLOW, Look, Strip, random_look
from copycar.sim.random_tracks import floor_track, random_loop, random_track
from copycar.sim.track import Track
from copycar.sim.weather import random_weather
from copycar.sim.world import World

FIRST_SEED = 500_000  # far above the tracks that people name, and below those that the suites keep unseen
MOST_WORLDS = 500_000
KINDS = {"winding": 0.38, "road": 0.24, "highway": 0.07, "floor": 0.16, "garden": 0.15}
FRAMES_A_WORLD = 96
EDGE_ROOM_M = 1.6  # a lane's centre is at least this far from the edge
# Where a command's own turn does not exist, the first of these that does is taken.
INSTEAD = {
    Command.FOLLOW: (Command.STRAIGHT, Command.RIGHT, Command.LEFT),
    Command.LEFT: (Command.LEFT, Command.STRAIGHT, Command.RIGHT),
    Command.RIGHT: (Command.RIGHT, Command.STRAIGHT, Command.LEFT),
    Command.STRAIGHT: (Command.STRAIGHT, Command.RIGHT, Command.LEFT),
}


@dataclass(frozen=True)
class Shot:
    """Where the camera stands, and the line that each command should take from there, with the place along it."""

    pose: Pose
    ways: list[tuple[Line, float]]
    lane_m: float = 0.0


def photograph(number: int, size: tuple[int, int], pad: int) -> tuple[View, NDArray[np.uint8], NDArray[np.float32]]:
    """One world through one camera: its view, stored frames, and frames x commands x lines x waypoints."""
    seed = FIRST_SEED + number
    rng = np.random.default_rng([seed, 9])
    track = _track(str(rng.choice(list(KINDS), p=list(KINDS.values()))), seed, rng)
    lens = random_lens(rng, track.chassis is FULL_SIZE)
    if track.chassis is FULL_SIZE and rng.random() < 0.15:  # on a van's roof
        lens = replace(
            lens,
            camera=replace(
                lens.camera, height_m=rng.uniform(2, 2.6), focal_px=rng.uniform(0.5, 0.9) * lens.camera.width
            ),
        )
    camera = lens.camera
    assert camera.height_m is not None
    view = View.of(Geometry.of(Spec("random", camera, 10.0)), mirror=not isinstance(track, Garden))
    stored = np.zeros((FRAMES_A_WORLD, size[0] + 2 * pad, size[1], 3), np.uint8)
    shelf, world = Shelf(view, stored, pad), World(track, random_weather(rng))
    small = replace(lens.resized(*shelf.frame_size), blur_px=lens.blur_px * shelf.frame_size[0] / camera.width)
    distances, edges = (each * camera.height_m for each in waypoints.places(view))
    labels = np.zeros((FRAMES_A_WORLD, len(Command), waypoints.LINES, len(distances)), np.float32)
    shots = _garden_shots(track, rng) if isinstance(track, Garden) else _road_shots(track, rng)
    for index, shot in zip(range(FRAMES_A_WORLD), shots, strict=False):
        # A shot places the camera, and the renderer wants the rear axle.
        x, y, heading, *_ = shot.pose
        axle = shot.pose._replace(x=x - camera.ahead_m * math.cos(heading), y=y - camera.ahead_m * math.sin(heading))
        shelf.keep(index, _refocused(world.render(small, axle, rng=rng), track.chassis is FULL_SIZE, rng))
        for command, (line, s) in enumerate(shot.ways):
            _, right, yaw, _ = line.ahead(shot.pose, s, distances).T
            labels[index, command:] = (right + shot.lane_m * np.cos(yaw)) / edges, right / edges
    return view, stored, labels


def _refocused(frame: Frame, full_size: bool, rng: np.random.Generator) -> Frame:
    """Other simulators draw far crisper textures than ours, and a small car's quick turns smear its pictures."""
    if rng.random() < (0.6 if full_size else 0.2):
        crisp = rng.uniform(0.3, 2.5)
        return np.asarray(cv2.addWeighted(frame, 1 + crisp, cv2.GaussianBlur(frame, (7, 7), 1.5), -crisp, 0))
    smear = round(rng.uniform(0, 0.06) * frame.shape[1]) if not full_size and rng.random() < 0.3 else 0
    return np.asarray(cv2.blur(frame, (smear | 1, 1)))


def _track(kind: str, seed: int, rng: np.random.Generator) -> Track:
    if kind == "floor":
        return floor_track(seed)
    if kind == "garden":
        garden = garden_track(seed)
        return garden if rng.random() < 0.6 else replace(garden, look=random_look(rng, indoors=rng.random() < 0.4))
    if kind == "road":
        track = replace(random_track(seed), width_m=rng.uniform(6, 13), look=_worn_look(rng))
    elif kind == "highway":
        track = _highway(random_track(seed), rng)
    else:
        width = rng.uniform(5, 10)
        grade = rng.choice([0.02, 0.08, 0.12])
        line = random_loop(rng, 1.0, (7, 11), rng.uniform(330, 480), True, grade, gap=width + 8)
        track = Track(f"winding-{seed}", line, width, FULL_SIZE, _worn_look(rng), seed=seed)
    if track.look.centre_line is None and rng.random() < 0.6:
        start, length = rng.uniform((0.05, 0.15), (0.3, 0.4)) * track.length_m
        bridge, verge = (start, start + length), (0.75 * track.length_m, 0.85 * track.length_m)
        track = replace(track, features=(("bridge", bridge), ("dirt", verge)))
    return track


def _highway(track: Track, rng: np.random.Generator) -> Track:
    """Paving that goes on well beyond the lanes, so that only paint shows the way."""
    width, lane = rng.uniform((11, 3), (16, 4))
    paint = (WHITE, YELLOW)[rng.integers(2)]
    centre = Strip(paint, rng.uniform(0.1, 0.22), period=rng.choice([0, 0, rng.uniform(3, 9)]))
    edge = Strip(WHITE, rng.uniform(0.08, 0.18), inset=width / 2 - lane)
    return replace(
        track, width_m=width, look=replace(random_look(rng, indoors=False), centre_line=centre, edge_line=edge)
    )


def _worn_look(rng: np.random.Generator) -> Look:
    """Real roads have shoulders beyond their edge lines, and stones and blotches that could pass for paint."""
    look = random_look(rng, indoors=False)
    if look.edge_line and rng.random() < 0.3:
        paint = look.edge_line.colour if rng.random() < 0.5 else tuple(rng.uniform(0.6, 1.0) * np.array(YELLOW))
        shoulder = replace(look.edge_line, inset=rng.uniform(0.3, 0.9), colour=paint)  # type: ignore[arg-type]
        look = replace(look, edge_line=shoulder, centre_line=look.centre_line if rng.random() < 0.5 else None)
    if rng.random() < 0.45:
        grain, contrast = rng.uniform((0.025, 0.4), (0.1, 1.0))
        look = replace(look, road_grain=grain, road_contrast=contrast)
        if look.centre_line is None:
            look = replace(look, surface=str(rng.choice(["asphalt", "gravel", "cobbles"])))
    return look


def _astray(line: Line, s: float, width_m: float, rng: np.random.Generator, about_m: float = 0.0) -> tuple[Pose, float]:
    """A pose as a driver in some trouble might have, and its offset."""
    trouble = rng.choice([0.5, 1.0, 2.0], p=[0.4, 0.45, 0.15])
    offset = float(np.clip(about_m + rng.normal(0, 0.16 * trouble) * width_m, -0.65 * width_m, 0.65 * width_m))
    # A camera sits ahead of the axle, so in a bend it looks to the outside.
    yaw = rng.normal(0, 0.16 * trouble) - line.at(s)[4] * width_m * rng.uniform(0, 0.35)
    pitch, roll = rng.normal(0, rng.choice([0.015, 0.04, 0.09]), 2)  # bumps, crests and banking
    return line.pose(s, offset, yaw)._replace(pitch=pitch, roll=roll), offset


def _road_shots(track: Track, rng: np.random.Generator) -> Iterator[Shot]:
    has_lanes = track.chassis is FULL_SIZE and track.look.centre_line is not None
    painted = track.width_m - 2 * (track.look.edge_line.inset if track.look.edge_line else 0)
    lane = min(painted / 4, track.width_m / 2 - EDGE_ROOM_M) if has_lanes else 0.0
    lines = track.line, track.line.reversed()
    often = [0.4 + np.abs(line.curvatures) / np.abs(line.curvatures).mean() for line in lines]  # bends teach most
    places = [
        rng.choice(line.distances, FRAMES_A_WORLD, p=each / each.sum()) for line, each in zip(lines, often, strict=True)
    ]
    for index in range(FRAMES_A_WORLD):
        line = lines[index % 2]
        s = places[index % 2][index] - rng.uniform(0, 1.5) * track.width_m
        pose, offset = _astray(line, s, painted, rng, lane * rng.choice([-1, 0, 1], p=[0.4, 0.2, 0.4]))
        yield Shot(pose, [(line, s)], lane * math.tanh(3 * offset / lane) if has_lanes else 0.0)


def _garden_shots(garden: Garden, rng: np.random.Generator) -> Iterator[Shot]:
    ends, width = list(garden.paths), garden.width_m
    while True:
        (junction, arm), approach = garden.paths[ends[rng.integers(len(ends))]]
        lines = {}
        for turn, out in garden.exits(junction, arm).items():
            points = np.vstack(
                [approach[-150:-1], garden.through(junction, arm, out)[:-1], garden.paths[junction, out][1][:90]]
            )
            lines[turn] = Line(np.column_stack([points, np.zeros(len(points))]), 0.04, closed=False)
        arrives = float(np.hypot(*np.diff(approach[-150:], axis=0).T).sum())
        for _ in range(12):
            driven = list(lines.values())[rng.integers(len(lines))]
            s = arrives + rng.uniform(-0.3, 1.7) if rng.random() < 0.75 else rng.uniform(0, arrives)
            pose, _ = _astray(driven, s, 0.8 * width, rng)
            where, misfit = {}, {}
            for turn, line in lines.items():
                where[turn], offset = line.locate(pose.x, pose.y, s)
                misfit[turn] = abs(offset) / width + 0.5 * abs(wrapped(line.at(where[turn])[3] - pose.heading))
            # A turn is still open unless the car has plainly gone another way.
            best = min(misfit.values())
            taken = [
                next(
                    turn
                    for turn in INSTEAD[command]
                    if misfit.get(turn, math.inf) <= best + (0.7 if turn == command else 0.2)
                )
                for command in Command
            ]
            yield Shot(pose, [(lines[turn], where[turn]) for turn in taken])
