import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from media import ROOT, as_bytes, difference, scene
from safetensors.torch import save_file
from training_data import make_data, resnet_weights, vgg_weights

from artflow_nodes import load_pfn, read_picture, write_picture
from artflow_nodes.flow.checkpoint import load_checkpoint
from artflow_nodes.training.data import PictureSet
from artflow_nodes.training.evaluation import ssim
from artflow_nodes.training.judge import Judge
from artflow_nodes.training.objectives import PaperTransfer
from artflow_nodes.training.optimisers import learning_rate
from artflow_nodes.training.recipes import RECIPES
from artflow_nodes.training.trainer import Trainer
from artflow_nodes.training.vgg import LossNetwork

SMALL = ["--flows", "2,2", "--hidden", "8,8", "--crop", 32, "--batch", 2, "--device", "cpu"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("data"))


def log(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def weights(folder):
    return torch.cat([each.flatten() for each in load_checkpoint(folder / "model.safetensors").network.parameters()])


@pytest.mark.parametrize("options", [["--method", "both"], ["--method", "decorator"], ["--recipe", "paper"]])
def test_a_resumed_run_is_exactly_an_unbroken_one(artflow, data, tmp_path, monkeypatch, options):
    command = ["train", *data, *SMALL, *options, "--steps", 6, "--save-every", 2, "-o"]
    assert "broken.jpg" in artflow(*command, tmp_path / "whole")
    learn = Trainer._learn

    def killed(self, *arguments):
        if self.step == 3:
            raise KeyboardInterrupt
        return learn(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="interrupted"):
        patch.setattr(Trainer, "_learn", killed)
        artflow(*command, tmp_path / "broken")
    assert not torch.equal(weights(tmp_path / "broken"), weights(tmp_path / "whole"))
    assert "resuming from step 2" in artflow(*command, tmp_path / "broken")
    assert torch.equal(weights(tmp_path / "broken"), weights(tmp_path / "whole"))
    assert len(list((tmp_path / "whole/samples").iterdir())) == 3
    with pytest.raises(AssertionError, match="other settings"):
        artflow(*command, tmp_path / "whole", "--seed", 1)


def test_training_lowers_the_loss_on_the_same_batches(artflow, data, tmp_path):
    def last_loss(rate):
        artflow(
            "train", *data, *SMALL, "--steps", 80, "--save-every", 40, "--rate", rate, "-o", tmp_path, "--overwrite"
        )
        return sum(value for name, value in log(tmp_path)[-1].items() if name not in ("step", "seconds"))

    assert last_loss(0.004) < 0.98 * last_loss(1e-9)


def test_fine_tuning_starts_from_a_shipped_model_and_keeps_to_its_time(artflow, data, tmp_path):
    one_style = [data[0], data[1] / "0.png", *data[2:]]
    artflow("train", *one_style, "--init", "fast", "--crop", 32, "--minutes", 0.002, "-o", tmp_path)
    before, after = (
        load_pfn(model, "cpu").project(scene()).values for model in ("fast", tmp_path / "model.safetensors")
    )
    assert 0 < (before - after).norm() < 0.1 * before.norm()


def test_two_processes_train_one_model(artflow, data, tmp_path):
    command = ["train", *data, *SMALL, "--steps", 3, "-o"]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    subprocess.run([*launcher, "-m", "artflow_nodes", *map(str, command), tmp_path / "two"], cwd=ROOT, check=True)
    artflow(*command, tmp_path / "one")
    assert log(tmp_path / "two")[-1]["step"] == 3
    # The second process's batches must have had their effect.
    assert 0 < (weights(tmp_path / "two") - weights(tmp_path / "one")).abs().max() < 0.01


def test_the_papers_recipe_is_the_released_one():
    recipe = RECIPES["paper"]
    assert (recipe.steps, recipe.batch, recipe.crop, recipe.content_weight) == (160_000, 4, 256, 0.1)
    assert (recipe.architecture.flows, recipe.architecture.hidden) == ((8, 8), (512, 512))
    assert [learning_rate(recipe, step, 0.5) for step in (0, 20_000)] == [1e-4, 5e-5]


def test_the_papers_transfer_does_not_bound_its_gain():
    unchanged = torch.nn.Identity()
    unchanged.reverse = unchanged.forward
    objective = SimpleNamespace(network=unchanged, decorated=lambda moved, *_, **__: moved)
    faint, painting = 0.1 * scene(), scene(seed=1)
    result = PaperTransfer.styled(objective, faint, painting, [True])
    assert torch.allclose(result.std((2, 3)), painting.std((2, 3)), rtol=0.03)


def test_torchvisions_weights_are_rescaled_and_the_authors_are_not(data, tmp_path):
    torch.save(vgg_weights("features."), tmp_path / "torchvision.pth")
    vgg = LossNetwork.load(str(tmp_path / "torchvision.pth"))
    vgg.calibrate(PictureSet(data[0], print))
    assert vgg(scene(192, 192)).statistics.means[1].median() == pytest.approx(1, abs=0.3)
    shifted = {f"{int(name.split('.')[0]) + 2}.{name.split('.')[1]}": value for name, value in vgg_weights().items()}
    torch.save(
        {"0.weight": torch.eye(3)[..., None, None], "0.bias": torch.full([3], -0.45), **shifted}, tmp_path / "a.pth"
    )
    authors, plain = (LossNetwork.load(str(path))(scene()) for path in (tmp_path / "a.pth", data[3]))
    assert torch.allclose(authors.statistics.means[0], plain.statistics.means[0], atol=1e-5)


def test_evaluate(artflow, data, tmp_path):
    save_file(resnet_weights(), judge := tmp_path / "judge.safetensors")
    options = ["--model", "fast", "--judge", judge, "--size", 64, "--rounds", 3, "--pairs", 2]
    artflow("evaluate", *data, *options, "-o", tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert set(scores["mean"]) == {
        "hand",
        "likeness",
        "ssim",
        "content",
        "style",
        "gram",
        "leak_ssim",
        "ms",
        "reverse_db",
    }
    assert 0.2 < scores["mean"]["ssim"] < scores["mean"]["leak_ssim"] <= 1
    assert f"{scores['mean']['style']:.3f}" in artflow.out
    assert read_picture(tmp_path / "sheet.jpg").shape[2:] == (2 * 384, 6 * 384)


def test_evaluate_offline_leaves_out_the_judge_but_refuses_a_wrong_one(artflow, data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    command = ["evaluate", *data[:1] * 2, *data[2:], "--model", "fast", "--size", 32, "--rounds", 2, "--pairs", 1]
    assert "hand and likeness are left out" in artflow(*command, "-o", tmp_path / "offline")
    assert "ssim" in artflow.out and "hand" not in artflow.out
    with pytest.raises(AssertionError, match="is not a ResNet-50"):
        artflow(*command, "--judge", data[3], "-o", tmp_path / "wrong")


def test_the_judge_runs_from_the_photo_to_the_painting_and_ignores_tone():
    judge, photo, painting = Judge(resnet_weights()), scene(96, 96), torch.rand(1, 3, 96, 96)
    assert judge(photo, photo, painting) == pytest.approx({"hand": 1, "likeness": 1}, abs=1e-4)
    assert judge(0.8 * photo.flip(1) + 0.1, photo, painting) == pytest.approx({"hand": 1, "likeness": 1}, abs=0.02)
    assert judge(painting, photo, painting) == pytest.approx({"hand": 0, "likeness": 0.2}, abs=0.3)
    assert judge(painting, photo, painting)["hand"] == 0
    assert judge(photo[..., :32, :32], photo[..., :32, :32], photo[..., :32, :32])["hand"] == 0


def test_describing_pictures_leaves_the_vgg_as_it_is():
    vgg = LossNetwork(vgg_weights("features."))
    before = [each.clone() for each in vgg.parameters()]
    vgg(scene())
    assert all(map(torch.equal, before, vgg.parameters()))


def test_a_few_bad_steps_are_skipped_and_a_run_of_them_stops_training(artflow, data, tmp_path, monkeypatch):
    differentiate = Trainer._differentiate

    def spoilt(self, batch):
        terms, gradient = differentiate(self, batch)
        return terms, gradient * torch.nan if self.step in bad else gradient

    monkeypatch.setattr(Trainer, "_differentiate", spoilt)
    command, bad = ["train", *data, *SMALL, "--steps", 3, "-o"], [1]
    artflow(*command, tmp_path / "one")
    assert weights(tmp_path / "one").isfinite().all()
    bad = range(3)
    with pytest.raises(AssertionError, match="diverged"):
        artflow(*command, tmp_path / "all")
    assert not (tmp_path / "all/model.safetensors").exists()


def test_ssim_of_known_cases():
    assert ssim(scene(), scene()) == pytest.approx(1)
    assert ssim(torch.full((1, 3, 9, 9), 0.25), torch.full((1, 3, 9, 9), 0.5)) == pytest.approx(0.8, abs=1e-3)


def test_glow_learns_samples_and_interpolates(artflow, data, tmp_path):
    options = ["--recipe", "glow", "--flows", "2,2", "--hidden", "8,8", "--crop", 8, "--steps", 80, "--save-every", 20]
    artflow("train", data[0], *options, "-o", tmp_path)
    assert log(tmp_path)[-1]["bits"] < log(tmp_path)[0]["bits"] - 0.1
    model = tmp_path / "model.safetensors"
    for name, temperature in (("cold", 0), ("hot", 1)):
        artflow("sample", model, "--count", 2, "--temperature", temperature, "-o", tmp_path / f"{name}.png")
        assert torch.equal(*read_picture(tmp_path / f"{name}.png").chunk(2, 3)) == (temperature == 0)
    ends = [tmp_path / "0.png", tmp_path / "1.png"]
    for seed, path in enumerate(ends):
        write_picture(path, scene(8, 8, seed))
    artflow("sample", model, "--count", 4, "--between", *ends, "-o", tmp_path / "line.png")
    assert difference(read_picture(tmp_path / "line.png")[..., 8:, 8:], as_bytes(scene(8, 8, 1))) == 0
    artflow("stylize", ends[0], ends[1], "--model", model, fails="is a Glow model")
