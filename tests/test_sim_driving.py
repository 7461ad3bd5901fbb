import math
import subprocess
import sys
import warnings
from itertools import islice

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from copycar import Action, Autopilot, Command, CopycarError, End, VehicleOptions, drive, open_vehicle
from copycar.core import MPH
from copycar.drivers.scripted import Expert, demonstrate, scripted_driver
from copycar.sim.car import FULL_SIZE, Car
from copycar.sim.world import World


@pytest.fixture
def blind(monkeypatch):
    """Scripted drivers need no picture."""
    monkeypatch.setattr(World, "render", lambda *_: np.zeros((1, 1, 3), np.uint8))


def labels(steps):
    return np.array([step.label.steer for step in steps])


def offsets(steps):
    return np.array([step.truth.offset_m for step in steps])


def curvature(speed, steer, **settings):
    car = Car(FULL_SIZE, **settings)
    car.place(0, 0, 0, speed, steer)
    car.advance(Action(steer, speed / FULL_SIZE.top_speed), 1.0)
    return -car.heading / speed


def test_the_car_follows_its_wheels_until_grip_runs_out():
    assert curvature(3, 1) == pytest.approx(1 / FULL_SIZE.turning_radius_m, rel=0.01)
    assert curvature(20, 1) * 20**2 == pytest.approx(FULL_SIZE.grip, rel=0.01)
    assert curvature(20, 1, wetness=1) < 0.8 * curvature(20, 1)
    assert curvature(5, 0, pull=-0.05) == pytest.approx(curvature(5, -0.05))


def test_steering_arrives_late_and_eases_in():
    car, wheel = Car(FULL_SIZE), []
    for _ in range(8):
        car.advance(Action(1, 0), 0.05)
        wheel.append(car.steer)
    assert wheel[:2] == [0, 0] and 0.3 < wheel[2] < 0.8 and wheel[-1] > 0.98


@pytest.mark.parametrize(
    "name", ["lake,weather=wet", "mountain", "jungle,pull=-0.05", "paper,part=test", "garden-3", "random-6", "floor-2"]
)
@pytest.mark.parametrize("way", ["", ",reverse"])
def test_the_expert_finishes_cleanly_and_never_steering_does_not(blind, name, way):
    with open_vehicle(f"sim:{name}{way}") as vehicle:
        steps = list(drive(vehicle, scripted_driver("expert", vehicle), seed=1))
        assert steps[-1].end is End.FINISHED and steps[-1].truth.laps == pytest.approx(1, abs=0.02)
        assert not any(step.truth.on_kerb for step in steps)
        assert np.abs(offsets(steps)).mean() < 0.02 * vehicle.track.width_m
        *_, last = drive(vehicle, Autopilot(), seed=1)
        assert last.end is End.FAILED and last.truth.off_road and last.reward == -1


def test_the_lake_is_driven_at_thirty_miles_an_hour_or_as_asked(blind):
    with open_vehicle("sim:lake") as vehicle:
        for speed, mph in ((None, 30), (9 * MPH, 9)):
            speeds = [step.observation.speed for step in demonstrate(vehicle, "clean", 0.5, speed=speed)]
            assert np.median(speeds) / MPH == pytest.approx(mph, rel=0.02)


def test_lanes_and_the_kerb(blind):
    with open_vehicle("sim:lake") as vehicle:
        for name, offset in (("right-lane", 2), ("left-lane", -2)):
            assert np.median(offsets(list(demonstrate(vehicle, name)))) == pytest.approx(offset, abs=0.1)
        riding = list(demonstrate(vehicle, "kerb"))
        assert np.mean([step.truth.on_kerb for step in riding]) > 0.9 and riding[-1].end is End.FINISHED
    with open_vehicle("sim:jungle,lane=right") as vehicle:
        assert np.abs(offsets(list(demonstrate(vehicle, "clean", 0.3)))).mean() < 0.1
        assert vehicle.journey.offset_m == pytest.approx(vehicle.track.width_m / 4, abs=0.2)


def test_a_pull_to_the_left_fills_the_labels_with_corrections(blind):
    true, pulled = (labels(demonstrate(open_vehicle(f"sim:lake,pull={pull}"), "keyboard")) for pull in (0, -0.05))
    assert pulled.mean() - true.mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_the_keyboard_driver_matches_real_logs(blind, seed):
    """People's logs of Udacity's lake are 50 to 81% zeros, with a spread of 0.11 to 0.22."""
    steps = list(demonstrate(open_vehicle("sim:lake"), "keyboard", 3, seed))
    steer = labels(steps)
    assert 0.5 < (steer == 0).mean() < 0.81 and 0.11 < steer.std() < 0.22
    assert 0.3 < offsets(steps).std() < 1 and [step.end for step in steps if step.end] == [End.FINISHED]


def test_recovery_noise_reaches_the_wheels_but_not_the_labels(blind):
    with open_vehicle("sim:lake") as vehicle:
        steps = list(demonstrate(vehicle, "expert"))
        assert all(step.applied == step.label for step in demonstrate(vehicle, "clean"))
    assert 0.1 < np.mean([step.applied.steer != step.label.steer for step in steps]) < 0.4
    astray = np.abs(offsets(steps)) > 1
    assert astray.mean() > 0.05 and (labels(steps)[astray] * offsets(steps)[astray]).mean() < 0
    assert not any(step.truth.on_kerb for step in steps)


def test_an_open_track_is_demonstrated_once_a_lap(blind):
    with open_vehicle("sim:paper") as vehicle:
        assert [step.end for step in demonstrate(vehicle, laps=3) if step.end] == [End.FINISHED] * 3
        assert vehicle.laps == 1


def test_a_rescued_car_carries_on(blind):
    steps = list(drive(open_vehicle("sim:lake,rescue,laps=2"), Autopilot()))
    rescues = [number for number, step in enumerate(steps[:-1]) if step.truth.intervened]
    assert len(rescues) > 20 and steps[-1].end is End.FINISHED and steps[-1].truth.laps >= 2
    assert all(steps[at + 1].observation.resumed and abs(steps[at + 1].truth.offset_m) < 0.3 for at in rescues)


@pytest.mark.parametrize(("throttle", "end"), [(1e-4, End.FAILED), (0, End.TIMEOUT)])
def test_a_car_that_goes_nowhere_does_not_run_for_ever(blind, throttle, end):
    with open_vehicle("sim:paper") as vehicle:
        vehicle.reset()
        assert next(filter(None, (vehicle.step(Action(0, throttle)).end for _ in range(1000)))) is end


def test_stop_halts_the_car(blind):
    with open_vehicle("sim:lake") as vehicle:
        vehicle.reset()
        assert [vehicle.step(Action(0, 1)).observation.speed for _ in range(20)][-1] > 3
        vehicle.stop()
        assert vehicle.step(Action()).observation.speed == 0


def test_junctions_are_counted_and_few_frames_carry_a_command(blind):
    steps = list(demonstrate(open_vehicle("sim:garden-1"), "expert"))
    assert steps[-1].truth.junctions == steps[-1].truth.junctions_correct == 8
    assert 0.02 < np.mean([step.observation.command != Command.FOLLOW for step in steps]) < 0.055


def test_an_endless_garden_route_goes_round_again(blind):
    with open_vehicle("sim:garden-2,endless,speed=0.8") as vehicle:
        steps = drive(vehicle, scripted_driver("expert", vehicle), seed=0)
        truth = next(step.truth for step in steps if step.truth.junctions > len(vehicle.journey.route.junctions) + 1)
    assert truth.junctions_correct == truth.junctions


class Contrary(Expert):
    """Turns against every command."""

    def act(self, observation):
        turn = {Command.LEFT: 0.4, Command.RIGHT: -0.4, Command.STRAIGHT: 0.7}.get(observation.command)
        self.wrong = turn or (not observation.resumed and getattr(self, "wrong", 0))
        return Action(self.wrong or self.steer(), self.throttle(observation))


def test_a_wrong_branch_fails_and_counts_once(blind):
    options = VehicleOptions(route=(Command.LEFT, Command.RIGHT, Command.LEFT))
    with open_vehicle("sim:garden", options) as vehicle:
        *_, last = drive(vehicle, Contrary(vehicle))
        assert (last.end, last.truth.junctions, last.truth.junctions_correct) == (End.FAILED, 1, 0)
    with open_vehicle("sim:garden,rescue", options) as vehicle:
        *_, last = drive(vehicle, Contrary(vehicle))
        on_route = sum(junction.clear_m < vehicle.journey.route.lap_m for junction in vehicle.journey.route.junctions)
        assert (last.end, last.truth.junctions, last.truth.junctions_correct) == (End.FINISHED, on_route, 0)


def test_a_seed_fixes_the_start_and_every_frame():
    with open_vehicle("sim:paper,part=test") as vehicle:
        runs = [list(islice(drive(vehicle, Autopilot(), seed=seed), 5)) for seed in (1, 2, 1)]
    frames = [np.stack([step.observation.image for step in run]) for run in runs]
    assert np.array_equal(frames[0], frames[2]) and runs[0][0].truth.offset_m != runs[1][0].truth.offset_m
    assert (np.diff([step.observation.time for run in runs for step in run]) > 0).all()


def test_side_cameras_come_when_asked_for():
    assert open_vehicle("sim:lake").reset().observation.sides is None
    left, right = open_vehicle("sim:lake,width=160", VehicleOptions(sides=True)).reset().observation.sides
    assert left.shape == right.shape == (80, 160, 3) and not np.array_equal(left, right)


def test_mistakes_are_named():
    with pytest.raises(CopycarError, match="training, test"):
        open_vehicle("sim:paper,part=exam")
    with pytest.raises(CopycarError, match="cannot cruise"):
        open_vehicle("sim:paper,mph=30")
    with pytest.raises(CopycarError, match="Choose from: expert"):
        scripted_driver("ace", open_vehicle("sim:paper"))


def test_the_gymnasium_environment_passes_its_checker():
    env = gymnasium.make("copycar:copycar/Drive-v0", track="lake", width=160, height=120, weather="fog", reverse=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
    assert env.reset(seed=0)[0].shape == (120, 160, 3)
    rewards, ended = [], False
    while not ended:
        _, reward, ended, _, info = env.step(np.array([0, 0.5], np.float32))
        rewards.append(reward)
    assert info["off_road"] and rewards[-1] == -1 and 0 < sum(rewards[:-1]) < math.inf


@pytest.mark.parametrize("imports", ["import copycar; assert 'gymnasium' not in sys.modules", "pass"])
def test_the_environment_is_registered_whichever_is_imported_first(imports):
    code = f"import sys; {imports}; import gymnasium, copycar; print(gymnasium.spec('copycar/Drive-v0').entry_point)"
    assert "DriveEnv" in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("turn", [Command.LEFT, Command.RIGHT])
def test_a_persons_command_changes_the_gardens_route(blind, turn):
    with open_vehicle("sim:garden-2") as car:
        steps, told = [], set()
        for step in drive(car, scripted_driver("clean", car), seed=1):
            steps.append(step)
            junction, _ = car.journey._next_junction()
            if turn in car.track.exits(*car.track.paths[junction.approach][0]):
                told.add(step.observation.command)
            car.direct(turn)
    distances = np.diff([step.truth.distance_m for step in steps])
    assert told == {Command.FOLLOW, turn} and steps[-1].end is End.FINISHED
    assert steps[-1].truth.junctions_correct == steps[-1].truth.junctions >= 6
    assert distances.min() >= 0 and distances.max() < 0.1
