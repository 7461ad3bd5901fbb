from functools import partial

from tiny_model import write_tiny_model

from copycar import demo, read, score
from copycar.cli import demo as command
from copycar.cli import main


def test_the_demo_records_trains_and_reports_without_touching_an_earlier_one(tmp_path, monkeypatch, capsys):
    """Cut short, with a ready-made model for the training: benchmarks/evaluate.py runs the real thing."""
    learnt_from, opened = [], []

    def train(data, output, progress):
        learnt_from.extend(map(read, data))
        write_tiny_model(output)

    monkeypatch.setattr(demo, "LAPS", 0.02)
    monkeypatch.setattr(demo, "train", train)
    monkeypatch.setattr(demo, "score", partial(score, seconds=1, workers=1))
    monkeypatch.setattr(command, "has_display", lambda: True)
    monkeypatch.setattr(command.webbrowser, "open", opened.append)
    monkeypatch.chdir(tmp_path)
    earlier = tmp_path / "copycar-demo" / "lake.drive"
    earlier.parent.mkdir()
    earlier.write_text("mine")

    assert main(["demo"]) == 0
    [recording] = learnt_from
    assert recording.labelled.all()
    assert recording.frame(0, camera=1) is not None
    report = tmp_path / "copycar-demo-2" / "report.html"
    assert opened == [report.as_uri()]
    assert report.read_text("utf-8").count("<video") == 2
    assert "never saw" in capsys.readouterr().out
    assert earlier.read_text() == "mine"
