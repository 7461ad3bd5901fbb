import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import planting
import pytest
from made_up import log_line, tub_folder, tub_record, udacity_folder
from playwright.sync_api import sync_playwright

from copycar import cli, images
from copycar.core import Camera, CopycarError, Spec
from copycar.doctor import Severity, inspect
from copycar.doctor.report import write_report
from copycar.recordings import Recording

COUNT, RATE_HZ = 1200, 10.0


def drive_in_a_panorama(bend=0.0, pull=0.0, pushes=8, dusk=0.5, speedometer=True):
    """A car that turns before a painted wall, a frame after it steers, over ground that rushes by."""
    random = np.random.default_rng(0)
    wall = cv2.resize(random.integers(30, 220, (8, 150, 3), np.uint8), (900, 48), interpolation=cv2.INTER_CUBIC)
    wave = cv2.GaussianBlur(random.normal(size=(COUNT, 1)), (1, 0), sigmaX=1, sigmaY=8)[:, 0]
    steer = np.clip(0.3 * (wave - wave.mean()) / wave.std() + bend - pull, -1, 1).astype(np.float32)
    applied = steer + np.float32(0.1) * (np.arange(COUNT) % 100 < 5) * (np.arange(COUNT) < 100 * pushes)
    heading = np.cumsum(np.roll(applied + pull, 2)) * 6
    jpegs = []
    for index, left in enumerate(heading):
        across, down = np.meshgrid(
            np.arange(80, dtype=np.float32) + np.float32(left % 900), np.arange(48, dtype=np.float32)
        )
        frame = cv2.remap(wall, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        frame[28:] = random.integers(60, 160, (20, 80, 1))
        jpegs.append(images.encode((frame * (dusk if index > COUNT / 2 else 1)).astype(np.uint8)))
    ones, row = np.ones(COUNT, np.float32), np.arange(COUNT)
    columns = {"row": row, "time": row / RATE_HZ, "episode": np.zeros(COUNT, np.int32), "steer": steer}
    columns |= {"applied": applied, "throttle": ones / 2, "speed": ones * (5 if speedometer else np.nan)}
    columns |= {"command": np.zeros(COUNT, np.int8), "excluded": np.zeros(COUNT, bool)}
    spec = Spec("panorama", Camera(80, 48), RATE_HZ)
    return Recording(Path("panorama"), "copycar", spec, **columns, load=lambda row, camera: jpegs[row])


@pytest.fixture(scope="module", params=[True, False], ids=["speedometer", "none"])
def clean(request):
    return drive_in_a_panorama(speedometer=request.param)


def kinds(*data):
    return [finding.kind for finding in inspect(*data).findings]


def test_clean_data_has_no_finding(clean):
    assert kinds(planting.with_commands(clean, [6, 8, 10])) == []


@pytest.mark.parametrize("plant", planting.PLANTS)
def test_a_planted_fault_is_found_and_not_taken_for_a_serious_other(clean, plant):
    findings = inspect(plant(clean, np.random.default_rng(1))).findings
    assert plant.__name__ in [finding.kind for finding in findings]
    assert {finding.kind for finding in findings if not finding.mended} <= {plant.__name__, "too_little"}


def test_a_pull_is_told_from_a_track_that_bends_one_way():
    assert kinds(drive_in_a_panorama(bend=0.15)) == ["bias"]
    (finding,) = inspect(drive_in_a_panorama(pull=-0.15)).findings
    assert finding.title == "The car pulls to the left"
    assert "0.15 to the right" in finding.evidence
    titles = [finding.title for finding in inspect(drive_in_a_panorama(bend=-0.15, pull=-0.15)).findings]
    assert titles == ["The car pulls to the left", "The data is biased to the left"]


def test_a_camera_at_half_the_rate_hides_no_pull():
    pulling = drive_in_a_panorama(pull=0.15)
    halved = planting.repictured(pulling, lambda index: pulling.jpeg(index - index % 2))
    assert kinds(halved) == ["too_little", "pull", "frozen"]


def test_what_one_recording_lacks_another_may_supply():
    noon = drive_in_a_panorama(bend=0.15, pushes=0, dusk=1)
    findings = inspect(noon).findings
    assert [finding.kind for finding in findings] == ["bias", "no_recovery", "one_light"]
    assert all(finding.mended for finding in findings)
    assert kinds(noon, drive_in_a_panorama(bend=-0.15)) == []


def test_take_overs_and_short_clips_count_as_recovery():
    plain = drive_in_a_panorama(pushes=0)
    assert kinds(replace(plain, steer=np.where(plain.row % 200 < 10, np.nan, plain.steer))) == []
    assert kinds(replace(plain, episode=plain.row // 40)) == []


def test_findings_name_their_rows_worst_first_and_excluding_them_helps(clean):
    sign = np.where(clean.row >= 800, -1, 1)
    faulty = planting.repictured(clean, lambda index: clean.jpeg(100 if 100 <= index <= 120 else index))
    faulty = planting.relabelled(faulty, lambda steer: steer * sign)
    inverted, frozen = inspect(faulty).findings
    assert (inverted.kind, inverted.severity, inverted.ranges) == ("inverted", Severity.SERIOUS, [(800, 1199)])
    assert (frozen.kind, frozen.ranges) == ("frozen", [(101, 120)])
    assert "inverted" not in kinds(replace(faulty, excluded=faulty.row >= 800))


def test_labels_from_another_drive_are_out_of_step(clean):
    assert "out_of_step" in kinds(planting.relabelled(clean, lambda steer: np.roll(steer, 500)))


def test_pictures_that_show_nothing_accuse_nobody(clean):
    random = np.random.default_rng(0)
    fog = planting.repictured(clean, lambda index: images.encode(random.integers(90, 140, (48, 80, 3), np.uint8)))
    assert not {"inverted", "out_of_step", "pull"} & set(kinds(fog))


def test_a_models_own_drive_has_no_figures_rather_than_zeros(tmp_path, capsys):
    tub_folder(tmp_path, [tub_record(number, user__mode="local") for number in range(12)])
    assert cli.main(["inspect", str(tmp_path), "--json", "--report", str(tmp_path / "report.html")]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["frames"], result["steer_mean"], result["speed_mean"]) == (0, None, None)
    assert "driven by a model" in result["findings"][0]["evidence"]


def test_images_that_are_all_damaged_are_a_mistake(tmp_path):
    for path in (udacity_folder(tmp_path, [log_line(0)], 1) / "IMG").iterdir():
        path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(CopycarError, match="No image"):
        inspect(tmp_path)


def test_the_terminal_names_what_was_skipped(tmp_path, capsys):
    udacity_folder(tmp_path, [log_line(0), log_line(1), "[bold]rubbish"], 1)
    assert cli.main(["inspect", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "Serious: There is too little data" in printed
    assert "driving_log.csv line 3" in printed


def test_the_report_shows_frames_and_keeps_names_as_text(tmp_path):
    faulty = replace(drive_in_a_panorama(pull=0.15), path=Path("<i>laps"))
    write_report(inspect(faulty), tmp_path / "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        card = page.locator("section", has_text="The car pulls to the right")
        assert "In <i>laps" in card.inner_text()
        assert card.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)") == [320] * 4
        assert page.locator(".bars").count() == 4
