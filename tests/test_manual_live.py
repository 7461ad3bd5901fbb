"""The manual's pages on live vehicles. They mostly wait, so they have a file, and so a process, of their own."""

import pytest
from manual.examples import LIVE_PAGES, PAGES
from manual.running import run_page, things  # noqa: F401


@pytest.mark.parametrize("page", LIVE_PAGES)
def test_the_examples_on_a_page_work(page, things, tmp_path, monkeypatch):  # noqa: F811
    run_page(PAGES[page], things, tmp_path, monkeypatch)
