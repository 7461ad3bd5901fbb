"""Plants each data fault in a recording, at a random strength. The doctor's tests and its benchmark share these."""

from dataclasses import replace

import numpy as np

from copycar import images
from copycar.recordings.recording import runs


def relabelled(recording, change):
    return replace(recording, steer=change(recording.steer), applied=change(recording.applied))


def repictured(recording, picture):
    """`picture(index)` gives each frame's JPEG."""
    return replace(recording, row=np.arange(len(recording)), load=lambda row, camera: picture(row))


def frames_in(recording, seconds):
    return round(seconds * recording.spec.rate_hz)


def mean_over(values, count):
    return np.convolve(np.nan_to_num(values), np.ones(count) / count, "same")


def bias(recording, random):
    """Most bends to one side are cut out, the side that already has fewer."""
    bend = mean_over(recording.steer, frames_in(recording, 1)) * np.sign(np.nanmean(recording.steer))
    keep, most = np.ones(len(recording), bool), random.uniform(0.1, 0.25)
    for start, stop in random.permutation(runs(bend < 0)):
        if -bend[keep & (bend < 0)].sum() > most * np.abs(bend[keep]).sum():
            keep[start:stop] = False
    return recording[keep]


def pull(recording, random):
    """From 0.05 to 0.1 of full lock for a full-size car, and twice that for a toy, whose steering spans far more."""
    is_full_size = (recording.spec.wheelbase_m or 0) > 1
    offset = random.choice([-1, 1]) * random.uniform(0.05, 0.1) * (1 if is_full_size else 2)
    return relabelled(recording, lambda steer: np.clip(steer + offset, -1, 1))


def few_hard_turns(recording, random):
    return recording[~(np.abs(recording.steer) > random.uniform(0.15, 0.3))]


def standing(recording, random):
    """The car waits once, for 6 to 30% of the time, before a camera with a little noise."""
    at, count = random.integers(len(recording)), round(random.uniform(0.07, 0.4) * len(recording))
    source = np.sort(np.append(np.arange(len(recording)), np.full(count, at)))
    waits = np.append(False, np.diff(source) == 0)
    still, longer = recording.frame(at).astype(float), recording[source]
    grain = random.normal(0, 2, (2 * len(still), *still.shape[1:]))
    seeds = random.integers(0, len(still), len(source))

    def picture(index):
        if not waits[index]:
            return longer.jpeg(index)
        noise = np.roll(grain[seeds[index] : seeds[index] + len(still)], index, axis=1)
        return images.encode((still + noise).clip(0, 255).astype(np.uint8))

    time = longer.time + np.cumsum(waits) / recording.spec.rate_hz
    return replace(
        repictured(longer, picture), time=time, speed=longer.speed * ~waits, throttle=longer.throttle * ~waits
    )


def frozen(recording, random):
    """One long freeze, or a camera that runs slower than the loop."""
    source = np.arange(len(recording))
    if random.random() < 0.5:
        count = frames_in(recording, random.uniform(1, 5))
        is_moving = mean_over((np.abs(recording.throttle) > 0.1) | (recording.speed > 1), count) > 0.9
        start = max(0, random.choice(np.flatnonzero(is_moving)) - count // 2)
        source[start : start + count] = start
    else:
        source -= source % random.integers(2, 8) == 1
    return repictured(recording, lambda index: recording.jpeg(source[index]))


def duplicates(recording, random):
    count = round(random.uniform(0.05, 0.5) * len(recording))
    start = random.integers(len(recording) - count)
    doubled = recording[np.append(np.arange(len(recording)), np.arange(start, start + count))]
    return replace(doubled, episode=doubled.episode + (np.arange(len(doubled)) >= len(recording)) * 1000)


def out_of_step(recording, random):
    shift = random.choice([-1, 1]) * frames_in(recording, random.uniform(0.3, 2))
    return relabelled(recording, lambda steer: np.roll(steer, shift))


def inverted(recording, random):
    return relabelled(recording, np.negative)


def with_commands(recording, occasions):
    """Paints left, right and straight on, each so many times, for eight frames."""
    command = np.zeros(len(recording), np.int8)
    kinds = np.repeat([1, 2, 3], occasions)
    for kind, start in zip(kinds, np.linspace(0, len(recording) - 8, len(kinds)).astype(int), strict=True):
        command[start : start + 8] = kind
    return replace(recording, command=command)


def rare_command(recording, random):
    return with_commands(recording, random.permutation([12, 12, random.integers(0, 3)]))


def too_little(recording, random):
    return recording[: frames_in(recording, random.uniform(3, 45))]


def relit(recording):
    """The second half at dusk, which is the opposite of a fault."""

    def picture(index):
        dusk = recording.frame(index) * np.array([0.6, 0.55, 0.6], np.float32)
        return recording.jpeg(index) if index < len(recording) / 2 else images.encode(dusk.astype(np.uint8))

    return repictured(recording, picture)


PLANTS = [bias, pull, few_hard_turns, standing, frozen, duplicates, out_of_step, inverted, rare_command, too_little]
