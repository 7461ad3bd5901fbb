"""Training, from tiny drawn roads that must be learnt to a threshold."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from drawn_roads import SPEC, drawn_recording, road

from copycar import Command, CopycarError, Model
from copycar.cli import main
from copycar.learn import examples, export
from copycar.learn import train as training
from copycar.learn.examples import Stated
from copycar.learn.policy import Policy
from copycar.learn.recipes import RECIPES
from copycar.learn.train import train
from copycar.recordings import Edit, add_edit, read
from copycar.recordings.convert import convert

STEPS = 45


@pytest.fixture(scope="module")
def laps(tmp_path_factory):
    return drawn_recording(tmp_path_factory.mktemp("laps") / "laps.drive")


@pytest.fixture(scope="module")
def trained(laps):
    return train(laps, laps.with_suffix(".onnx"), steps=STEPS, start_from="scratch")


def test_it_learns_to_follow_bends_and_to_come_back_to_its_line(trained):
    model = Model(trained.path)
    assert trained.error < 0.3 * trained.constant_error
    assert model(road(bend=0.3)) > 0.15 > -0.15 > model(road(bend=-0.3))
    # No frame was ever off the line: only the warps taught this.
    assert model(road(offset=-1.0)) > model(road(offset=1.0)) + 0.1


def test_any_onnx_runtime_runs_the_file(trained):
    session = onnxruntime.InferenceSession(trained.path)
    [image] = session.get_inputs()
    assert (image.name, image.type, image.shape) == ("image", "tensor(uint8)", ["N", 80, 160, 3])
    frames = np.random.default_rng(0).integers(0, 256, (5, 80, 160, 3), np.uint8)
    [steer] = session.run(["steer"], {"image": frames})
    assert steer.shape == (5,) and steer.dtype == np.float32 and (np.abs(steer) <= 1).all()


def test_another_size_is_resized_and_another_shape_refused(trained):
    model, frame = Model(trained.path), road(bend=0.2)
    assert model(frame.repeat(2, 0).repeat(2, 1)) == pytest.approx(model(frame), abs=1e-5)
    with pytest.raises(CopycarError, match=r"160x80.*160x120"):
        model(np.zeros((120, 160, 3), np.uint8))


def test_the_same_seed_gives_the_same_file(laps, tmp_path):
    files = [train(laps, tmp_path / f"{n}.onnx", steps=4, seed=n // 2, must_learn=False).path for n in range(3)]
    assert files[0].read_bytes() == files[1].read_bytes() != files[2].read_bytes()


def test_going_on_from_a_model_keeps_what_it_knew(trained, laps, tmp_path):
    assert train(laps, tmp_path / "on.onnx", start_from=trained.path, steps=2).error < 2 * trained.error


@pytest.mark.parametrize("key", ["copycar.policy", "copycar.weights"])
def test_going_on_from_a_damaged_model_is_refused_by_name(trained, laps, tmp_path, key):
    model = onnx.load(trained.path)
    entry = next(entry for entry in model.metadata_props if entry.key == key)
    entry.value = entry.value[:24]
    onnx.save(model, tmp_path / "damaged.onnx")
    with pytest.raises(CopycarError, match=r"damaged\.onnx is damaged"):
        train(laps, tmp_path / "m.onnx", start_from=tmp_path / "damaged.onnx")


def test_labels_that_have_nothing_to_do_with_the_pictures_fail_and_write_nothing(laps, tmp_path):
    recording = read(laps)
    shuffled = replace(recording, steer=np.random.default_rng(0).permutation(recording.steer))
    with pytest.raises(CopycarError, match="learnt nothing"):
        train(shuffled, tmp_path / "m.onnx", steps=STEPS)
    with pytest.raises(CopycarError, match="nothing to learn"):
        train(replace(recording, steer=recording.steer * 0), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_keeps_the_best_so_far(laps, tmp_path):
    def interrupt(what, share):
        if what == "training" and share >= 0.3:
            raise KeyboardInterrupt

    result = train(laps, tmp_path / "m.onnx", steps=200, progress=interrupt)
    assert result.interrupted and Model(result.path)(road(bend=0.3)) > 0.1


def test_no_output_overwrites_a_recording(laps):
    before = laps.read_bytes()
    with pytest.raises(CopycarError, match="left alone"):
        train(laps, laps)
    assert laps.read_bytes() == before


def test_standing_and_excluded_frames_are_left_out(tmp_path):
    path = drawn_recording(tmp_path / "stops.drive", frames=200, standing=range(50, 100))
    add_edit(path, Edit("exclude", 150, 169))
    assert train(path, tmp_path / "m.onnx", steps=1, must_learn=False).frames == pytest.approx(130, abs=12)


def test_past_the_memory_limit_an_even_share_is_kept(laps, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "MEMORY_BYTES", 100 * 48 * 80 * 3)
    assert 90 <= train(laps, tmp_path / "m.onnx", steps=1, must_learn=False).frames <= 100


def test_one_lane_is_not_mirrored(laps, tmp_path):
    lane = drawn_recording(tmp_path / "lane.drive", offset=1.8)
    result = train([laps, lane], tmp_path / "m.onnx", steps=1, must_learn=False)
    assert [source.view.mirror for source in result.sources] == [True, False]


def test_a_tub_mixes_with_our_own_and_its_camera_is_worked_out(laps, tmp_path):
    convert(laps, tmp_path / "tub", "tub")
    (tmp_path / "tub" / "copycar.json").unlink()  # other people's tubs do not describe their camera
    ours, tub = train([laps, tmp_path / "tub"], tmp_path / "m.onnx", steps=1, must_learn=False).sources
    assert tub.recording.spec.camera.focal_px is None
    assert tub.view.geometry.horizon_row == pytest.approx(SPEC.camera.horizon_row, abs=6)
    assert tub.view.correction == pytest.approx(ours.view.correction, rel=0.6)


def test_the_user_can_state_the_crop_and_the_correction(laps, tmp_path):
    result = train(laps, tmp_path / "m.onnx", steps=1, must_learn=False, stated=Stated((30, 70), 0.4))
    assert Model(result.path).info.crop_rows == (30, 70) and result.sources[0].view.correction == pytest.approx(0.4)
    with pytest.raises(CopycarError, match="80 rows"):
        train(laps, tmp_path / "m.onnx", stated=Stated((30, 90)))


def test_commands_choose_the_branch_even_when_painted_late(tmp_path):
    path = drawn_recording(tmp_path / "forks.drive", frames=900, forks=True)
    model = Model(train(path, tmp_path / "m.onnx", steps=120, start_from="scratch").path)
    fork = road(fork=True)
    assert model(fork, Command.LEFT) < -0.15 and model(fork, Command.RIGHT) > 0.15
    assert all(abs(model(road(), command)) < 0.1 for command in Command)


def test_discrete_actions_still_give_steer(laps, tmp_path):
    result = train(laps, tmp_path / "m.onnx", steps=STEPS, discrete=True)
    left, straight, right = (Model(result.path)(road(bend=bend)) for bend in (-0.35, 0, 0.35))
    assert straight == 0 and left == -right < 0
    assert np.trace(result.confusion) > 0.7 * np.sum(result.confusion)


def test_a_rare_command_gets_its_part_of_each_batch(laps):
    recording, plan = read(laps), RECIPES["default"]
    command = np.zeros(len(recording), np.int8)
    command[20:50], command[320] = Command.LEFT, Command.STRAIGHT
    found, _ = examples.prepare([replace(recording, command=command)], plan, (40, 80), Stated(), lambda *_: None)
    shares = np.bincount(found.command, training._draw_weights(found, plan, Policy("quick", commands=True)))
    assert shares / shares.sum() == pytest.approx([0.6, 0.2, 0, 0.2], abs=0.02)


def test_pilotnet_is_the_published_size():
    assert sum(weights.numel() for weights in Policy("pilotnet").parameters()) == 252_219


@pytest.mark.parametrize(("recipe", "net", "crop"), [("course", "lenet", (35, 68)), ("dave2", None, (12, 68))])
def test_published_recipes_use_their_own_crop_and_start_from_scratch(laps, tmp_path, recipe, net, crop):
    info = Model(train(laps, tmp_path / "m.onnx", recipe=recipe, net=net, steps=2, must_learn=False).path).info
    assert (info.net, info.crop_rows, info.made["from"]) == (net or "pilotnet", crop, "scratch")


OWN_NET = """
from torch import nn
class Mine(nn.Module):
    size = (20, 40)
    def __init__(self):
        super().__init__()
        self.conv, self.dense, self.out = nn.Conv2d(3, 8, 4, 4), nn.Linear(400, 32), nn.Linear(32, 1)
    def forward(self, x):
        return self.out(self.dense(self.conv(x).relu().view(x.size(0), -1)).relu())
"""


def test_a_students_own_net_learns_and_a_model_file_never_runs_code(laps, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_NET)
    result = train(laps, tmp_path / "m.onnx", net=f"{tmp_path / 'mine.py'}:Mine", steps=250)
    assert result.error < 0.7 * result.constant_error
    with pytest.raises(CopycarError, match="Name it again"):
        train(laps, tmp_path / "n.onnx", start_from=result.path)
    with pytest.raises(CopycarError, match="Yours"):
        train(laps, tmp_path / "n.onnx", net=f"{tmp_path / 'mine.py'}:Yours")


def test_mobilenet_never_starts_from_random_weights(laps, tmp_path):
    with pytest.raises(CopycarError, match="--weights"):
        train(laps, tmp_path / "m.onnx", recipe="pi-mobile", weights=tmp_path / "missing.safetensors")


def test_pi_mobile_has_imagenet_weights_and_a_test_part(laps, tmp_path):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        imagenet = load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))
    except OSError:
        pytest.skip("the Hugging Face hub cannot be reached")
    result = train(laps, tmp_path / "m.onnx", recipe="pi-mobile", steps=2, must_learn=False)
    policy = Policy(**export.policy_settings(Model(result.path)))
    export.load_weights(policy, Model(result.path))
    assert torch.equal(policy.net.blocks[3][1].conv_dw.weight, imagenet["blocks.3.1.conv_dw.weight"])
    assert result.test_error is not None and np.shape(result.confusion) == (3, 3)


def test_export_fails_when_the_runtimes_disagree(trained, tmp_path):
    class Fickle(Policy):
        def forward(self, image):
            return super().forward(image) + 0.1 * torch.jit.is_tracing()

    with pytest.raises(CopycarError, match="disagree"):
        export.export(Fickle("quick"), Model(trained.path).info, tmp_path / "m.onnx", road()[None])
    assert not list(tmp_path.iterdir())


def test_the_command_reports_the_error_beside_a_constants(laps, tmp_path, capsys):
    assert main(["train", str(laps), "-o", str(tmp_path / "m.onnx"), "--steps", "20"]) == 0
    assert "A constant's" in capsys.readouterr().out
    assert main(["train", str(laps), "-o", str(tmp_path / "m.onnx"), "--net", "resnet"]) == 1
    assert "pilotnet" in capsys.readouterr().err


UNDER_TORCHRUN = """
import json, os, sys, torch
from copycar.learn import train as training, pretrain
fit = training.fit
def fit_and_tell(policy, *rest):
    fitted = fit(policy, *rest)
    with open(f"rank{os.environ['RANK']}.json", "a") as file:
        print(json.dumps([policy.heads.weight.sum().item(), fitted.samples]), file=file)
    return fitted
training.fit = pretrain.fit = fit_and_tell
training.train(sys.argv[1], "m.onnx", steps=30)
pretrain.pretrain("base.safetensors", world_count=2, samples=512)
"""


def test_two_processes_under_torchrun_learn_one_model(laps, tmp_path):
    (tmp_path / "job.py").write_text(UNDER_TORCHRUN)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    subprocess.run([*torchrun, *rendezvous, "job.py", str(laps)], cwd=tmp_path, check=True, timeout=400)
    first, second = ([*map(json.loads, (tmp_path / f"rank{n}.json").read_text().splitlines())] for n in range(2))
    assert first == second and [samples for _, samples in first] == [30 * 256, 512]
    assert Model(tmp_path / "m.onnx")(road(bend=0.3)) > 0.1 and (tmp_path / "base.safetensors").exists()
