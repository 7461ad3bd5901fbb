"""Every command and Python example in README.md and docs/ is run. Pages with live vehicles are in the next file."""

import io
import pkgutil
import re
from contextlib import redirect_stdout, suppress
from functools import cache

import pytest
from manual.examples import LIVE_PAGES, PAGES, examples_on
from manual.running import run_page, things  # noqa: F401

from copycar.cli import COMMANDS, main


@pytest.mark.parametrize("page", [name for name in PAGES if name not in LIVE_PAGES])
def test_the_examples_on_a_page_work(page, things, tmp_path, monkeypatch):  # noqa: F811
    run_page(PAGES[page], things, tmp_path, monkeypatch)


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        ("sh\ncopycar inspect laps --jsn", "SystemExit"),
        ("sh\ncopycar video missing", "status is 1"),
        ("sh\ncurl laps", "NOT_RUN"),
        ("python\ncopycar.read('laps').steering", "AttributeError"),
        ("python\nopen('laps.drive', 'w').close()", "altered"),
    ],
)
def test_a_wrong_example_is_caught(block, fault, things, tmp_path, monkeypatch):  # noqa: F811
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError, match=fault):
        run_page(page, things, tmp_path, monkeypatch)


@cache
def help_of(*command):
    with redirect_stdout(io.StringIO()) as text, suppress(SystemExit):
        main([*command, "--help"])
    return text.getvalue()


def test_every_command_option_and_python_name_in_running_text_exists():
    mentions = [each for page in PAGES.values() for each in examples_on(page) if each.kind == "mention"]
    assert len(mentions) > 20
    for mention in mentions:
        if found := re.search(r"copycar (car [a-z]+|[a-z]+)(.*)", mention.text):
            assert found[1].split()[0] in COMMANDS, mention
            for option in ["usage:", *re.findall(r" (--?[a-z-]+)", found[2])]:
                assert option in help_of(*found[1].split()), mention
        elif found := re.match(r"copycar\.(?!json|edits|policy|weights|activations)[\w.]+", mention.text):
            assert pkgutil.resolve_name(found[0]), mention


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES.values():
        for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {name}#{heading}"
