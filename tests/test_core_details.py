"""Small rules of the core that the golden pictures do not reach."""

import torch
from media import difference, scene

from artflow_nodes import Blend, Style, Stylizer
from artflow_nodes.styling import Canvas, make_key, working_size
from artflow_nodes.transfer import Moments, Past

LEFT = (torch.arange(96) < 48).float().expand(1, 1, 64, 96)


def test_a_region_that_was_a_sliver_is_soon_forgotten():
    sliver, whole = Moments.of(torch.zeros(1, 3, 2, 2)), Moments.of(torch.ones(1, 3, 20, 20))
    assert Past(sliver.named("a"), news=0.1).steadied("a", whole).mean.min() > 0.9
    assert Past(whole.named("a"), news=0.1).steadied("a", sliver).mean.min() > 0.89


def test_hidden_pixels_do_not_count_in_a_region(pfn):
    picture = torch.cat([scene(), LEFT], 1)
    (counted,) = Canvas(picture, (64, 96), [torch.full((1, 1, 4, 4), 0.5)]).scene(pfn).counted(picture)
    assert torch.allclose(counted, 0.5 * LEFT)


def test_swatches_come_from_the_visible_part(pfn):
    painting = scene(80, 160)
    half_hidden = torch.cat([painting, (torch.arange(160) < 80).float().expand(1, 1, 80, 160)], 1)
    counts = [len(Style.of_each(pfn, each)[0].in_latent(pfn, 1).swatches) for each in (painting, half_hidden)]
    assert counts == [8, 4]


def test_a_key_is_smaller_for_knowing_the_method(pfn, painting):
    picture = scene(128, 192) * 0.6 + 0.2
    styled = Stylizer(pfn, painting, "adain", strength=0.6)(picture)
    assert len(make_key(pfn, picture, styled, "adain")) < len(make_key(pfn, picture, styled, "wct"))


def test_a_picture_is_not_shrunk_by_only_a_little():
    assert working_size((700, 700), 1) == (700, 700)
    assert working_size((800, 800), 1) == (640, 640)


def test_masks_that_overlap_paint_no_more_than_once(pfn, painting):
    twice, everywhere = Stylizer(pfn, [painting, painting]), torch.ones(4, 4)
    assert difference(twice(scene(), [everywhere, everywhere]), twice(scene())) < 0.01


def test_a_blend_takes_only_what_is_visible(pfn, painting):
    other = torch.cat([scene(seed=1), LEFT], 1)
    result = Stylizer(pfn, painting, strength=0, edits=[Blend(other, 1)])(scene())
    assert difference(result[..., :16], other[:, :3, :, :16]) < 1
    assert difference(result[..., -16:], scene()[..., -16:]) < 1


def test_at_stroke_0_the_painting_keeps_its_own_pixels(pfn, monkeypatch):
    monkeypatch.setattr("artflow_nodes.styling.canvas.WORKING_AREA", 32 * 48)
    (style,) = Style.of_each(pfn, scene())
    assert [next(style.scenes(pfn, stroke)).size for stroke in (0, 1, 3)] == [(64, 96), (32, 48), (32, 48)]
