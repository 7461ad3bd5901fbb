from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copycar import CopycarError
from copycar.cli import main
from copycar.vehicles.car.config import (
    LEGO_CAR,
    SECTIONS,
    SERVO_CAR,
    CarConfig,
    SteeringConfig,
    read_config,
    write_config,
)
from copycar.vehicles.car.myconfig import read_myconfig

SAMPLE = Path(__file__).parent / "samples" / "car-1.toml"


def test_format_1_reads_however_it_was_saved(tmp_path):
    config = read_config(SAMPLE)
    assert (config.steering, config.board.left_reversed, config.throttle.limit) == (
        SteeringConfig(0.08, 0.1),
        True,
        0.8,
    )
    resaved = SAMPLE.read_text().replace("\n", "\r\n").replace('"B"', '"b"').replace("20.0", "20")
    (tmp_path / "car.toml").write_bytes(resaved.encode("utf-8-sig"))
    assert read_config(tmp_path / "car.toml") == config


def test_a_file_reads_and_saves_the_same_however_it_was_typed(tmp_path):
    typed = SAMPLE.read_text().replace('"B"', "\u201cB\u201d").replace("0.8", "0,8").replace("true", "True")
    typed = typed.replace("[camera]", "[Camera]").replace("limit =", "LIMIT\xa0=") + "# Zoë's Car, 1,5 kg\n"
    (file := tmp_path / "car.toml").write_text(SAMPLE.read_text() + "# Zoë", "cp1252")
    assert read_config(file) == read_config(SAMPLE)
    file.write_text(typed, "utf-8")
    assert read_config(file) == read_config(SAMPLE)
    write_config(config := replace(read_config(file), steering=SteeringConfig(0.2)), file)
    assert read_config(file) == config
    assert "# Zoë's Car, 1,5 kg" in file.read_text("utf-8")
    file.write_text(typed, "utf-16")
    with pytest.raises(CopycarError, match="UTF-16"):
        read_config(file)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("limit = 0.8", "limt = 0.8", "no key 'limt'. Did you mean limit"),
        ("limit = 0.8", "limit = 80", r"\[throttle\] limit = 80 is not allowed"),
        ("limit = 0.8", "limit = nan", "limit = nan"),
        ("limit = 0.8", "limit = true", "limit = True"),
        ("limit = 0.8", 'limit = "0.8"', "without quotes"),
        ("limit = 0.8", "limit = 80%", "without units"),
        ("width = 160", "width = 1,280", "whole number"),
        ("limit = 0.8", "limit = 0.2", "cruise"),
        ("width = 160", "width = 160.5", "whole number"),
        ('"C"', '"B"', "three different ports"),
        ('"C"', '"E"', "right_motor"),
        ("[camera]", "[camra]", "Did you mean camera"),
        ("[camera]", "[pca9685]\n[camera]", "one motor board"),
        ("format = 1", "format = 2", "Upgrade"),
        ("format = 1", "trim = 0", r"under \[steering\]"),
    ],
)
def test_a_wrong_key_or_value_is_named(right, wrong, message, tmp_path):
    (tmp_path / "car.toml").write_text(SAMPLE.read_text().replace(right, wrong))
    with pytest.raises(CopycarError, match=message):
        read_config(tmp_path / "car.toml")


KEYS = st.sampled_from([(name, key) for name, kind in SECTIONS.items() for key in vars(kind())])


@given(KEYS, st.floats() | st.integers() | st.text(max_size=3) | st.booleans() | st.lists(st.integers()))
def test_any_value_is_kept_or_refused_by_name(setting, value):
    section, key = setting
    tables = (SERVO_CAR if section == "pca9685" else LEGO_CAR).to_dict()
    tables.setdefault(section, {})[key] = value
    try:
        config = CarConfig.from_dict(tables)
    except ValueError as error:
        assert key in str(error)
    else:
        assert CarConfig.from_dict(config.to_dict()) == config


def test_saving_a_calibration_keeps_the_owners_notes(tmp_path):
    file = tmp_path / "car.toml"
    file.write_text("# the blue one\n[brickpi]\nwheelbase_m = 0.2 # measured\n[steering]\ntrim = 0.1\n")
    for steering in (SteeringConfig(), SteeringConfig(-0.2, 0.05)):
        config = replace(read_config(file), steering=steering)
        write_config(config, file)
        assert read_config(file) == config
    assert "# the blue one" in file.read_text() and "0.2 # measured" in file.read_text()


def test_a_calibration_is_saved_into_inline_and_dotted_tables(tmp_path):
    file = tmp_path / "car.toml"
    file.write_text("brickpi = { track_m = 0.1 }\nsteering.trim = 0.1\n")
    config = replace(read_config(file), steering=SteeringConfig(-0.2, 0.05))
    write_config(config, file)
    assert read_config(file) == config


def test_init_writes_a_file_that_reads_and_never_overwrites_one(tmp_path, capsys):
    file = str(tmp_path / "car.toml")
    assert main(["car", "init", file, "--kind", "servo"]) == 0
    assert main(["car", "init", file]) == 1
    assert "there already" in capsys.readouterr().err
    assert read_config(file) == SERVO_CAR


def test_myconfig_is_read_and_never_run(tmp_path):
    (tmp_path / "config.py").write_text("IMAGE_W = 320\nIMAGE_H = 240\nCAMERA_TYPE = 'WEBCAM'\n")
    (tmp_path / "myconfig.py").write_text(
        f"open({str(tmp_path / 'ran')!r}, 'w')\n# IMAGE_W = 64\nIMAGE_H = 160\nJOYSTICK_MAX_THROTTLE = 0.3\n"
        "PWM_STEERING_THROTTLE = {'PWM_STEERING_PIN': 'PCA9685.1:41.5', 'PWM_THROTTLE_PIN': 'PCA9685.1:41.4',\n"
        "  'STEERING_LEFT_PWM': 460, 'STEERING_RIGHT_PWM': 290, 'THROTTLE_STOPPED_PWM': 370}\n"
    )
    assert main(["car", "init", str(tmp_path / "car.toml"), "--from-donkey", str(tmp_path / "myconfig.py")]) == 0
    config = read_config(tmp_path / "car.toml")
    assert tuple(vars(config.board).values()) == (1, 0x41, 5, 4, 1872, 1180, 2035, 1506, 895)
    assert (config.camera.kind, config.camera.width, config.camera.height) == ("usb", 320, 160)
    assert config.throttle.limit == 0.3
    assert not (tmp_path / "ran").exists()


def test_an_older_myconfig_has_plain_counts(tmp_path):
    (tmp_path / "myconfig.py").write_text("STEERING_CHANNEL = 2\nSTEERING_LEFT_PWM = 300\nSTEERING_RIGHT_PWM = 450\n")
    board = read_myconfig(tmp_path / "myconfig.py").board
    assert (board.steering_channel, board.left_us, board.right_us) == (2, 1221, 1831)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# THROTTLE_STOPPED_PWM = 370", "commented out"),
        ("THROTTLE_STOPPED_PWM = 300 + trim", "line 1: THROTTLE_STOPPED_PWM is worked out"),
        ("if fast:\n  THROTTLE_FORWARD_PWM = 500", "line 2"),
        ("PWM_STEERING_THROTTLE['THROTTLE_STOPPED_PWM'] = 3", "worked out"),
        ("DRIVE_TRAIN_TYPE = 'VESC'", "VESC"),
        ("PWM_STEERING_THROTTLE = {'PWM_STEERING_PIN': 'PIGPIO.BCM.13'}", "one PCA9685"),
        ("PWM_STEERING_THROTTLE = 5", "does not give a car"),
        ("THROTTLE_STOPPED_PWM = 600", "between"),
        ("JOYSTICK_MAX_THROTTLE = 0,5", "line 1: .* has a comma"),
        (" IMAGE_W = (", "not valid Python"),
    ],
)
def test_a_myconfig_that_cannot_be_trusted_is_refused(text, message, tmp_path):
    (tmp_path / "myconfig.py").write_text(text)
    with pytest.raises(CopycarError, match=message):
        read_myconfig(tmp_path / "myconfig.py")
