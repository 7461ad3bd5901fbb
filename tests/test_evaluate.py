import json
import math
import shutil
import threading
from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from scipy import stats
from stand_ins.udacity import Road, UdacitySimulator
from tiny_model import write_tiny_model

from copycar import (
    Action,
    Autopilot,
    Command,
    CopycarError,
    Driver,
    Recorder,
    VehicleOptions,
    images,
    open_vehicle,
    score,
)
from copycar.cli import main
from copycar.drivers.scripted import demonstrate, scripted_driver
from copycar.evaluate import Run, Scores, write_report
from copycar.evaluate.scores import rate, share_interval
from copycar.evaluate.suites import FIRST_UNSEEN_SEED, SUITES
from copycar.sim.names import parse
from copycar.vehicles.udacity import UdacityVehicle

SMALL = "width=32"  # for drivers that do not look


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("model") / "tiny.onnx")


def scripted(name, vehicle, **options):
    with open_vehicle(f"{vehicle},rescue,{SMALL}", VehicleOptions(**options)) as car:
        return score(scripted_driver(name, car), car), car


@given(trials=st.integers(1, 500), share=st.floats(0, 1))
def test_the_interval_of_a_share_is_wilsons(trials, share):
    successes = round(share * trials)
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert share_interval(successes, trials) == pytest.approx(expected, abs=1e-4)


@given(events=st.integers(0, 300), km=st.floats(0.1, 100))
def test_the_interval_of_a_rate_is_poissons(events, km):
    exact = stats.chi2.ppf(0.025, 2 * events) / 2 if events else 0, stats.chi2.ppf(0.975, 2 * events + 2) / 2
    assert np.multiply(rate([(events, km)])[1], km) == pytest.approx(exact, rel=0.01, abs=0.04)


def test_failures_bunched_in_one_run_prove_less():
    even, bunched = rate([(2, 1.0)] * 10), rate([(20, 1.0)] + [(0, 1.0)] * 9)
    assert bunched[1][0] < even[1][0] < even[0] == bunched[0] < even[1][1] < bunched[1][1]


def test_totals_leave_out_what_was_not_measured():
    scores = Scores.of(
        [
            Run("track", metres=1000, seconds=100, interventions=0, completed=True),
            Run("replay", metres=3000, seconds=200, interventions=10),
            Run("tub"),
        ]
    )
    assert (scores.km, scores.per_km, scores.autonomy) == pytest.approx((4, 2.5, 0.8))
    assert (scores.runs, scores.completed, scores.junctions) == (1, 1, None)


def test_the_expert_finishes_where_never_steering_does_not():
    scores, car = scripted("clean", "sim:lake")
    assert (scores.completed, scores.per_km, scores.kerb_touches) == (1, 0, 0)
    assert scores.km * 1000 == pytest.approx(car.track.length_m, abs=2)
    assert scores.lap_time_s > car.track.length_m / car.spec.cruise_speed
    assert scores.never_steer.completed == 0
    assert scores.never_steer.lap_time_s is None


def test_riding_the_kerb_shows():
    scores, _ = scripted("kerb", "sim:lake,laps=0.2")
    assert scores.kerb_touches >= 1
    assert scores.lane_error_m > 2


def test_the_undrawn_baseline_is_a_real_run_without_steering():
    scores = score(lambda frame: 0.0, f"sim:jungle,laps=0.3,{SMALL}", speed=5.0)
    assert scores.interventions == scores.never_steer.interventions > 3
    assert scores.each[0].seconds == pytest.approx(scores.each[0].never_steer.seconds)
    assert np.median(scores.each[0].trace["speed"]) == pytest.approx(5, abs=0.5)


def test_junctions_are_counted_along_a_route():
    scores, _ = scripted("clean", "sim:garden-1", route=(Command.LEFT, Command.RIGHT))
    assert scores.junctions_correct == scores.junctions >= 2
    assert scores.never_steer.junctions_correct < scores.never_steer.junctions == scores.junctions


def test_standing_still_is_a_failure_and_ends():
    class Parked(Driver):
        def act(self, observation):
            return Action()

    scores = score(Parked(), f"sim:lake,{SMALL}")
    assert (scores.completed, [failure.what for failure in scores.each[0].failures]) == (0, ["stood still"])


def test_a_speed_does_not_stick_to_the_callers_driver():
    pilot = Autopilot(3.0)
    scores = score(pilot, f"sim:lake,{SMALL}", speed=6.0, seconds=8)
    assert pilot.speed == 3
    assert scores.each[0].trace["speed"].max() > 5


def test_a_driver_that_cannot_travel_drives_here():
    lock, frames = threading.Lock(), []

    def driver(frame):
        with lock:
            frames.append(frame)
        return 0.0

    score(driver, f"sim:lake,{SMALL}", f"sim:lake,reverse,{SMALL}", seconds=1, workers=2)
    assert len(frames) >= 30


def test_udacitys_simulator_gives_distance_but_no_verdict(model, tmp_path):
    road = Road(images.encode(np.zeros((160, 320, 3), np.uint8)), 5.0)
    car = UdacityVehicle(port=0).__enter__()
    with UdacitySimulator(car.port, road, frame_s=0.01):
        try:
            scores = score(model, car, seconds=0.2)
        finally:
            car.__exit__()
    assert scores.km > 0
    assert scores.per_km is scores.autonomy is scores.runs is scores.never_steer is None
    write_report(scores, tmp_path / "report.html")
    assert "cannot be counted" in (tmp_path / "report.html").read_text("utf-8")


def test_a_real_car_is_not_set_going(model):
    with open_vehicle("sim:lake") as car:
        car.spec = replace(car.spec, physical=True)
        with pytest.raises(CopycarError, match="real car"):
            score(model, car)
        assert car.journey.distance_m == 0


def test_the_suites_are_what_they_claim():
    weathers = {parse(name[4:])[1] for name in SUITES["weathers"].vehicles}
    assert len(weathers) * SUITES["weathers"].starts == 24
    assert {round(settings.speed, 1) for settings in weathers} == {13.4}
    seeds = {int(name.rpartition("-")[2]) for name in SUITES["unseen"].vehicles}
    assert (len(seeds), min(seeds)) == (100, FIRST_UNSEEN_SEED)
    garden, _ = parse(SUITES["junctions"].vehicles[0][4:])
    route = garden.route(np.random.default_rng(0), False, None, ())
    assert sum(each.clear_m < route.lap_m for each in route.junctions) * len(SUITES["junctions"].vehicles) >= 200
    assert SUITES["weathers"].with_options("weather=fog") == [
        f"sim:lake,mph=30{way},weather=fog" for way in ("", ",reverse")
    ]


def test_any_number_of_workers_gives_the_same_scores(model, capsys):
    results = []
    for workers in "12":
        assert (
            main(["evaluate", str(model), "tracks,weather=fog", "--seconds", "6", "--workers", workers, "--json"]) == 0
        )
        results.append(json.loads(capsys.readouterr().out))
    for name in ("km", "interventions", "autonomy", "kerb_touches", "lane_error_m", "jitter"):
        assert results[0][name] == results[1][name]
    assert [run["name"] for run in results[0]["targets"][0]["each"]][2] == "sim:jungle,weather=fog"
    assert results[0]["km"] > 0
    assert results[0]["junctions"] is results[0]["junctions_correct"] is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["lake"], "neither a suite"),
        ([], "Name something"),
        (["sim:paper"], "another shape"),
        (["sim:lake", "--speed", "200mph"], "cannot hold"),
        (["sim:lake", "--seconds", "0"], "more than zero"),
        (["sim:lake", "--workers", "0"], "at least one"),
        (["tracks,weather=snow", "--workers", "1"], "no weather"),
    ],
)
def test_mistakes_are_named(model, capsys, words, cause):
    assert main(["evaluate", str(model), *words]) == 1
    assert cause in capsys.readouterr().err


def test_a_folder_named_like_a_suite_is_not_guessed_at(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_vehicle("sim:lake") as car, Recorder("tracks/mine.drive", car.spec) as recorder:
        for step in demonstrate(car, "clean", 0.01):
            recorder.append(step)
    with pytest.raises(CopycarError, match="suite:tracks"):
        score(model, "tracks")
    assert score(model, "./tracks").frames > 5
    assert len(score(model, "suite:tracks", seconds=0.1, workers=1).each) == 3


def test_the_report_shows_each_failure_plays_its_film_and_needs_nothing_else(tmp_path):
    (tmp_path / "sim-jungle-laps-0.1.mp4").write_text("mine")
    scores = score(lambda frame: 0.0, "sim:jungle,laps=0.1", videos=tmp_path)
    [run] = scores.each
    assert (tmp_path / "sim-jungle-laps-0.1.mp4").read_text() == "mine"
    with av.open(str(run.video)) as film:
        assert film.streams.video[0].frames == len(run.trace)
    run.target = title = "<img src=x onerror=alert(1)> & co"
    write_report(scores, tmp_path / "report.html", title)
    run.video.unlink()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 390, "height": 800})
        requests = []
        page.on("request", lambda request: requests.append(request.url[:5]))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == page.inner_text("h2") == title
        assert page.locator(".pin:not(.start)").count() == scores.interventions > 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths == [320] * 3 * scores.interventions
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        if page.evaluate("document.querySelector('video').canPlayType('video/mp4; codecs=avc1.42E01E')"):
            duration = page.evaluate(
                "async () => { const v = document.querySelector('video'); await v.play(); return v.duration }"
            )
            assert math.isclose(duration, run.seconds, abs_tol=0.5)
    assert [scheme for scheme in requests if scheme != "data:"] == ["file:"]
