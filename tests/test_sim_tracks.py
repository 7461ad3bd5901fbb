import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copycar.core import MPH, Command, CopycarError
from copycar.sim.garden import garden_track
from copycar.sim.line import Line
from copycar.sim.names import find_track, parse
from copycar.sim.random_tracks import floor_track, random_track
from copycar.sim.track import check_road
from copycar.sim.track_file import read_track

SAMPLE = Path(__file__).with_name("samples") / "format-1.track"
SQUARE = "corner 0 0\ncorner 100 0\ncorner 100 100\ncorner 0 100\n"


def bends_both_ways(line, start=0.0, end=math.inf):
    curvatures = line.curvatures[(line.distances >= start) & (line.distances <= end)]
    return min(curvatures.clip(0).sum(), -curvatures.clip(max=0).sum()) * line.step_m > 0.5


def test_named_tracks_are_as_described():
    lake, jungle, paper = map(find_track, ("lake", "jungle", "paper"))
    assert lake.length_m == pytest.approx(1130, rel=0.02)
    assert {kind for kind, _ in lake.features} == {"bridge", "dirt"} and lake.look.centre_line is None
    assert jungle.line.curvatures.max() > 1 / 13 and jungle.line.curvatures.min() < -1 / 13
    assert np.abs(jungle.line.grades).max() > 0.12
    assert paper.length_m == pytest.approx(8, rel=0.05) and not paper.line.closed
    assert all(bends_both_ways(paper.line, *paper.parts[part]) for part in ("training", "test"))


def test_random_tracks_keep_their_promises():
    tracks = [random_track(seed) for seed in range(60)]
    for track in tracks:
        assert track.length_m >= 800 and 5 <= track.width_m <= 9 and bends_both_ways(track.line)
        check_road(track.line, track.width_m, track.chassis, track.cell_m)
    assert sum(np.abs(track.line.curvatures).max() > 1 / 15 for track in tracks) == 20
    assert len({track.length_m for track in tracks}) == len({track.look for track in tracks}) == 60
    assert np.array_equal(random_track(7).centreline, tracks[7].centreline)


@given(st.integers(0, 10**12))
def test_floor_tracks_can_be_driven(seed):
    track = floor_track(seed)
    check_road(track.line, track.width_m, track.chassis, track.cell_m)
    assert bends_both_ways(track.line)


@given(st.floats(-2000, 2000), st.floats(-3, 3))
def test_locate_undoes_pose(s, offset):
    line = find_track("jungle").line
    pose = line.pose(s, offset)
    assert line.locate(pose.x, pose.y, s + 1) == pytest.approx((s, offset), abs=0.05)


def test_the_road_ahead_is_right_positive():
    angles = np.linspace(0, math.tau, 2000, endpoint=False)
    clockwise = Line(np.column_stack([50 * np.sin(angles), 50 * np.cos(angles), 0 * angles]), 0.5, closed=True)
    here, later = clockwise.ahead(clockwise.pose(10, offset=-1), 10, [0, 25 * math.pi])
    assert here == pytest.approx([0, 1, 0, 0.02], abs=0.01)
    assert later == pytest.approx([50, 51, math.pi / 2, 0.02], abs=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_garden_commands_are_rare_and_span_each_turn(seed):
    garden = garden_track(seed)
    route = garden.route(np.random.default_rng(seed), False, None, ())
    line = route.line
    assert sum(junction.to_m - junction.from_m for junction in route.junctions) < 0.05 * line.length_m
    assert np.abs(line.curvatures).max() < 1 / (1.5 * garden.chassis.turning_radius_m)
    assert {junction.command for junction in route.junctions} == {Command.LEFT, Command.RIGHT, Command.STRAIGHT}
    for junction in route.junctions:
        before, withdrawn, after = (
            line.ahead(line.pose(junction.from_m), s, [0])[0, 2]
            for s in (junction.from_m + 0.25, junction.to_m, junction.to_m + 0.4)
        )
        assert abs(before) < 0.05
        if junction.command == Command.STRAIGHT:
            assert abs(after) < 0.45
        else:
            assert (after > 0) == (junction.command == Command.RIGHT) and withdrawn / after > 0.7


@given(st.integers(0, 3), st.lists(st.sampled_from(list(Command)[1:]), min_size=1, max_size=5), st.booleans())
def test_a_route_takes_the_turns_asked_for_in_order(seed, turns, reverse):
    route = garden_track(seed).route(np.random.default_rng(0), reverse, None, turns)
    given_out = [junction.command for junction in route.junctions if junction.clear_m < route.lap_m]
    remaining = iter(given_out)
    assert all(turn in remaining for turn in turns) and given_out[-1] == turns[-1]


def test_a_track_file_reads_the_same_however_it_was_saved(tmp_path):
    clean = read_track(SAMPLE)
    assert (clean.width_m, clean.speed, clean.length_m) == (7, 8, pytest.approx(504, abs=30))
    messy = tmp_path / "my, own.TRACK"
    text = (SAMPLE.read_text() + "corner 0 0").upper().replace("  ", "\t").replace("\n", "\r\n")
    messy.write_bytes(text.encode("utf-8-sig"))
    track, settings = parse(f"{messy},reverse")
    assert np.array_equal(track.line.points, clean.line.points) and settings.reverse


@pytest.mark.parametrize(
    "typed",
    [
        "width 7,5\ncorner -20,5 0 radius 12,5",
        "Width = 7.5m\ncorner: (\u221220.5, 0), radius=12.5",
        "width;7,5;;;\ncorner;-20,5;0;radius;12,5\n;;;;",
        'width,"7,5",,,\ncorner,-20.5,0,radius,12.5\n,,,,',
    ],
)
def test_a_track_reads_the_same_however_it_was_typed(tmp_path, typed):
    tracks = []
    for start in ("width 7.5\ncorner -20.5 0 radius 12.5", typed):
        (tmp_path / "a.track").write_text(SQUARE.replace("corner 0 0", start), "utf-8")
        tracks.append(read_track(tmp_path / "a.track"))
    assert tracks[1].width_m == 7.5 and np.array_equal(tracks[0].line.points, tracks[1].line.points)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "has 0 corners"),
        ("format 2\n" + SQUARE, "newer copycar"),
        ("width seven\n" + SQUARE, "'seven' is not a number"),
        (SQUARE + "corner 1,200 40", "may be 1200 or 1.200"),
        (SQUARE + "corner 120,40 radius 9", "a space between them"),
        ("width 40\n" + SQUARE, "width of 40 m"),
        ("look moon\n" + SQUARE, "Choose from: lake"),
        (SQUARE + "bend 3", "line 5"),
        (SQUARE + "corner 1 nan", "line 5"),
        (SQUARE.replace("100 0", "100 0 radius"), "radius needs a value"),
        (SQUARE.replace("100 0", "100 0 radius 2"), "too tight"),
        (SQUARE.replace("100 0", "100 0 radius 200"), "corners 1 and 2 are too close"),
        (SQUARE.replace("100 0", "100 0 height 90").replace("0 100", "0 100 height 0"), "slope"),
        ("corner 0 0\ncorner 200 200\ncorner 200 0\ncorner 0 200", "runs into itself"),
        (SQUARE.replace("100", "90000"), "limit"),
        (SQUARE.encode("utf-16").decode("latin-1"), "UTF-8"),
    ],
)
def test_an_impossible_track_is_refused_with_the_reason(tmp_path, text, reason):
    path = tmp_path / "bad.track"
    path.write_bytes(text.encode("latin-1"))
    with pytest.raises(CopycarError, match=reason):
        read_track(path)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.booleans()), max_size=6), st.booleans())
def test_any_corners_give_a_sound_track_or_a_reason(tmp_path_factory, corners, loop):
    path = tmp_path_factory.mktemp("tracks") / "any.track"
    lines = [f"corner {60 * x} {60 * y} {'radius 12' * rounded}" for x, y, rounded in corners]
    path.write_text("\n".join([*lines, f"shape {'loop' if loop else 'open'}"]))
    try:
        line = read_track(path).line
    except CopycarError as error:
        assert "any.track is not possible" in str(error)
    else:
        assert np.isfinite(line.grades).all() and np.abs(line.curvatures).max() < 1 / 6


def test_settings_follow_the_name():
    track, settings = parse("Lake, weather=Low_Sun,reverse,no-trees,no-center-line,pull=-0.05,mph=9,laps=endless")
    assert (track.name, settings.weather, settings.reverse, settings.pull) == ("lake", "low-sun", True, -0.05)
    assert (settings.without, settings.speed, settings.laps) == ({"trees", "centre-line"}, 9 * MPH, math.inf)
    settings = parse("lake,speed=4,5,part=city_center,no_kerbs")[1]
    assert (settings.speed, settings.part, settings.without) == (4.5, "city_center", {"kerbs"})


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("lak", "Choose from: lake"),
        ("lake,fog", "weather=fog"),
        ("lake,revers", "Did you mean reverse"),
        ("lake,pull=nan", "from -0.5 to 0.5"),
        ("lake,width=99999", "to 2048"),
        ("lake,reverse=no", "takes no value"),
        ("lake,endless=no", "takes no value"),
        ("lake,laps=1,000", "dot for decimals"),
        ("missing.track", "cannot be read"),
    ],
)
def test_a_wrong_name_says_what_to_write(name, advice):
    with pytest.raises(CopycarError, match=advice):
        parse(name)
