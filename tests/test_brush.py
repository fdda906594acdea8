"""The brush: its parts, its laws, prints and clips."""

import pytest
import torch
import torch.nn.functional as F
from media import PAINTING, PHOTO, ROOT, as_bytes, difference, scene

from artflow_nodes import ArtFlowError, Stylizer, load_pfn, read_picture
from artflow_nodes.controls import ClipOptions
from artflow_nodes.pictures import box_blur, cover, luma, resize
from artflow_nodes.styling import Canvas
from artflow_nodes.training.evaluation import ssim
from artflow_nodes.transfer import Past, method_named
from artflow_nodes.transfer.brush import search
from artflow_nodes.transfer.brush.field import PATCH, corners, doubled, render, render_flat
from artflow_nodes.transfer.brush.library import Library
from artflow_nodes.transfer.brush.seams import joining_tints
from video.clips import stylize_batch

CAT = cover(read_picture(ROOT / "examples" / "photo_chelsea.jpg"), (128, 160)) / 255


@pytest.fixture(scope="module")
def brush(pfn):
    return Stylizer(pfn, cover(read_picture(PAINTING), (160, 192)), "brush")


def fitted(stylizer, picture, past=None):
    styles = [batch[0] for batch in stylizer.styles]
    scene = Canvas(picture, tuple(picture.shape[2:])).scene(stylizer.pfn)
    return method_named("brush").fit(scene, styles, stylizer.controls, past)


def fine(picture):
    grey = luma(picture.float())
    return grey - box_blur(grey)


def stripes(axis, side=160, period=6):
    waves = torch.sin(torch.arange(side) * 2 * torch.pi / period).view([-1 if k == axis else 1 for k in range(4)])
    return (0.6 * scene(side, side, seed=3) + 0.2 + 0.15 * waves).clamp(0, 1)


@pytest.mark.parametrize("step", [2, 4])
def test_a_field_of_one_offset_renders_that_piece_of_the_painting(step):
    painting = scene(64, 80)
    library = Library(painting, torch.zeros(1, 1, 64, 80))
    places = corners((32, 48), step, painting.device) + torch.tensor([11.0, 9.0]).view(2, 1, 1)
    assert torch.allclose(render(library.numbers(places), library.sheet, step), painting[..., 11:43, 9:57], atol=1e-5)


@pytest.mark.parametrize("fraction", [-0.5, -0.25, 0, 0.25])
def test_a_field_can_point_between_pixels(fraction):
    slope = (torch.arange(80) / 100).expand(1, 3, 64, 80) + torch.arange(64)[:, None] / 300
    library = Library(slope, torch.zeros(1, 1, 64, 80))
    places = corners((16, 16), 4, slope.device) + torch.tensor([20.0, 30 + fraction]).view(2, 1, 1)
    result = render(library.shifted_numbers(places), library.shifted_sheets, 4)
    assert torch.allclose(result, slope[..., 20:36, 30:46] + fraction / 100, atol=6e-4)


def test_a_doubled_field_points_at_the_same_things():
    offsets = torch.zeros(2, 9, 9)
    offsets[:, :, 5:] = 3
    larger = doubled(offsets, 4, (64, 64), 4)
    assert larger[:, :, :8].eq(0).all()
    assert larger[:, :, 10:].eq(6).all()


@pytest.mark.parametrize("seed", range(3))
def test_no_usable_patch_touches_what_is_not_paint(seed):
    unusable = (torch.rand(1, 1, 40, 50, generator=torch.manual_seed(seed)) < 0.005).float()
    library = Library(scene(40, 50), unusable)
    expected = F.pad(F.max_pool2d(unusable, PATCH, 1), (0, PATCH - 1, 0, PATCH - 1), value=1).flatten()
    assert torch.equal(library.prices > 0, expected > 0)


def joined(painting, left, right):
    """A row of a picture whose two halves come from these columns of the painting."""
    library, places = Library(painting, torch.zeros_like(painting[:, :1])), corners((16, 64), 4, painting.device) + 8.0
    places[1] += torch.where(places[1] < 38, left, right)
    numbers = library.numbers(places)
    plain = render(numbers, library.sheet, 4)
    return plain[0, :, 8], (plain + render_flat(joining_tints(library, numbers, 4), 4))[0, :, 8]


@pytest.mark.parametrize(("rise", "least", "most"), [(0.04, 0, 0.4), (0.5, 0.99, 1)])
def test_a_slight_step_at_a_join_is_spread_out_and_a_bold_one_is_kept(rise, least, most):
    painting = torch.full((1, 3, 40, 200), 0.2)
    painting[..., 100:] += rise * torch.tensor([1, 0.5, 1.2]).view(3, 1, 1)
    before, after = (row.diff().amax(1) for row in joined(painting, 0, 100))
    assert (least * before <= after).all()
    assert (after <= most * before + 1e-6).all()


def test_one_unbroken_piece_of_the_painting_is_not_tinted():
    assert torch.allclose(*joined(scene(40, 200), 30, 30), atol=1e-6)


def test_strokes_are_the_paintings_own(pfn):
    """The two paintings have the same colours and the same amount of texture."""
    for axis, across in ((2, 3), (3, 2)):
        result = luma(Stylizer(pfn, stripes(axis), "brush")(CAT))
        assert result.diff(dim=axis).abs().mean() > 1.8 * result.diff(dim=across).abs().mean()


def test_whole_strokes_come_over_from_all_over_the_painting(brush):
    offsets = fitted(brush, CAT).coats[0].offsets
    assert (offsets[:, 1:] == offsets[:, :-1]).all(0).float().mean() > 0.33  # 0.24 with no coherence.
    squares = ((corners((128, 160), 4, offsets.device) + offsets) // 32).flatten(1)
    assert squares.unique(dim=1).shape[1] >= 24


def test_detail_runs_from_free_to_faithful(brush):
    likeness = [ssim(brush(CAT, detail=detail), CAT) for detail in (0, 0.5, 1)]
    assert likeness[0] + 0.03 < likeness[1] < likeness[2] - 0.03


def test_the_same_input_gives_the_same_output_and_draws_no_random_numbers(pfn, brush):
    state = torch.get_rng_state()
    again = Stylizer(pfn, brush.styles[0][0].paintings[0], "brush")
    brush(scene(40, 40))
    assert torch.equal(brush(CAT), again(CAT))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("colour", [(1.0, 1.0, 1.0), (0.0, 0.0, 0.0), (0.8, 0.1, 0.1)])
def test_the_photo_survives_a_one_colour_style(pfn, colour):
    result = Stylizer(pfn, torch.tensor(colour).view(1, 3, 1, 1).expand(1, 3, 20, 20), "brush")(CAT)
    assert torch.cosine_similarity(*(luma(x).flatten() - luma(x).mean() for x in (result, CAT)), 0) > 0.7
    assert (result.mean((0, 2, 3)) - torch.tensor(colour)).abs().max() < 0.25


def eye_contrast(pfn, ground, skin):
    """Of a face of this colour, painted in two flat tones."""
    photo = torch.tensor(ground).view(1, 3, 1, 1).repeat(1, 1, 128, 160)
    photo[..., 64:] *= 0.1
    photo[..., 40:88, 8:56] = torch.tensor(skin).view(1, 3, 1, 1)
    eye, cheek = (..., slice(58, 62), slice(22, 28)), (..., slice(66, 70), slice(22, 28))
    photo[eye] *= 0.6
    two_tones = torch.full((1, 3, 160, 160), 0.75)
    two_tones[..., 100:] = 0.1
    result = luma(Stylizer(pfn, two_tones, "brush")(photo))
    return result[cheek].mean() - result[eye].mean()


@pytest.mark.parametrize("skin", [(0.93, 0.76, 0.66), (0.72, 0.52, 0.38), (0.36, 0.24, 0.18)])
def test_a_face_of_any_shade_keeps_its_eyes_in_a_flat_style(pfn, skin):
    assert eye_contrast(pfn, (0.2, 0.5, 0.9), skin) > 0.08


def test_a_face_in_black_and_white_keeps_its_eyes(pfn):
    assert eye_contrast(pfn, (0.5, 0.5, 0.5), (0.7, 0.7, 0.7)) > 0.04


def test_a_plain_wall_is_not_papered_with_one_patch():
    """The wall is brighter than all but one spot of the painting."""
    painting = scene(128, 128) / 2
    painting[..., 40:88, 40:88] += 0.4
    libraries = [Library(each, torch.zeros_like(each[:, :1])) for each in search.pyramid(painting)]
    wall = torch.ones(1, 3, 128, 160)
    first = search.find_fields(libraries, wall, torch.zeros(1, 1, 1, 1), torch.zeros(1, 2, 1, 1))[0]
    places = first[:2] + corners((16, 20), search.STAGES[0].step, wall.device)
    assert (places[..., 1:] == places[..., :-1]).all(0).float().mean() < 0.3


def test_fine_strokes_stay_sharp_between_pixels():
    def stripes(shift):
        return 0.5 + 0.4 * torch.sin((torch.arange(48.0) + shift) * 2).expand(1, 3, 16, 48)

    library = Library(stripes(0), torch.zeros(1, 1, 16, 48))
    for shift in (-0.5, -0.25, 0.25):
        start = library.shifted_numbers(torch.tensor([4.0, 16 + shift]))
        line = library.shifted_sheets.flatten(0, 1)[start : start + PATCH, 0]
        assert torch.allclose(line, stripes(shift)[0, 0, 0, 16 : 16 + PATCH], atol=0.02)


def test_a_pale_painting_is_deepened(pfn):
    result = Stylizer(pfn, 1 - 0.15 * cover(read_picture(PAINTING), (160, 192)) / 255, "brush")(CAT)
    assert luma(result).std() > 0.07
    assert result.mean() > 0.75


def test_the_plain_model_uses_nothing_that_was_trained(monkeypatch):
    def refuse(*_):
        raise AssertionError("a trained network was used")

    monkeypatch.setattr("artflow_nodes.transfer.brush.paintings.find_writing", refuse)
    result = luma(Stylizer(load_pfn("plain"), stripes(2))(CAT))
    assert result.diff(dim=2).abs().mean() > 1.5 * result.diff(dim=3).abs().mean()
    with pytest.raises(AssertionError):
        Stylizer(load_pfn("fast"), stripes(2), "brush")(CAT)


def green_share(picture):
    return float(((picture[:, 1] - picture[:, [0, 2]].amax(1)) > 0.3).float().mean())


def test_a_mount_and_hidden_pixels_are_not_paint(pfn):
    art = cover(read_picture(PAINTING), (160, 192)) / 255
    mounted = torch.tensor([0.1, 0.9, 0.1]).view(1, 3, 1, 1).repeat(1, 1, 210, 242)
    mounted[..., 25:-25, 25:-25] = art
    assert green_share(Stylizer(pfn, mounted, "brush")(CAT)) == 0
    half_green = torch.cat([art, torch.ones(1, 1, 160, 192)], 1)
    half_green[:, :, :, 100:] = torch.tensor([0.1, 0.9, 0.1, 1]).view(1, 4, 1, 1)
    assert green_share(Stylizer(pfn, half_green, "brush")(CAT)) > 0.1
    half_green[:, 3, :, 100:] = 0
    assert green_share(Stylizer(pfn, half_green, "brush")(CAT)) == 0


def test_styles_mix_by_weight_and_by_region(pfn):
    both = Stylizer(pfn, [scene(seed=1) * 0.4, scene(seed=2) * 0.4 + 0.6], "brush")
    means = [float(both(CAT, weights=(1 - weight, weight)).mean()) for weight in (0, 0.25, 0.75, 1)]
    assert means == sorted(means)
    assert means[-1] - means[0] > 0.4
    left = (torch.arange(160) < 80).float().expand(128, 160)
    result = both(CAT, [left, 1 - left])
    assert [float(result[..., :64].mean()), float(result[..., 96:].mean())] == pytest.approx(means[::3], abs=0.04)


def test_bytes_and_floats_give_the_same_strokes(pfn):
    painting, photo = read_picture(PAINTING), as_bytes(CAT)
    results = Stylizer(pfn, painting, "brush")(photo), Stylizer(pfn, painting / 255, "brush")(photo / 255)
    assert difference(results[0], as_bytes(results[1])) < 0.01


def test_strength_fades_the_strokes_in(brush):
    assert difference(brush(CAT, strength=0.5), (brush(CAT) + CAT) / 2) < 0.5


def test_an_old_style_file_says_what_to_do():
    with pytest.raises(ArtFlowError, match="make it again"):
        Stylizer(load_pfn("rich"), ROOT / "tests" / "released" / "style_v1_rich.artstyle", "brush")(CAT)


@pytest.fixture
def small_working_size(monkeypatch):
    monkeypatch.setattr("artflow_nodes.styling.canvas.WORKING_AREA", 128 * 192)


@pytest.mark.usefixtures("small_working_size")
def test_a_print_looks_like_its_proof_and_has_paint_at_its_own_pixels(pfn):
    stylizer, large = Stylizer(pfn, PAINTING, "brush"), resize(read_picture(PHOTO), (640, 960))
    proof, final = stylizer(resize(large, (128, 192))), stylizer(large)
    assert ssim(resize(final, (128, 192)), proof) > 0.85
    assert fine(final).std() > 3 * fine(F.interpolate(proof.float(), (640, 960), mode="bicubic")).std()


@pytest.mark.usefixtures("small_working_size")
@pytest.mark.parametrize("axis", [2, 3])
def test_a_print_has_the_detail_that_only_the_paintings_own_pixels_hold(pfn, axis):
    result = fine(Stylizer(pfn, stripes(axis, side=640, period=3), "brush")(resize(CAT, (512, 768))))
    assert result.diff(dim=axis).abs().mean() > 4 * result.diff(dim=5 - axis).abs().mean()


@pytest.mark.usefixtures("small_working_size")
def test_a_faint_print_is_nearly_the_photo(brush):
    large = as_bytes(scene(400, 600))
    assert difference(brush(large, strength=0.01), large) < 1


@pytest.mark.parametrize("speed", [0.75, 3.0])
def test_strokes_follow_the_flow(brush, speed):
    """After 12 pixels of pan, in steps of any size, the strokes are those of the first frame, moved."""
    wide, frames = cover(read_picture(PHOTO), (96, 160)) / 255, round(12 / speed)
    columns = torch.arange(128)

    def frame(shift):
        return wide[..., columns + int(shift)].lerp(wide[..., columns + int(shift) + 1], shift % 1)

    first = fit = fitted(brush, frame(0))
    flow = torch.tensor([speed * 2 / 128, 0]).view(1, 2, 1, 1)
    for number in range(1, frames + 1):
        fit = fitted(brush, frame(number * speed), Past(fit.memory, 0.0, flow, torch.ones(1, 1, 1, 1)))
    before, after = first.layers().strokes[..., 20:-8], fit.layers().strokes[..., 8:-20]
    assert torch.cosine_similarity(fine(before).flatten(), fine(after).flatten(), 0) > 0.7
    assert fine(after).std() > 0.93 * fine(before).std()


def test_strokes_are_renewed_where_the_flow_is_not_trusted(brush):
    still, first = torch.zeros(1, 2, 1, 1), fitted(brush, CAT)
    kept, renewed = (
        fitted(brush, CAT, Past(first.memory, 1.0, still, torch.full((1, 1, 1, 1), x))) for x in (1.0, 0.0)
    )
    changes = [difference(fit.layers().strokes, first.layers().strokes) for fit in (kept, renewed)]
    assert changes[0] < changes[1] / 3


def test_the_cells_in_doubt_are_the_ones_that_are_searched_again(brush, monkeypatch):
    changed, trust, place = CAT.clone(), torch.ones(1, 1, 128, 160), (..., slice(80, 120), slice(104, 152))
    changed[place], trust[place] = 1 - CAT[place], 0
    past = Past(fitted(brush, CAT).memory, 0.0, torch.zeros(1, 2, 1, 1), trust)

    def misfit(share):
        monkeypatch.setattr(search, "_RENEWED", share)
        strokes, guide, *_ = fitted(brush, changed, past).layers()
        return difference(strokes[place], guide[place])

    usual, everywhere, nowhere = map(misfit, (search._RENEWED, 1, 1e-9))
    assert usual < 1.05 * everywhere < 0.9 * nowhere


def test_a_thing_that_slides_slowly_away_leaves_no_strokes_behind(brush):
    """The flow says that nothing moves, and no one frame changes enough to be doubted."""
    still, trusted, place = torch.zeros(1, 2, 1, 1), torch.ones(1, 1, 1, 1), (..., slice(40, 88), slice(56, 104))

    def with_shadow(depth):
        picture = 0.5 + 0.5 * CAT
        picture[place] *= 1 - depth
        return picture

    fit = first = fitted(brush, with_shadow(0.3))
    for depth in (0.24, 0.18, 0.12, 0.06, 0, 0):
        fit = fitted(brush, with_shadow(depth), Past(fit.memory, 0.0, still, trusted))
    stroked, guided = (
        float((now - then)[place].mean()) for now, then in zip(fit.layers()[:2], first.layers()[:2], strict=True)
    )
    assert stroked > 0.6 * guided > 0.05


def test_a_noisy_still_shot_holds_still_and_stays_sharp(brush):
    noise = torch.randn(8, 3, 128, 160, generator=torch.manual_seed(0)) * 2 / 255
    frames = (CAT + noise).clamp(0, 1)
    result = stylize_batch(brush, frames, ClipOptions())
    noise_itself = difference(frames[-1], frames[-2])
    assert difference(result[-1], result[-2]) < 1.3 * noise_itself
    assert difference(brush(frames[-1:]), brush(frames[-2:-1])) > 2.5 * noise_itself
    assert fine(result[-1:]).std() > 0.9 * fine(result[:1]).std()
