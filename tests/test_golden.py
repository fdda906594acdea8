"""Results that users rely on, pixel for pixel. After a change that is meant, `python tests/test_golden.py NAME...`."""

import sys

import pytest
import torch
from media import ROOT, as_bytes, difference, panning, scene

from artflow_nodes import Blend, Direction, Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.controls import ClipOptions
from video.clips import stylize_batch

GOLDEN = ROOT / "tests" / "golden"
PHOTO = scene(48, 64)
PAINTING, OTHER_PAINTING = (scene(64, 80, seed=1) * 5).floor() / 5, scene(40, 40, seed=2) ** 2
RAMP = torch.linspace(-0.5, 1.5, 64).clamp(0, 1).expand(1, 1, 48, 64)


def stylizer(model="fast", method="wct", style=PAINTING, **controls):
    return Stylizer(load_pfn(model, "cpu", "fp32"), style, method, **controls)


def at_three_sizes(model, method):
    """Painted as it is, shrunk, and enlarged. The last picture is faint, so the gain is at its bound."""
    results = [stylizer(model, method, stroke=stroke)(PHOTO) for stroke in (1, 2, 0.5)]
    return [*results, stylizer(model, method)(0.4 + 0.15 * PHOTO)]


def with_controls():
    both = [PAINTING, OTHER_PAINTING]
    return [
        stylizer(strength=0.5)(PHOTO),
        stylizer(strength=1.5)(PHOTO),
        stylizer(keep_colour=True)(PHOTO),
        stylizer(keep_colour=True, stroke=2)(PHOTO),
        stylizer(style=both, weights=[1, 3])(PHOTO),
        stylizer(style=both, method="decorator")(PHOTO),
        stylizer()(PHOTO, RAMP),
        stylizer(style=both)(PHOTO, [RAMP, 1 - RAMP]),
        stylizer()(torch.cat([PHOTO, RAMP], 1))[:, :3] * RAMP,
        stylizer(edits=[Blend(OTHER_PAINTING, 0.4)])(PHOTO),
        stylizer(strength=0, edits=[Direction(PAINTING, OTHER_PAINTING, 0.5)])(PHOTO),
    ]


def as_a_clip():
    frames = torch.cat([frame * (1 - 0.01 * index) for index, frame in enumerate(panning(6))])
    return stylize_batch(stylizer(), frames, ClipOptions()).split(1)


CASES = {
    **{
        f"{model}_{method}": lambda model=model, method=method: at_three_sizes(model, method)
        for model in ("fast", "rich", "studio", "atelier")
        for method in ("wct", "adain", "decorator")
    },
    "atelier_brush": lambda: at_three_sizes("atelier", "brush"),
    "studio_brush": lambda: at_three_sizes("studio", "brush"),
    "plain_brush": lambda: at_three_sizes("plain", "brush"),
    "colour": lambda: at_three_sizes("plain", "colour"),
    "controls": with_controls,
    "clip": as_a_clip,
}


@pytest.mark.parametrize("name", CASES)
def test_results_are_the_golden_ones(name):
    results = CASES[name]()
    expected = read_picture(GOLDEN / f"{name}.png").chunk(len(results), 3)
    errors = [difference(as_bytes(result), each) for result, each in zip(results, expected, strict=True)]
    if "brush" in name:
        # Where two patches all but tie, another CPU or number of threads may take the other, which swaps a few strokes.
        assert max(errors) < 2, errors
        errors = sorted(errors)[:2]
    assert max(errors) < 0.05, errors


if __name__ == "__main__":
    for name in sys.argv[1:]:
        write_picture(GOLDEN / f"{name}.png", torch.cat(CASES[name](), 3))
