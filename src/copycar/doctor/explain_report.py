"""An explanation as one page."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from copycar.doctor.explain import Explanation
from copycar.doctor.explain_what_if import Reliance
from copycar.evaluate import page
from copycar.evaluate.page import tag
from copycar.evaluate.wording import verdict
from copycar.files import StrPath

TONES = {Reliance.STRONG: "bad", Reliance.SOME: "warn", Reliance.NONE: "good"}


def write_explanation(explanation: Explanation, path: StrPath) -> None:
    with TemporaryDirectory() as folder:
        explanation.write_film(Path(folder, "attention.mp4"))
        film = page.film(Path(folder, "attention.mp4"))
    looks = page.card(
        "Where it looks",
        tag("p", explanation.attention_in_words),
        page.note("What glows is what stirs its deepest features (VisualBackProp). It never sees the dimmed rows."),
        page.row(film, tag("div", *map(page.picture, explanation.pictures()[:4]), class_="gallery")),
    )
    tests = [
        tag(
            "div",
            page.picture(each.picture),
            tag("p", tag("span", each.claim, class_=TONES[each.reliance]), f": {each.evidence}."),
        )
        for each in explanation.what_ifs
    ]
    depends = page.card(
        "What it depends on",
        tag("p", f"First it drove with nothing taken away. {verdict(explanation.usual)[0]}")
        if explanation.usual
        else None,
        *map(page.note, explanation.notes),
        tag("div", *tests, class_="gallery"),
    )
    page.write_page(
        path, explanation.model.path.name, f"On {explanation.subject}. {explanation.summary}", looks, depends
    )
