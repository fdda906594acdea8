from itertools import pairwise

import pytest
import torch
from media import PHOTO, as_bytes, difference, scene

from artflow_nodes import ArtFlowError, Blend, Direction, Style, Stylizer, load_pfn, read_picture
from artflow_nodes.controls import METHODS
from artflow_nodes.pictures import Enlargement, luma, resize
from artflow_nodes.training.evaluation import ssim


def left_half(height=64, width=96):
    return (torch.arange(width) < width // 2).float().expand(height, width)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (5, 1), (37, 61)])
def test_any_size_comes_out_the_same_and_in_range(pfn, painting, method, size):
    for style in (painting, scene(*size, seed=1), torch.zeros(1, 3, 9, 9)):
        result = Stylizer(pfn, style, method)(scene(*size))
        assert result.shape == (1, 3, *size)
        assert 0 <= result.min() <= result.max() <= 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(80, 120), (700, 1100)])
def test_a_picture_styled_with_itself_is_unchanged(method, size):
    picture = resize(read_picture(PHOTO), size)
    assert difference(Stylizer(load_pfn("fast"), picture, method)(picture), picture) < 0.1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_flat_pictures_do_not_become_noise(pfn, painting, method, level):
    noise = torch.randint(-1, 2, (1, 3, 64, 64), generator=torch.manual_seed(0)) / 255
    stylizer = Stylizer(pfn, painting, method)
    for amount in (0, 1, 3):
        flat = (level + amount * noise).clamp(0, 1)
        assert (stylizer(flat) - flat).abs().max() < 1 / 255
    assert difference(stylizer(flat * 0.9 + 0.1 * left_half(64, 64)), flat) > 10


def test_the_result_takes_the_palette_and_a_second_pass_changes_little(stylizer, painting):
    once = stylizer(read_picture(PHOTO)[..., ::3, ::3])
    assert (once.float().mean((2, 3)) - painting.float().mean((2, 3))).abs().max() < 8
    assert difference(stylizer(once), once) < 2


def test_strength_runs_from_exactly_the_input(pfn, painting):
    picture = scene()
    changes = [difference(Stylizer(pfn, painting, strength=s)(picture), picture) for s in (0, 0.3, 0.6, 1)]
    assert changes[0] == 0 < changes[1] < changes[2] < changes[3]


def test_a_batch_is_styled_picture_by_picture(pfn):
    pictures, styles = scene(count=3), scene(40, 40, seed=1, count=2) ** 2
    before = pictures.clone()
    together = Stylizer(pfn, styles)(pictures)
    for index, style in enumerate((0, 1, 1)):
        assert torch.allclose(together[index], Stylizer(pfn, styles[style, None])(pictures[index, None]), atol=1e-3)
    assert torch.equal(pictures, before)
    assert len(Stylizer(pfn, styles)(pictures[:1])) == 2


def test_bytes_and_floats_agree(stylizer):
    result = stylizer(as_bytes(scene()))
    assert result.dtype == torch.uint8
    assert difference(result, as_bytes(stylizer(scene()))) < 0.01


def test_weights_blend_styles(pfn):
    dark, light, picture = scene(seed=1) * 0.5, scene(seed=2) * 0.5 + 0.5, scene()
    assert torch.equal(Stylizer(pfn, [dark, light], weights=[3, 0])(picture), Stylizer(pfn, dark)(picture))
    means = [float(Stylizer(pfn, [dark, light], weights=[1 - w, w])(picture).mean()) for w in (0, 0.25, 0.75, 1)]
    assert means == sorted(means)
    assert means[-1] - means[0] > 0.4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stroke", [1, 2, 0.5])
def test_outside_a_mask_nothing_changes(pfn, painting, method, stroke):
    picture = scene() + 1e-4
    result = Stylizer(pfn, painting, method, stroke=stroke)(picture, left_half())
    assert torch.equal(result[..., 48:], picture[..., 48:])
    assert difference(result[..., :48], picture[..., :48]) > 5


def test_moments_come_from_inside_a_mask_of_any_size(stylizer):
    picture, mask = scene(64, 512), (torch.arange(64) < 16).expand(8, 64)
    altered = picture.clone()
    altered[..., 400:] = 1
    assert difference(stylizer(picture, mask)[..., :128], stylizer(altered, mask)[..., :128]) < 0.01
    assert torch.equal(stylizer(picture, torch.zeros(3, 3)), picture)


def test_a_soft_mask_fades_the_result(stylizer):
    picture = scene()
    assert difference(stylizer(picture, torch.full((4, 4), 0.5)), (stylizer(picture) + picture) / 2) < 0.2


def test_regions_take_their_own_styles(pfn):
    dark, light = scene(seed=1) * 0.4, scene(seed=2) * 0.4 + 0.6
    result = Stylizer(pfn, [dark, light])(scene(64, 192), [left_half(), 1 - left_half()])
    assert result[..., :80].mean() < 0.3 < 0.7 < result[..., 112:].mean()


@pytest.mark.parametrize("stroke", [1, 2])
def test_alpha_is_kept_and_hidden_pixels_have_no_effect(pfn, painting, stroke):
    stylizer = Stylizer(pfn, painting, stroke=stroke)
    picture = torch.cat([scene(), left_half()[None, None] * 0.8], 1)
    magenta = picture.clone()
    magenta[0, :3, :, 48:] = torch.tensor([1.0, 0, 1])[:, None, None]
    assert torch.equal(stylizer(picture), stylizer(magenta))
    assert torch.equal(stylizer(picture)[:, 3], picture[:, 3])
    assert torch.equal(Stylizer(pfn, picture)(scene()), Stylizer(pfn, magenta)(scene()))


@pytest.mark.parametrize("stroke", [1, 2, 0.5])
def test_keep_colour_changes_only_brightness(pfn, painting, stroke):
    picture = scene() * 0.5 + 0.25
    result = Stylizer(pfn, painting, keep_colour=True, stroke=stroke)(picture)
    assert difference(result - luma(result), picture - luma(picture)) < 0.3
    assert difference(result, picture) > 5


def test_a_large_picture_looks_like_a_small_one_and_stays_sharp(pfn, painting, monkeypatch):
    monkeypatch.setattr("artflow_nodes.styling.canvas.WORKING_AREA", 100 * 150)
    stylizer, large = Stylizer(pfn, painting), read_picture(PHOTO)
    small, result = stylizer(resize(large, (100, 150))), stylizer(large)
    assert ssim(resize(result, (100, 150)), small) > 0.85

    def detail(x):
        x = luma(x.float())
        return (x - resize(resize(x, (200, 300)), (400, 600))).flatten()

    assert torch.cosine_similarity(detail(result), detail(large), 0) > 0.6


@pytest.mark.parametrize("size", [(20, 31), (77, 200), (21, 31)])
def test_enlargement_is_bicubic(size):
    small = scene(20, 31)
    enlarged = Enlargement(small, size)
    expected = torch.nn.functional.interpolate(small, size, mode="bicubic", antialias=True)
    assert torch.allclose(torch.cat([enlarged[0:7], enlarged[7 : size[0]]], 2), expected, atol=1e-5)


def test_a_blend_runs_between_two_pictures(pfn, painting):
    first, second = scene(), scene(seed=1)
    ends = [Stylizer(pfn, painting, strength=0, edits=[Blend(second, amount)])(first) for amount in (0, 0.5, 1)]
    assert torch.equal(ends[0], first)
    assert difference(ends[2], second) < 0.01
    assert difference(ends[1], (first + second) / 2) < difference(first, second) / 3


def test_a_full_blend_of_large_pictures_has_the_second_ones_detail(pfn, painting):
    first, second = (as_bytes(scene(96, 128, seed)) for seed in (0, 1))
    assert difference(Stylizer(pfn, painting, strength=0, stroke=4, edits=[Blend(second, 1)])(first), second) < 0.1


def test_every_stroke_size_has_its_own_effect(stylizer):
    results = [stylizer(scene(24, 32), stroke=stroke) for stroke in (0.1, 0.2, 0.35, 0.5, 1, 2, 4, 8)]
    assert min(difference(a, b) for a, b in pairwise(results)) > 1


def test_controls_can_change_for_one_call(pfn, painting, stylizer):
    changes = {"method": "adain", "strength": 0.5, "keep_colour": True}
    before = stylizer(scene())
    assert torch.equal(stylizer(scene(), **changes), Stylizer(pfn, painting, **changes)(scene()))
    assert torch.equal(stylizer(scene()), before)
    with pytest.raises(ArtFlowError, match="strenght"):
        stylizer(scene(), strenght=1)


def test_a_style_is_not_changed_with_the_callers_tensor(pfn):
    painting = scene(seed=1)
    stylizer = Stylizer(pfn, painting)
    painting.zero_()
    assert torch.equal(stylizer(scene()), Stylizer(pfn, scene(seed=1))(scene()))


def test_the_decorator_moves_the_latent_beyond_wct(pfn, painting):
    assert difference(*(Stylizer(pfn, painting, method)(scene()) for method in ("decorator", "wct"))) > 3


@pytest.mark.parametrize("aligned", [False, True])
def test_a_direction_adds_what_the_examples_differ_by(pfn, painting, aligned):
    plain, picture = scene(count=3) * 0.6 + 0.1, scene(seed=5) * 0.6 + 0.1
    edit = Direction(plain + 0.2 * left_half(), plain, aligned=aligned)
    change = Stylizer(pfn, painting, strength=0, edits=[edit])(picture) - picture
    sides = [float(change[..., :32].mean()), float(change[..., 64:].mean())]
    assert sides == pytest.approx([0.2, 0] if aligned else [0.1, 0.1], abs=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_a_style_file_serves_as_its_picture_does(pfn, painting, tmp_path, method, other_model):
    path = tmp_path / "look.artstyle"
    Style.of_each(pfn, painting)[0].save(path)
    assert torch.equal(Stylizer(pfn, path, method)(scene()), Stylizer(pfn, painting, method)(scene()))
    other = load_pfn(other_model)
    assert torch.equal(Stylizer(other, path, method)(scene()), Stylizer(other, painting, method)(scene()))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "x"},
        {"strength": -1},
        {"strength": float("nan")},
        {"weights": [1, 1]},
        {"weights": [0]},
        {"stroke": 99},
        {"stroke": "big"},
    ],
)
def test_bad_settings_are_refused(pfn, options):
    with pytest.raises(ArtFlowError):
        Stylizer(pfn, scene(), **options)


@pytest.mark.parametrize(
    "picture", [scene()[0], scene().movedim(1, -1), scene()[:0], scene() / 0, scene().long(), scene() * 255, "a"]
)
def test_bad_pictures_are_refused(stylizer, picture):
    with pytest.raises(ArtFlowError):
        stylizer(picture)
