import pytest
import torch

from artflow_nodes.pictures import local_slope
from artflow_nodes.transfer.affine import Target
from artflow_nodes.transfer.decorator import swap_patches
from artflow_nodes.transfer.moments import Moments
from artflow_nodes.transfer.spectral import floored_power


def correlated(seed, count=2, size=(20, 30)):
    torch.manual_seed(seed)
    mixing = torch.eye(12) + 0.15 * torch.randn(count, 12, 12)
    return (mixing @ torch.randn(count, 12, size[0] * size[1]) + 5 * torch.randn(count, 12, 1)).unflatten(2, size)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("method", ["adain", "wct"])
def test_transfers_are_unbiased(method, seed):
    content, style = correlated(seed), Moments.of(2 * correlated(seed + 100))
    target = Target(style, diagonal=method == "adain")
    forward = target.map_from(Moments.of(content))
    result = Moments.of(forward(content))
    part = (lambda c: c) if method == "wct" else (lambda c: c.diagonal(dim1=1, dim2=2))
    assert torch.allclose(result.mean, style.mean, atol=1e-3)
    assert torch.allclose(part(result.covariance), part(style.covariance), atol=1e-3)
    assert torch.allclose(target.map_from(result)(forward(content)), forward(content), atol=1e-3)
    assert torch.allclose(forward.inverse()(forward(content)), content, atol=1e-3)


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_faint_picture_is_not_amplified(diagonal):
    style = correlated(1, 1)
    faint = 0.02 * correlated(0, 1)
    moved = Target(Moments.of(style), diagonal).map_from(Moments.of(faint))(faint)
    assert moved.std((2, 3)).mean() < 1.2 * faint.std((2, 3)).mean()


def test_the_local_slope_is_that_of_a_straight_line():
    guide = torch.rand(1, 1, 20, 30, generator=torch.manual_seed(0))
    assert torch.allclose(local_slope(guide, 0.2 - 0.7 * guide, 0), torch.tensor(-0.7), atol=1e-4)
    assert local_slope(guide, guide, least_variance=100).abs().max() < 0.01


def test_moments_match_torchs_over_many_chunks_far_from_zero():
    values = correlated(0, 1, (300, 250)) + 1000
    assert torch.allclose(Moments.of(values).covariance[0], values[0].flatten(1).double().cov(), atol=1e-4)


def test_weights_select_positions():
    values, weights = correlated(0), torch.zeros(1, 1, 20, 30)
    weights[..., :11] = 1
    for a, b in zip(Moments.of(values, weights).tensors(), Moments.of(values[..., :11]).tensors(), strict=True):
        assert torch.allclose(a, b, atol=1e-4)


@pytest.mark.parametrize("matrix", [torch.eye(4), correlated(0, 1)[0, :4].flatten(1).cov()])
def test_matrix_powers_have_true_gradients_even_at_equal_eigenvalues(matrix):
    matrix = matrix.double()[None].requires_grad_()
    assert torch.autograd.gradcheck(lambda m: floored_power((m + m.mT) / 2, -0.5, 1e-5), matrix)


def test_the_decorator_finds_each_patch_in_the_style(monkeypatch):
    monkeypatch.setattr("artflow_nodes.transfer.decorator._MOST_SCORES", 4000)
    torch.manual_seed(0)
    swatches = torch.randn(3, 12, 10, 10)
    result = swap_patches(2 * swatches[1:2] + 0.2 * torch.randn(1, 12, 10, 10), swatches)
    assert torch.allclose(result[..., 2:-2, 2:-2], swatches[1:2, :, 2:-2, 2:-2], atol=1e-5)
