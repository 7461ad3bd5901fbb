"""Finds a car's end stops, directions, trim and backlash. A person answers what only eyes can tell."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from copycar.core import CopycarError
from copycar.vehicles.car.brickpi import CLEAR_OF_STOPS, BrickPiMotors
from copycar.vehicles.car.chassis import Chassis
from copycar.vehicles.car.config import BrickPiConfig, CarConfig, ServoConfig, SteeringConfig
from copycar.vehicles.car.pull import RUN_S, measure_pull
from copycar.vehicles.car.servo import COUNTS, FREQUENCY_HZ, ServoMotors
from copycar.vehicles.car.vehicle import Car, Linkage

Ask = Callable[[str, tuple[str, ...]], str]
"""Puts a question and returns one of the choices. With no choices, it returns when the person is ready."""
Tell = Callable[[str], None]

SHOW_S, SHOW_POWER = 0.6, 0.2
FIRST_PULSE_US, PULSE_STEP_US, WIDEST_PULSE_US = 150, 40, 750  # from the middle
THROTTLE_STEP, CRUISE_OVER_START = 0.02, 0.03
MOST_RUNS, STRAIGHT_ENOUGH, TIGHT_ENOUGH = 6, 0.01, 0.03
MOST_TRIM, MOST_BACKLASH = 0.4, 0.5
# A motor overshoots after a wide swing, and loose wheels stay where it pushed them. Play left over absorbs that.
PLAY_TO_LEAVE = 0.02
WHICH_SIDE = "Seen from behind the car, which way do the front wheels point?"


def calibrate_wheels(config: CarConfig, ask: Ask) -> CarConfig:
    """End stops and directions, and an ESC's dead band. The trim that was is no longer valid."""
    ask("Stand the car on a box, with its wheels clear of the ground and of fingers.", ())
    if isinstance(config.board, BrickPiConfig):
        return replace(config, board=_brickpi(config, config.board, ask), steering=SteeringConfig())
    return _esc(replace(config, board=_servo(config, config.board, ask), steering=SteeringConfig()), ask)


def calibrate_trim(config: CarConfig, ask: Ask, tell: Tell) -> CarConfig:
    """Drives short wiggles, adjusting after each, until the camera sees that straight goes straight."""
    if isinstance(config.board, ServoConfig) and not config.throttle.dead_band:
        config = _esc(config, ask)  # Donkeycar's settings have none, and the car might not move
    trim, backlash = config.steering.trim or 0.0, config.steering.backlash
    near_enough = max(STRAIGHT_ENOUGH, 0.75 * _finest_step(config))  # the nearest step may be half of one away
    with Car(replace(config, steering=SteeringConfig(trim, backlash))) as car:
        room = f"{(car.spec.cruise_speed or 1.2) * RUN_S + 1:.0f} m"
        for _ in range(MOST_RUNS):
            ask(f"Put the car on level, patterned ground with {room} clear ahead. It will DRIVE for {RUN_S:.0f} s.", ())
            car.arm()
            pull, play = measure_pull(car)
            car.disarm()
            excess = play - PLAY_TO_LEAVE
            straight = abs(pull) < near_enough and (abs(excess) < TIGHT_ENOUGH or (excess < 0 and backlash == 0))
            trim -= pull * car.linkage.reach  # the last little too
            if straight:
                tell(f"Straight goes straight, to within {near_enough:.0%} of full steering.")
                return replace(config, steering=SteeringConfig(round(trim, 3), round(backlash, 3)))
            side = "LEFT" if pull < 0 else "RIGHT"
            tell(
                f"THE CAR PULLS {side} by {abs(pull):.0%} of full steering. Correcting that, to try again."
                if abs(pull) >= near_enough
                else f"The steering's play is misjudged by {abs(excess):.0%}. Correcting that, to try again."
            )
            backlash = max(0.0, backlash + excess * car.linkage.reach)
            if abs(trim) > MOST_TRIM or backlash > MOST_BACKLASH:
                raise CopycarError(
                    f"The car pulls {side.lower()}, or its steering is loose, by more than can be made up for. "
                    "Straighten and tighten the linkage, check that no wheel rubs, and calibrate again."
                )
            car.linkage = Linkage(SteeringConfig(trim, backlash))
    raise CopycarError(
        f"The pull was different in each of {MOST_RUNS} runs. Tighten the steering and the camera's mount, "
        f"or find more level ground. To settle for the last guess, write trim = {trim:.3f} under [steering]."
    )


def _finest_step(config: CarConfig) -> float:
    """The least change of steering that the board can make."""
    board = config.board
    if isinstance(board, ServoConfig):
        return 2 * 1e6 / FREQUENCY_HZ / COUNTS / abs(board.right_us - board.left_us)
    return 2 / (CLEAR_OF_STOPS * (board.steering_travel_deg or math.inf))  # it counts in whole degrees


def _show(chassis: Chassis, command: Callable[[], None]) -> None:
    chassis.wait(SHOW_S, command)
    chassis.halt()


def _ask_about(chassis: Chassis, command: Callable[[], None], ask: Ask, question: str, *choices: str) -> str:
    while True:
        _show(chassis, command)
        if (answer := ask(question, (*choices, "again"))) != "again":
            return answer


def _brickpi(config: CarConfig, board: BrickPiConfig, ask: Ask) -> BrickPiConfig:
    plain = replace(board, left_reversed=False, right_reversed=False, steering_reversed=False, steering_travel_deg=None)
    with Chassis(replace(config, board=plain)) as chassis:
        motors = chassis.motors
        assert isinstance(motors, BrickPiMotors)
        wheels = {}
        for port in (board.left_motor, board.right_motor):
            spin = partial(motors.spin, port, min(SHOW_POWER, config.throttle.limit))
            question = "Seen from behind the car, which rear wheel turned?"
            side = _ask_about(chassis, spin, ask, question, "left", "right", "neither")
            if side == "neither" or side in wheels:
                raise CopycarError(
                    f"Port {port} does not drive a rear wheel of its own. Check its cable, and the ports in [brickpi]."
                )
            way = _ask_about(chassis, spin, ask, "Which way would it move the car?", "forward", "backward")
            wheels[side] = port, way == "backward"
        side = _ask_about(chassis, partial(motors.drive, 0.7, 0.0), ask, WHICH_SIDE, "left", "right")
        _show(chassis, partial(motors.drive, 0.0, 0.0))
    return replace(
        board,
        left_motor=wheels["left"][0],
        left_reversed=wheels["left"][1],
        right_motor=wheels["right"][0],
        right_reversed=wheels["right"][1],
        steering_reversed=side == "left",
        steering_travel_deg=round(motors.travel_deg),
    )


def _servo(config: CarConfig, board: ServoConfig, ask: Ask) -> ServoConfig:
    """A servo cannot feel its stops, so it creeps outwards until the person sees that it has met one."""
    middle = (board.left_us + board.right_us) // 2
    with Chassis(config) as chassis:
        motors = chassis.motors
        assert isinstance(motors, ServoMotors)
        longer = partial(motors.point, middle + FIRST_PULSE_US)
        longer_is_left = _ask_about(chassis, longer, ask, WHICH_SIDE, "left", "right") == "left"
        stops = []
        for direction in (1, -1):
            clear = FIRST_PULSE_US - PULSE_STEP_US
            _show(chassis, partial(motors.point, middle + direction * FIRST_PULSE_US))
            for reach in range(FIRST_PULSE_US + PULSE_STEP_US, WIDEST_PULSE_US, PULSE_STEP_US):
                _show(chassis, partial(motors.point, middle + direction * reach))
                if ask("Did the front wheels turn further, without the servo buzzing?", ("yes", "no")) == "no":
                    break
                clear = reach - PULSE_STEP_US  # the last step may have ended against the stop
            stops.append(middle + direction * clear)
        _show(chassis, partial(motors.point, middle))
    left, right = stops if longer_is_left else reversed(stops)
    return replace(board, left_us=left, right_us=right)


def _esc(config: CarConfig, ask: Ask) -> CarConfig:
    """On the ground, since free wheels turn on less than it takes to move the car."""
    board, limit = config.board, config.throttle.limit
    assert isinstance(board, ServoConfig)
    ask("Put the car on the ground with 2 m clear ahead and behind. It will DRIVE in short nudges.", ())
    with Chassis(config) as chassis:
        for count in range(1, int(limit / THROTTLE_STEP) + 1):
            power = round(count * THROTTLE_STEP, 3)
            _show(chassis, partial(chassis.motors.drive, 0.0, power))
            if (way := ask("Did the car move?", ("no", "forward", "backward"))) != "no":
                break
        else:
            raise CopycarError(
                f"The car does not move at the throttle's limit of {limit}. Switch the ESC on, charge its battery, "
                "and check throttle_channel and stop_us in [pca9685]."
            )
    if way == "backward":  # and its dead band forwards is still to be found
        swapped = replace(board, forward_us=board.reverse_us, reverse_us=board.forward_us)
        return _esc(replace(config, board=swapped), ask)
    cruise = min(limit, round(power + CRUISE_OVER_START, 3))
    # Easing for a bend goes part of the way down to the dead band, so that must be a throttle which still moves.
    return replace(
        config, throttle=replace(config.throttle, dead_band=min(power, round(cruise - 0.01, 3)), cruise=cruise)
    )
