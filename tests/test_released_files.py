"""Files that the first release wrote, in tests/released. They must work for ever."""

from dataclasses import replace

import pytest
import torch
from media import ROOT, as_bytes, difference, scene

from artflow_nodes import ArtFlowError, Style, Stylizer, load_pfn, read_picture, restore, save_restorable
from artflow_nodes.disk.stored import load_document, parse_document
from artflow_nodes.pictures import read_key, write_picture

RELEASED = ROOT / "tests" / "released"
OLD_STYLE = RELEASED / "style_v1_rich.artstyle"


@pytest.mark.parametrize(
    ("restorable", "original"), [("restorable_v1_shrunk", "original_large"), ("restorable_v1_enlarged", "original")]
)
def test_old_keys_restore_scaled_pictures_whatever_styling_does(restorable, original, monkeypatch):
    monkeypatch.delattr("artflow_nodes.styling.canvas.Canvas.finish")
    error = restore(RELEASED / f"{restorable}.png").int() - read_picture(RELEASED / f"{original}.png")
    # 4 is the correction's step. Another processor may round a few predictions the other way.
    assert error.abs().max() <= 5
    assert (error.abs() > 4).float().mean() < 0.002


def test_a_new_key_notices_a_wrong_restoration(pfn, stylizer, tmp_path):
    path = tmp_path / "a.png"
    save_restorable(path, pfn, scene(), stylizer(scene()))
    picture, stored = read_key(path)
    key = parse_document(stored, "key", path)
    drifted = replace(key, tensors={**key.tensors, "offset": key.tensors["offset"] + 0.05})
    write_picture(path, picture, drifted.to_bytes())
    with pytest.raises(ArtFlowError, match="did not restore"):
        restore(path, pfn)


def test_a_command_picks_the_model_that_an_old_style_names(artflow, tmp_path):
    artflow("stylize", RELEASED / "original.png", OLD_STYLE, "--precision", "fp32", "-o", tmp_path / "a.png")
    assert difference(read_picture(tmp_path / "a.png"), read_picture(RELEASED / "style_v1_rich_result.png")) < 0.05
    artflow(
        "stylize",
        RELEASED / "original.png",
        OLD_STYLE,
        "--model",
        "fast",
        "-o",
        tmp_path / "b.png",
        fails="(rich, not fast)",
    )


def test_an_old_style_can_be_pooled_and_saved_again(tmp_path):
    rich = load_pfn("rich", "cpu", "fp32")
    old = Style.load(rich, OLD_STYLE)
    Style.pooled([old]).save(tmp_path / "same.artstyle")
    assert torch.equal(Stylizer(rich, tmp_path / "same.artstyle")(scene()), Stylizer(rich, old)(scene()))
    dark, light = (Style.of_each(rich, as_bytes(scene(seed=1) * 0.2 + level))[0] for level in (0, 0.8))
    means = [Stylizer(rich, Style.pooled([old, other]))(scene()).mean() for other in (dark, light)]
    assert means[1] - means[0] > 0.2


def test_each_kind_has_its_own_version(pfn, tmp_path):
    Style.of_each(pfn, scene())[0].save(tmp_path / "a.artstyle")
    style = load_document(tmp_path / "a.artstyle", "style", 1 << 20)
    assert style.version == 2
    replace(style, version=3).save(tmp_path / "a.artstyle")
    with pytest.raises(ArtFlowError, match="update ArtFlow"):
        Style.load(pfn, tmp_path / "a.artstyle")
