"""Augmentation and label mending, against plain geometry and other libraries."""

import colorsys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from drawn_roads import SPEC, road
from hypothesis import given
from hypothesis import strategies as st

from copycar import Command, motion
from copycar.learn import kernel, labels
from copycar.learn.augment import Augmenter
from copycar.learn.examples import Examples, Shelf
from copycar.learn.geometry import Geometry, View
from copycar.learn.optimiser import Optimiser
from copycar.learn.policy import Policy
from copycar.learn.recipes import RECIPES, Augmentation
from copycar.learn.start import Start

VIEW, PAD = View.of(Geometry.of(SPEC), mirror=False), 4


def shelved(frame):
    stored = np.zeros((1, 40 + 2 * PAD, 80, 3), np.uint8)
    Shelf(VIEW, stored, PAD).keep(0, frame)
    return stored


def augmenter(frame, limits, steer=0.0, command=Command.FOLLOW, kind=Augmenter):
    columns = np.array([[0, -1, -1]]), np.array([0]), np.float32([steer]), np.int8([command]), np.int8([0])
    return kind(Examples([replace(VIEW, mirror=limits.mirror)], shelved(frame), PAD, *columns), limits, np.ones(1))


def test_without_augmentation_a_sample_is_the_frame():
    plain = augmenter(road(0.2), Augmentation(), steer=0.2)
    batch = plain.sample(2, np.random.default_rng(0))
    assert np.abs(batch.images.astype(int) - plain.examples.inputs(np.array([0]))).max() <= 1
    assert batch.steer == pytest.approx(0.2)


def test_mirroring_turns_the_picture_the_steering_and_the_command():
    mirror = augmenter(road(0.2), Augmentation(mirror=True), 0.2, Command.RIGHT)
    batch, frame = mirror.sample(40, np.random.default_rng(0)), mirror.examples.inputs(np.array([0]))[0].astype(int)
    assert set(batch.command) == {Command.LEFT, Command.RIGHT}
    for image, steer, command in zip(batch.images, batch.steer, batch.command, strict=True):
        assert np.abs(image - (frame if command == Command.RIGHT else frame[:, ::-1])).max() <= 1
        assert steer == pytest.approx(0.2 if command == Command.RIGHT else -0.2)


def test_a_warp_shows_what_a_moved_camera_sees_and_steers_back():
    class Telling(Augmenter):
        def label(self, frame, camera, warp, shift_x):
            self.warp = warp
            return super().label(frame, camera, warp, shift_x)

    warping = augmenter(road(), Augmentation(offset=0.7, yaw_rad=0.1), kind=Telling)
    batch = warping.sample(30, np.random.default_rng(0))
    for image, steer, offset, yaw in zip(batch.images, batch.steer, *warping.warp[:2], strict=True):
        true = shelved(road(offset=offset * SPEC.camera.height_m, yaw=yaw))[0, PAD:-PAD]
        assert np.abs(image.astype(int) - true)[8:, 32:48].mean() < 4
        if offset * yaw > 0:
            assert steer * offset < 0


@given(st.tuples(*[st.integers(5, 250)] * 3), st.floats(0.2, 1.6), st.floats(0, 1.5))
def test_lightness_is_hls_and_saturation_is_hsv(colour, lightness, saturation):
    limits = Augmentation(lightness=(lightness,) * 2, saturation=(saturation,) * 2)
    got = augmenter(np.full((80, 160, 3), colour, np.uint8), limits).sample(1, np.random.default_rng(0)).images
    h, s, v = colorsys.rgb_to_hsv(*np.divide(colour, 255))
    h, light, s = colorsys.rgb_to_hls(*colorsys.hsv_to_rgb(h, min(1, s * saturation), v))
    assert got[0, 9, 9] == pytest.approx(np.multiply(colorsys.hls_to_rgb(h, min(1, light * lightness), s), 255), abs=2)


@given(st.integers(0, 2**32))
def test_repainting_is_a_tone_curve_and_then_a_colour_matrix(seed):
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 256, (1, 5, 7, 3), np.uint8)
    tones, mix = rng.uniform(0, 255, 3), rng.normal(0, 1, (3, 3))
    mix += (1 - mix.sum(1, keepdims=True)) / 3
    wanted = (np.interp(images, [0, 127.5, 255], tones) @ mix.T).clip(0, 255)
    kernel.repaint(images, np.float32([tones]), np.float32([mix]))
    assert np.abs(images - wanted).max() < 0.51


def test_repainting_makes_a_road_darker_or_paler_than_its_verge_and_keeps_the_steering():
    frame = np.full((80, 160, 3), (60, 110, 40), np.uint8)
    frame[:, 50:110] = 120
    batch = augmenter(frame, Augmentation(colour_mixes=1.0), 0.2).sample(200, np.random.default_rng(0))
    grey_road, verge = batch.images[:, 20, 40], batch.images[:, 20, 2].mean(1)
    assert (grey_road == 120).all() and 0.1 < np.mean(verge > 120) < 0.9
    assert batch.steer == pytest.approx(0.2)


@pytest.mark.parametrize(
    "start_from, net, recipe, repainted",
    [
        ("scratch", None, "default", True),
        (None, None, "default", False),
        (None, "pilotnet", "default", False),
        (None, "quick", "dave2", False),
    ],
)
def test_only_the_default_from_scratch_is_repainted(start_from, net, recipe, repainted):
    limits = Start.choose(start_from, net, RECIPES[recipe]).augmentation(RECIPES[recipe])
    assert bool(limits.colour_mixes) == bool(limits.tone_curves) == repainted


def test_dave2_adds_a_150th_of_steering_for_each_pixel_of_200():
    frame = np.zeros((80, 160, 3), np.uint8)
    frame[:, 78:82] = 255
    published = RECIPES["dave2"].augmentation
    shifts = Augmentation(shift=(published.shift[0], 0), shift_steer=published.shift_steer)
    batch = augmenter(frame, shifts).sample(20, np.random.default_rng(0))
    profile = batch.images[:, 20, :, 0].astype(float)
    moved = (profile @ np.arange(80) / profile.sum(1) - 39.5) * 200 / 80
    assert batch.steer == pytest.approx(moved / 150, abs=0.003) and np.abs(moved).max() > 20


def test_batches_do_not_depend_on_the_number_of_threads():
    source = augmenter(road(0.1), RECIPES["default"].augmentation)
    one, three = (list(source.batches(256, 9, (7,), threads, ahead=threads > 1)) for threads in (1, 3))
    assert len(one) == 9 and all(np.array_equal(a.images, b.images) for a, b in zip(one, three, strict=True))


@given(st.integers(10, 5000), st.floats(2, 60), st.sampled_from([(9, 1, 0), (5, 2, 2)]))
def test_held_out_frames_come_in_stretches_that_training_does_not_touch(count, rate, shares):
    part = labels.split_by_time(count, rate, shares)
    assert len(part) == count and (part == labels.TRAIN).any() and (part == labels.VALIDATION).any()
    if count > 400:
        assert np.mean(part == labels.VALIDATION) == pytest.approx(shares[1] / sum(shares), abs=0.06)
        assert np.count_nonzero(np.diff(part == labels.VALIDATION)) < count / 20
        assert not np.any((part[1:] == labels.TRAIN) & np.isin(part[:-1], [labels.VALIDATION, labels.TEST]))


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=40), st.floats(0, 8))
def test_smoothing_stays_in_range_and_within_its_episode(steer, sigma):
    values = np.array([*steer, np.nan, 1, 1])
    smoothed = labels.smooth(values, np.array([0] * (len(steer) + 1) + [1, 1]), sigma)
    assert np.isnan(smoothed[-3]) and smoothed[-2:] == pytest.approx(1)
    assert min(steer) - 1e-6 <= smoothed[:-3].min() and smoothed[:-3].max() <= max(steer) + 1e-6


@given(st.integers(-6, 6))
def test_visual_yaw_is_the_pictures_shift(shift):
    scene = cv2.GaussianBlur(np.random.default_rng(1).integers(0, 256, (48, 120, 3), np.uint8), (0, 0), 1.5)
    yaw = motion.visual_yaw(scene[None, :, 20:100], scene[None, :, 20 + shift : 100 + shift])
    assert yaw[0] * 80 == pytest.approx(shift, abs=0.2)


@given(st.floats(0.1, 1), st.floats(-1, 1))
def test_smooth_steering_counts_as_a_turn_well_before_it_is_halfway_to_one(size, share):
    [action] = Policy("glance", actions=(-size, 0.0, size)).action_for(torch.tensor([share * size])).tolist()
    if abs(abs(share) - 0.25) > 1e-3:
        assert action == 1 + np.sign(share) * (abs(share) > 0.25)


def test_without_muon_the_optimiser_is_torchs_adamw():
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(20, 20), torch.nn.Linear(20, 20)
    theirs.load_state_dict(ours.state_dict())
    optimiser = Optimiser(ours.parameters(), muon=False, weight_decay=0.1, bfloat16=False)
    reference = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1)
    for inputs in torch.randn(5, 8, 20):
        for layer in (ours, theirs):
            layer(inputs).square().mean().backward()
        optimiser.step(0.01)
        reference.step()
        reference.zero_grad()
    assert torch.allclose(ours.weight, theirs.weight, atol=1e-6)
