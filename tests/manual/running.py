"""Runs a page's examples in order, in one folder, as a reader would."""

import re
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import copycar
from copycar.cli import main
from manual import checks
from manual.examples import Example, examples_on
from manual.reader import Reader
from manual.things import Things, shorten

# The lines that cannot run here, and why. Any other line must be a command of ours.
NOT_RUN = {
    r"pip install|python3? -m venv|source \S+activate|~/car/bin/pip": "installing: test_wheel.py does that",
    r"make ": "it installs, and runs these tests",
    r"sudo (apt|raspi-config)": "it sets up a Raspberry Pi",
    r"(ssh|scp) ": "it needs a second machine",
    r"ray start|copycar .* --cluster HOST": "Ray's own head reaches outside this machine: test_cluster.py starts one",
    r"python benchmarks/": "benchmarks are long",
}
NEEDS = {"gym:CarRacing": "Box2D"}  # which is in no extra of ours


@pytest.fixture(scope="module")
def things(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the stand-in for a car needs Linux")
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        yield Things(tmp_path_factory.mktemp("things"))


def run_page(page, things, folder, monkeypatch):
    (folder / "a reader's café").mkdir()
    monkeypatch.chdir(folder / "a reader's café")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("COPYCAR_HOME", str(folder / "home"))
    variables, faults = {"copycar": copycar}, []  # later programs on a page may use an earlier one's names
    for example in examples_on(page):
        if example.kind == "file":
            Path(example.name).write_text(example.text, "utf-8")
            example = _use_of(example)
        if example and example.kind != "mention" and _can_run(example):
            with Reader(example.text, folder) as reader:
                try:
                    _run(example, reader, things, variables)
                except (Exception, SystemExit) as fault:
                    faults.append(f"{example.where}: {example.text}\n{reader.said}{fault!r}")
    assert not faults, "\n\n".join(faults)


def _use_of(file):
    """Where the page itself uses the file only in running text."""
    if file.name.endswith(".track"):
        return Example("shell", f"copycar record sim:{file.name} -o own.drive --driver expert --laps 1", file.where)
    return replace(file, kind="shell", text=f"copycar study {file.name}") if "Study(" in file.text else None


def _can_run(example):
    lacking = any(word in example.text and not find_spec(module) for word, module in NEEDS.items())
    return not lacking and not (example.kind == "shell" and any(re.match(line, example.text) for line in NOT_RUN))


def _run(example, reader, things, variables):
    for word in example.words:
        if word not in example.outputs:
            things.supply(word)
    if example.text.startswith("copycar car ") and not example.outputs:
        things.supply("car.toml")
    if re.search(r"car\.toml.*--headless|car\.gamepad", example.text):
        Path("car.toml").write_text(Path("car.toml").read_text() + "\n[gamepad]\n")
    for earlier in example.outputs:  # a page may offer several ways to make one file
        shutil.rmtree(earlier, ignore_errors=True)
        shutil.rmtree(f"{Path(earlier).stem}-run", ignore_errors=True)
        Path(earlier).unlink(missing_ok=True)
    before = checks.contents()
    if example.kind == "python":
        for name in re.findall(r"^copycar\.([a-z_.]+)\.\w+\(", example.text):  # running text leaves out the import
            with suppress(ModuleNotFoundError):
                import_module(f"copycar.{name}")
        reader.run(lambda text: exec(text, variables))
        assert "print(" not in example.text or re.search(r"\w", reader.out.getvalue()), "it printed nothing"
        assert not re.search(r"\bnan\b", reader.out.getvalue())
    else:
        assert example.words[0] == "copycar", "this is no command of ours: give it a reason in NOT_RUN"
        status = reader.run(lambda text: main(shlex.split(text)[1:]))
        if re.findall(r"^FIX +(\w+)", reader.said, re.MULTILINE) == ["loop"]:
            return  # `car check` is right that a busy machine is too slow
        assert status in ((0, 130) if reader.ended_it else (0,)), f"its status is {status}"
        checks.check_said(example.words, reader)
    assert all(sign() for sign in reader.signs), "it was never seen to work"
    checks.check_files(before, example.outputs, may_alter="add_edit" in example.text)
