"""Each term of the training loss: its value in cases worked by hand, and its part in the recipe's gradient."""

from dataclasses import replace

import pytest
import torch
from media import scene
from torch.utils._pytree import tree_map
from training_data import make_data

from artflow_nodes.training import losses
from artflow_nodes.training.batch_transfer import transferred
from artflow_nodes.training.recipes import RECIPES, WEIGHTED_TERMS
from artflow_nodes.training.trainer import Run, Trainer
from artflow_nodes.training.vgg import Statistics
from artflow_nodes.transfer import Moments, Target

TERMS = ("style", *WEIGHTED_TERMS, "size", "dead", "skew")
SKY = torch.linspace(0.4, 0.45, 64).expand(1, 3, 64, 64)
WEAVE = torch.tensor([1.0, 1, -1, -1]).repeat(16)


def statistics(mean, covariance):
    """Two layers of two channels."""
    return Statistics([torch.tensor([mean])] * 2, [torch.tensor([covariance])] * 2)


def test_style_sees_means_and_deviations_and_covariance_sees_the_rest():
    painting = statistics([1.0, 1], [[1.0, 0], [0, 1]])
    assert losses.style(statistics([4.0, 4], [[1.0, 0], [0, 1]]), painting) == pytest.approx(2 * 3, abs=1e-3)
    assert losses.style(statistics([1.0, 1], [[9.0, 0], [0, 9]]), painting) == pytest.approx(2 * 2, abs=1e-3)
    correlated = statistics([1.0, 1], [[1.0, 0.65], [0.65, 1]])
    assert losses.style(correlated, painting) < 1e-3
    assert losses.covariance(correlated, painting) == pytest.approx(2 * 0.65 / 1.3, abs=1e-3)


def test_distance_counts_each_picture_alike():
    assert losses.distance(torch.tensor([[3.0, -3], [1, 1]]), torch.zeros(2, 2)) == pytest.approx(2)


def test_structure_is_lost_by_inverting_and_not_by_keeping():
    assert losses.structure(scene(), scene()) == pytest.approx(0, abs=1e-4)
    assert losses.structure(1 - scene(), scene()) > 1


def test_steady_wants_the_twin_to_have_moved():
    wide = scene(48, 48)
    result, twin = wide[..., :40, :40], wide[..., 3:43, 7:47]
    assert losses.steady(result, twin, torch.tensor([3, 7])) < 1e-4
    assert losses.steady(result, twin + 0.1, torch.tensor([3, 7])) == pytest.approx(0.1)
    assert losses.steady(result, twin, torch.tensor([7, 3])) > 0.02


def test_grid_is_a_weaves_amplitude_and_ignores_a_slope():
    assert losses.grid(SKY + 0.02 * WEAVE, SKY, 4) == pytest.approx(0.02, rel=1e-3)
    assert losses.grid(10 * SKY, SKY, 4) < 1e-4


def test_calm_allows_contrast_and_texture_but_no_halo_or_weave_in_a_sky():
    edge = (torch.arange(64) >= 32).float()[:, None]
    photo = SKY + 0.3 * edge
    texture = 0.3 * torch.rand(1, 3, 64, 64, generator=torch.manual_seed(0)) * edge
    halo = 0.2 * (1 - edge) * ((torch.arange(64)[:, None] - 32) / 8).exp()
    assert losses.calm(2 * photo + 0.2 * edge, photo) < 0.002
    assert losses.calm(photo + 2 * texture, photo + texture) < 1e-4
    assert losses.calm(photo + halo, photo + texture) > 0.003
    assert losses.calm(SKY + 0.02 * WEAVE, SKY) > 0.005


def test_out_of_range_is_what_a_file_would_clip():
    assert losses.out_of_range(torch.tensor([-0.1, 0, 0.9, 1.3])) == pytest.approx(0.1)


def test_size_is_least_for_a_centred_latent_of_the_usual_scale():
    usual = 2**0.5 * WEAVE.expand(1, 2, 4, 64)
    assert losses.size(usual) == pytest.approx(0, abs=1e-6)
    assert losses.size(usual * torch.e) == pytest.approx(4)
    assert losses.size(usual.abs()) == pytest.approx(2)


def test_dead_counts_only_units_that_are_seldom_above_zero():
    inputs = torch.randn(8, 2, 64, 64, generator=torch.manual_seed(0))
    assert losses.dead([inputs - 0.5, inputs + 9]) == 0
    assert losses.dead([inputs - 3, inputs]) == pytest.approx(2, rel=0.15)


def test_skew_is_zero_for_rotations_only():
    rotation = torch.tensor([[0.6, 0.8], [-0.8, 0.6]])
    assert losses.skew([rotation]) == pytest.approx(0, abs=1e-6)
    assert losses.skew([2 * rotation]) == pytest.approx(9)


@pytest.mark.parametrize("seed", range(3))
def test_the_batched_transfer_is_the_one_that_styling_uses(seed):
    torch.manual_seed(seed)
    contents, styles = (torch.einsum("ncd,ndhw->nchw", torch.randn(2, 6, 9), torch.randn(2, 9, 12, 12)) for _ in "cs")
    styles = styles / 2 + 1
    moved = transferred(contents, contents, styles, torch.tensor([False, True]))
    for index, diagonal in enumerate((False, True)):
        content, style = contents[index, None], styles[index, None]
        expected = Target(Moments.of(style), diagonal).map_from(Moments.of(content))(content)
        assert torch.allclose(moved[index], expected[0], atol=0.01)


def test_the_batched_transfer_takes_flat_and_grey_pictures():
    grey = torch.randn(1, 1, 8, 8).expand(1, 48, 8, 8) * 20
    contents = torch.cat([grey, torch.ones_like(grey)]).requires_grad_()
    transferred(contents, contents, contents.flip(0), torch.tensor([False, False])).square().sum().backward()
    assert contents.grad.isfinite().all()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("data"))


def make_trainer(data, name="default"):
    """With disturbed weights, as several terms are 0 for a fresh network."""
    recipe = replace(RECIPES[name], structure_weight=1)
    recipe = replace(recipe, architecture=replace(recipe.architecture, flows=(1, 2), hidden=(8, 8)), crop=32, batch=4)
    trainer = Trainer(
        Run(recipe, data[0], data[1], data[0].parent / "run", str(data[3])), torch.device("cpu"), 0, print
    )
    with torch.no_grad():
        for weight in trainer.learned:
            weight += 0.1 * torch.randn_like(weight)
    return trainer


@pytest.mark.parametrize(("recipe", "names"), [("default", TERMS), ("paper", ("content", "style"))])
def test_every_term_pulls_on_the_weights(data, recipe, names, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    trainer = make_trainer(data, recipe)
    batch = trainer.objective.draw(0)
    terms, pulls = trainer.objective(batch), []
    assert set(terms) == set(names)
    for name, term in terms.items():
        parts = torch.autograd.grad(term, trainer.learned, retain_graph=True, materialize_grads=True)
        pulls.append(torch.cat([part.flatten() for part in parts]))
        assert term > 1e-4 and pulls[-1].norm() > 1e-4, name
    assert torch.allclose(trainer._differentiate(batch)[1], sum(pulls), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("target", "names"),
    [("painting_statistics", {"style", "covariance"}), ("photo_features", {"content"}), ("twins", {"steady"})],
)
def test_each_target_reaches_its_own_terms(data, target, names):
    objective = make_trainer(data).objective
    batch = objective.draw(0)
    with torch.no_grad():
        before = objective(batch)
        after = objective(batch._replace(**{target: tree_map(lambda x: x / 2, getattr(batch, target))}))
    assert {name for name in before if before[name] != after[name]} == names


def test_a_step_asks_the_device_for_no_value(data):
    """A CUDA graph cannot record such a question. The meta device has no values to give."""
    trainer = make_trainer(data)
    batch = tree_map(lambda x: x.to("meta"), trainer.objective.draw(0))
    trainer.objective.to("meta")
    trainer.learned = list(trainer.network.parameters())
    with pytest.MonkeyPatch.context() as patch:
        # As on CUDA, the inverse stays where it is. Meta has no autocast.
        patch.setattr(torch.Tensor, "is_cuda", True)
        patch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
        assert trainer._differentiate(batch)[1].is_meta
