import time

import numpy as np
import pytest
from stand_ins import free_port, wait_until
from stand_ins.donkey import DonkeySimulator

from copycar import Action, CopycarError, End, images, open_vehicle
from copycar.vehicles import donkey

PICTURE = images.encode(np.full((96, 128, 3), (200, 20, 20), np.uint8))


def step_until(car, condition):
    return wait_until(lambda: (feedback := car.step(Action(0, 0.2))) and condition(feedback) and feedback)


@pytest.mark.parametrize("decimal_commas", [False, True])
def test_it_loads_a_scene_and_drives(decimal_commas):
    with DonkeySimulator(PICTURE, decimal_commas=decimal_commas) as simulator:
        simulator.telemetry.update(pos_x=1.5e17, pos_z=-2.5)
        with open_vehicle(simulator.name) as car:
            assert (simulator.scene, car.spec.camera.width, car.spec.camera.height) == ("generated_track", 128, 96)
            car.step(Action(-0.5, 0.25))
            feedback = car.step(Action(-0.5, 0.25))
        assert feedback.observation.speed == 1.5
        assert feedback.observation.image[0, 0, 0] > 190
        assert (feedback.truth.offset_m, feedback.truth.x, feedback.truth.y) == (0.25, 1.5e17, -2.5)
        assert feedback.truth.distance_m > 0
        wait_until(lambda: simulator.controls == [(-0.5, 0.25, 0)] * 2 + [(0, 0, 1)])
        assert not simulator.misread


def test_a_hit_in_a_skipped_frame_ends_the_episode_and_stale_frames_do_not_end_the_next():
    with DonkeySimulator(PICTURE, in_scene=True) as simulator, open_vehicle(simulator.name) as car:
        simulator.once = {"hit": "wall"}
        time.sleep(0.1)
        assert step_until(car, lambda feedback: feedback.end).end is End.FAILED
        simulator.telemetry.update(cte=9.0)
        assert car.reset().observation.resumed
        assert car.step(Action()).end is None


def test_far_from_the_line_is_a_failure_and_absurdly_far_a_glitch():
    with DonkeySimulator(PICTURE, in_scene=True) as simulator, open_vehicle(simulator.name) as car:
        simulator.telemetry.update(cte=-20.0)
        assert step_until(car, lambda feedback: feedback.truth.offset_m is None).end is None
        simulator.telemetry.update(cte=-9.0)
        assert step_until(car, lambda feedback: feedback.truth.offset_m).end is End.FAILED


def test_rubbish_is_skipped():
    with DonkeySimulator(PICTURE, in_scene=True) as simulator, open_vehicle(simulator.name) as car:
        simulator.send_raw(b'\xff{"msg_\n[1]\n\n{"msg_type":"telemetry"}\n{"msg_type":"telemetry","image":7}\n')
        simulator.telemetry.update(speed="fast")
        assert step_until(car, lambda feedback: feedback.observation.speed is None).end is None


def test_it_never_waits_for_ever(monkeypatch):
    monkeypatch.setattr(donkey, "FRAME_S", 0.3)
    with DonkeySimulator(PICTURE, in_scene=True) as simulator, open_vehicle(simulator.name) as car:
        simulator.paused = True
        with pytest.raises(CopycarError, match="paused"):
            step_until(car, lambda feedback: False)
        simulator.quit()
        monkeypatch.undo()
        with pytest.raises(CopycarError, match="closed the connection"):
            car.step(Action())


def test_names():
    car = open_vehicle("donkey:scene=warehouse")
    assert (car.host, car.port, car.scene) == ("127.0.0.1", 9091, "warehouse")
    for wrong in ("donkey:9091", "donkey:host:port", "donkey:host:99999"):
        with pytest.raises(CopycarError, match="donkey:HOST:PORT"):
            open_vehicle(wrong)
    with pytest.raises(CopycarError, match="Start it first"):
        open_vehicle(f"donkey:127.0.0.1:{free_port()}").__enter__()
    with DonkeySimulator(PICTURE) as simulator, pytest.raises(CopycarError, match="warehouse"):
        open_vehicle(f"{simulator.name},scene=moon").__enter__()
