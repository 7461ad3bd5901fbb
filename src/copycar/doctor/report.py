"""An inspection in words for a terminal, and as one HTML page."""

from __future__ import annotations

import numpy as np

from copycar.doctor.finding import Finding, Severity, Stretch
from copycar.doctor.inspection import Inspection
from copycar.doctor.response import SURE_CORRELATION, fit, signals_of
from copycar.evaluate import page
from copycar.files import StrPath

LABELS = {Severity.SERIOUS: "Serious", Severity.WARNING: "Warning", Severity.MENDED: "Mended by training"}
TONES = {Severity.SERIOUS: "bad", Severity.WARNING: "warn", Severity.MENDED: "good"}
PICTURES = 4
TRACE_S = 30


def figures(inspection: Inspection) -> list[tuple[str, str, str]]:
    """The headline figures: each one's name, value and detail."""
    steer, speed = inspection.steer_mean, inspection.speed_mean
    minutes, seconds = divmod(round(inspection.seconds), 60)
    zeros = "" if steer is None else f"{np.mean(np.abs(inspection.column('steer')) < 1e-3):.0%} of labels are zero"
    return [
        ("Frames", f"{inspection.frames:,}", f"{minutes} min {seconds} s"),
        ("Episodes", f"{inspection.episodes:,}", ""),
        ("Mean steering", "unknown" if steer is None else f"{steer:+.3f}", zeros),
        ("Mean speed", "not measured" if speed is None else f"{speed:.1f} m/s", ""),
    ]


def verdict(inspection: Inspection) -> str:
    if not inspection.findings:
        return "Nothing is wrong with this data."
    left = sum(not finding.mended for finding in inspection.findings)
    return f"Findings to put right before training: {left}." if left else "Ready to train: training mends all of this."


def frames_concerned(finding: Finding, most: int = 5) -> str:
    shown: dict[str, list[str]] = {}
    for stretch in finding.longest(most):
        first, last = stretch.rows
        shown.setdefault(stretch.recording.name, []).append(f"{first}-{last}" if last > first else str(first))
    more = len(finding.stretches) - most
    text = "; ".join(f"{name} rows {', '.join(rows)}" for name, rows in shown.items())
    return text + (f", and {more:,} more" if more > 0 else "")


def write_report(inspection: Inspection, path: StrPath) -> None:
    names = ", ".join(seen.recording.name for seen in inspection.surveys)
    page.write_page(
        path,
        "What is in the data",
        f"{names}. {verdict(inspection)}",
        page.row(*(page.tile(*figure) for figure in figures(inspection))),
        *(_finding_card(inspection, finding) for finding in inspection.findings),
        _histograms(inspection),
        _recordings(inspection),
        _skipped(inspection),
    )


def _finding_card(inspection: Inspection, finding: Finding) -> page.Html:
    middles = [(stretch, (stretch.start + stretch.stop) // 2) for stretch in finding.longest(PICTURES)]
    if len(middles) == 1:
        only = middles[0][0]
        middles = [(only, index) for index in _spread(only)]
    return page.card(
        finding.title,
        page.tag("p", page.tag("strong", f"{LABELS[finding.severity]}. "), finding.evidence),
        page.tag(
            "p", *(page.tag("code", part) if at % 2 else part for at, part in enumerate(finding.remedy.split("`")))
        ),
        _trace(inspection, finding.longest(1)[0]) if finding.kind in ("inverted", "out_of_step", "pull") else None,
        page.row(*(_picture(stretch, index) for stretch, index in middles)) if middles else None,
        page.note(frames_concerned(finding, 12)) if middles else None,
        tone=TONES[finding.severity],
    )


def _spread(stretch: Stretch) -> list[int]:
    return np.unique(np.linspace(stretch.start, stretch.stop - 1, PICTURES).astype(int)).tolist()


def _picture(stretch: Stretch, index: int) -> page.Html | None:
    recording = stretch.recording
    camera = recording.spec.camera
    frame = recording.frame(index, size=(320, max(1, min(640, round(320 * camera.height / camera.width)))))
    steering = f", steering {recording.steer[index]:+.2f}" if np.isfinite(recording.steer[index]) else ""
    return None if frame is None else page.picture(frame, f"Row {recording.row[index]}{steering}")


def _trace(inspection: Inspection, stretch: Stretch) -> page.Html | None:
    """The two lines lie on each other in sound data."""
    seen = next(seen for seen in inspection.surveys if seen.recording is stretch.recording)
    middle, half = (stretch.start + stretch.stop) // 2, round(TRACE_S * seen.rate_hz / 2)
    shown = signals_of(seen)[max(0, middle - half) : middle + half]
    if not np.isfinite(shown.steer + shown.bend).any() or not np.nanstd(shown.bend):
        return None
    lines = {
        "steering": shown.steer,
        "how the pictures turn": shown.bend * np.nanstd(shown.steer) / np.nanstd(shown.bend),
    }
    return page.line_chart(np.arange(len(shown.steer)) / seen.rate_hz, lines, "seconds")


def _histograms(inspection: Inspection) -> page.Html:
    brightness = np.concatenate([np.exp(seen.light[seen.usable, 0]) for seen in inspection.surveys])
    pace = ("throttle", "throttle") if inspection.speed_mean is None else ("speed", "speed, m/s")
    return page.card(
        "Frames by steering, pace and light",
        page.row(
            page.histogram(inspection.column("steer"), "steering, from full left to full right", (-1, 1)),
            page.histogram(
                np.concatenate([seen.steering for seen in inspection.surveys]),
                "steering while moving, with taps evened out",
                (-1, 1),
            ),
        ),
        page.row(
            page.histogram(inspection.column(pace[0]), pace[1]), page.histogram(brightness, "brightness", (0, 260))
        ),
    )


def _recordings(inspection: Inspection) -> page.Html:
    rows, pictures = [], []
    for seen in inspection.surveys:
        recording, found = seen.recording, fit(signals_of(seen))
        camera = f"{recording.spec.camera.width}x{recording.spec.camera.height}, {seen.rate_hz:.1f} Hz"
        delay = f"{found.lag_s:.2f} s" if found and abs(found.correlation) > SURE_CORRELATION else "not measured"
        rows.append(
            (recording.name, recording.kind, camera, f"{seen.usable.sum():,}", f"{recording.excluded.sum():,}", delay)
        )
        whole = Stretch(recording, 0, len(recording))
        pictures.append(page.row(*(_picture(whole, index) for index in _spread(whole))) if len(rows) <= 8 else None)
    headings = ("Recording", "Format", "Camera", "Frames", "Excluded", "Steering to turning")
    return page.card("Recordings", page.table(headings, rows), *pictures)


def _skipped(inspection: Inspection, most: int = 200) -> page.Html | None:
    skipped = inspection.skipped
    if not skipped:
        return None
    more = page.note(f"And {len(skipped) - most:,} more, which --json lists.") if len(skipped) > most else None
    return page.card("Skipped", page.table(("Where", "Why"), [(skip.where, skip.why) for skip in skipped[:most]]), more)
