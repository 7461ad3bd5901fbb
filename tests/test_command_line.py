"""Commands as real processes, on the terminals and machines that people have."""

import errno
import json
import os
import signal
import subprocess
import sys
import textwrap

import made_up
import psutil
import pytest
from stand_ins import PATIENCE_S, wait_until
from tiny_model import write_tiny_model

from copycar.cli import COMMANDS, main, terminal

COPYCAR = [sys.executable, "-m", "copycar"]
posix = pytest.mark.skipif(os.name != "posix", reason="it signals a group of processes")


@pytest.fixture
def laps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return made_up.udacity_folder(tmp_path / "mes tours d'été 日本", map(made_up.log_line, range(12))).name


def run_python(source, **more):
    with open("script.py", "w", encoding="utf-8") as script:
        script.write(textwrap.dedent(source))
    return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=300, **more)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_console_that_cannot_show_a_name_or_a_box_still_gets_the_answer(laps, encoding):
    old = {"env": {**os.environ, "PYTHONIOENCODING": encoding}, "capture_output": True, "encoding": encoding}
    for words, status, said in (
        (["convert", laps, "-o", f"{laps}.drive"], 0, "Wrote 12 frames to mes tours"),
        (["inspect", "--help"], 0, "--report"),
        (["inspect", f"{laps}!"], 1, "copycar inspect: "),
    ):
        done = subprocess.run([*COPYCAR, *words], **old)
        assert done.returncode == status and said in done.stdout + done.stderr and "Traceback" not in done.stderr


@posix
@pytest.mark.parametrize("words", [["--help"], ["train", "--help"], ["inspect", "--json"], ["inspect"]])
def test_a_closed_pipe_is_no_fault_and_loses_no_file(laps, words):
    reading, writing = os.pipe()
    os.close(reading)
    more = [laps, "--report", "laps.html"] * (words[0] == "inspect")
    done = subprocess.run([*COPYCAR, *words, *more], stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.returncode in (0, 1) and "pipe" not in done.stderr.lower()
    assert os.path.exists("laps.html") == bool(more)


def test_progress_shows_without_a_terminal_while_the_work_goes_on(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "LOG_EVERY_S", 0.01)
    with terminal.progress() as report:
        report("training", 0.25)
        wait_until(lambda: "Training: 25%" in capsys.readouterr().err)
    assert not capsys.readouterr().out


def test_the_next_step_can_be_pasted_and_keeps_a_cars_token_out(capsys):
    terminal.suggest("drive", "my model.onnx", "http://127.0.0.1:1/?token=secret")
    assert capsys.readouterr().err.replace('"', "'") == "Next: copycar drive 'my model.onnx' LINK\n"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("trian", "Did you mean train?"),
        ("evaluate model.onnx lake", "Did you mean sim:lake?"),
        ("evaluate model.onnx weather", "Did you mean weathers?"),
        ("evaluate LAPS model.onnx", "comes first"),
        ("train LAPS -o model.h5", "ends in .onnx"),
        ("train LAPS -o LAPS", "left alone"),
        ("inspect LAPS --report model.onnx", "left alone"),
        ("explain model.onnx LAPS --picture FRAME", "left alone"),
    ],
)
def test_a_newcomers_mistake_names_its_remedy(laps, capsys, words, said):
    write_tiny_model("model.onnx")
    names = {"LAPS": laps, "FRAME": f"{laps}/IMG/{made_up.image_name(0)}"}
    assert main([names.get(word, word) for word in words.split()]) != 0
    assert said in capsys.readouterr().err


def test_a_full_disk_is_told_in_words(laps, monkeypatch, capsys):
    def fill(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "scratch")

    monkeypatch.setattr("copycar.doctor.inspect", fill)
    assert main(["inspect", laps]) == 1
    assert "Free some space" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(command, capsys):
    try:
        status = main(["help", command])
    except SystemExit as end:
        status = end.code
    assert not status and f"usage: copycar {command}" in capsys.readouterr().out


LIBRARIES = {
    "swallows it as it loads": "try:\n    signal.raise_signal(signal.SIGINT)\nexcept BaseException:\n    pass",
    "meets it in a finaliser": """
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def work():
    Doomed()
""",
    "wraps it": """
def work():
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException as error:
        raise RuntimeError from error
""",
}


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
def test_ctrl_c_unwinds_whatever_a_library_does_with_it(tmp_path, monkeypatch, library):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "library.py").write_text(f"import signal\n{library}")
    done = run_python("""
        import signal, sys
        from copycar.cli import main, video

        def command(argv):
            try:
                import library
                library.work()
                print("went on")
            finally:
                print("unwound")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        video.main, sys.argv[1:] = command, ["video"]
        sys.exit(main())
    """)
    assert (done.returncode, done.stdout, done.stderr) == (130, "unwound\n", "")


@posix
@pytest.mark.parametrize(
    ("words", "worked_s"),
    [
        ("train LAPS -o new.onnx", None),
        ("evaluate model.onnx unseen --workers 2 --report new.html", 0.0),
        ("evaluate model.onnx unseen --workers 2 --report new.html", 1.0),
    ],
    ids=["as torch loads", "as workers start", "as workers drive"],
)
def test_ctrl_c_leaves_no_traceback_worker_or_file(laps, tmp_path, words, worked_s):
    write_tiny_model("model.onnx")
    before = set(tmp_path.iterdir())
    process = psutil.Popen(
        [*COPYCAR, *(laps if word == "LAPS" else word for word in words.split())],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )
    try:
        said = process.stderr.readline()
        if worked_s is not None:
            wait_until(lambda: [child for child in process.children() if _has_worked(child, worked_s)])
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        said += process.communicate(timeout=PATIENCE_S)[1]  # which ends only once every worker has
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 130
    assert all(line.startswith(("Loading", "Driving")) for line in said.splitlines()), said
    assert set(tmp_path.iterdir()) == before


def _has_worked(process, seconds):
    return "popen_loky" in " ".join(process.cmdline()) and sum(process.cpu_times()[:2]) >= seconds


def test_a_script_with_no_main_guard_runs_once_under_spawn(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model("model.onnx")
    done = run_python("""
        import json, multiprocessing, copycar

        multiprocessing.set_start_method("spawn")
        scores = copycar.score("model.onnx", "sim:lake", "sim:lake,reverse", seconds=1, workers=2)
        print(json.dumps([run.metres for run in scores.each]))
    """)
    first, second = json.loads(done.stdout)
    assert first > 0 and second > 0 and not done.stderr


def test_a_kernel_compiles_where_no_cache_can_be_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__" / "home"))
    source = "from copycar.sim.compiled import cached\nprint(cached(lambda x: x + 1)(1))"
    done = run_python(source, env={**os.environ, **nowhere})
    assert (done.stdout, done.stderr) == ("2\n", "")


ENDED_FROM_A_THREAD = """
import signal, threading
from copycar.cli import interrupts
interrupts.listen()
threading.Timer(0.2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
try:
    threading.Event().wait()
except KeyboardInterrupt:
    print("unwound")
"""


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="only POSIX hands signals to other threads")
def test_a_signal_that_lands_on_another_thread_still_ends_a_waiting_command():
    done = subprocess.run([sys.executable, "-c", ENDED_FROM_A_THREAD], capture_output=True, text=True, timeout=60)
    assert done.stdout == "unwound\n"
