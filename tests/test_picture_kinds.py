"""Pillow images and numpy arrays, in and out."""

import numpy as np
import pytest
import torch
from media import as_bytes, scene
from PIL import Image

from artflow_nodes import ArtFlowError, Blend, Stylizer, load_pfn, load_picture, read_picture, write_picture

PIXELS = as_bytes(scene(40, 56))
ARRAY = PIXELS[0].permute(1, 2, 0).numpy().copy()


def as_array(pixels):
    return pixels[0].permute(1, 2, 0).numpy()


@pytest.mark.parametrize(("given", "depth"), [(Image.fromarray(ARRAY), 8), (ARRAY, 8), (ARRAY * np.uint16(257), 16)])
def test_any_kind_can_be_written(tmp_path, given, depth):
    write_picture(tmp_path / "a.png", given)
    assert read_picture(tmp_path / "a.png").equal(PIXELS)
    assert load_picture(tmp_path / "a.png").depth == depth


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1), (np.float64, 1)])
def test_an_array_gives_an_array_of_its_type(stylizer, dtype, white):
    given = (ARRAY * (white / 255)).astype(dtype)
    result = stylizer(given)
    assert (result.dtype, result.shape) == (given.dtype, given.shape)
    assert np.abs(result * (255 / white) - as_array(stylizer(PIXELS))).max() <= 0.51


def test_reversed_read_only_grey_and_batched_arrays(stylizer):
    reversed_view = ARRAY[..., ::-1].copy()[..., ::-1]
    reversed_view.flags.writeable = False
    assert np.array_equal(stylizer(reversed_view), stylizer(ARRAY))
    assert stylizer(ARRAY[..., 0]).shape == (40, 56, 3)
    assert stylizer(np.stack([ARRAY] * 2)).shape == (2, 40, 56, 3)


def test_a_pillow_image_is_turned_upright_and_keeps_its_alpha(stylizer):
    assert np.array_equal(stylizer(Image.fromarray(ARRAY)), stylizer(ARRAY))
    sideways = Image.fromarray(np.rot90(ARRAY))
    sideways.getexif()[0x0112] = 6
    assert np.array_equal(stylizer(sideways), stylizer(ARRAY))
    assert np.array_equal(stylizer(Image.fromarray(np.dstack([ARRAY, ARRAY[..., 0]]))).getchannel("A"), ARRAY[..., 0])


@pytest.mark.parametrize("kind", [np.asarray, Image.fromarray])
def test_styles_masks_and_edits_take_them_too(pfn, kind):
    mask = (torch.arange(56) * 4).byte().expand(40, 56)
    expected = Stylizer(pfn, PIXELS, edits=[Blend(PIXELS)])(scene(seed=1), mask)
    result = Stylizer(pfn, kind(ARRAY), edits=[Blend(kind(ARRAY))])(scene(seed=1), kind(mask.numpy()))
    assert torch.equal(result, expected)


@pytest.mark.parametrize(
    "mistake", [{"weights": 1}, {"weights": "ab"}, {"method": ["wct"]}, {"keep_colour": "no"}, {"one_look": None}]
)
def test_a_control_of_the_wrong_type_is_named(stylizer, mistake):
    with pytest.raises(ArtFlowError, match=f"{next(iter(mistake))}.* must be"):
        stylizer(torch.rand(1, 3, 8, 8), **mistake)


def test_a_model_of_the_wrong_type_is_refused():
    with pytest.raises(ArtFlowError, match="its name or its path"):
        load_pfn(None)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("a.jpg", "read_picture"),
        (ARRAY.astype(np.int64), "uint8"),
        (ARRAY.transpose(2, 0, 1), "H, W, 3"),
        (ARRAY * 1.0, "255"),
    ],
)
def test_the_wrong_kind_is_told_what_is_wanted(stylizer, given, wanted):
    with pytest.raises(ArtFlowError, match=wanted):
        stylizer(given)
