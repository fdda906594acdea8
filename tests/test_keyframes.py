"""Controls over time, and the shaping of masks."""

import pytest
import torch
from media import as_bytes, difference, scene

from artflow_nodes import ArtFlowError, Controls, read_picture, write_picture
from artflow_nodes.keyframes import seconds, tracks_in
from artflow_nodes.styling.masks import shaped

FAST = ("--model", "fast")


@pytest.mark.parametrize(("time", "strength"), [(0, 0.5), (10, 0.5), (40, 1.25), (70, 2), (85, 1), (100, 0)])
def test_values_hold_then_change_evenly(time, strength):
    controls = Controls(keyframes="strength 100%=0  10 = 0.5 1:10=2\nweights 0=1, 0 100=0,1;").at(time / 100, 2, 100)
    assert controls.strength == pytest.approx(strength)
    assert controls.weights == pytest.approx((1 - time / 100, time / 100))


@pytest.mark.parametrize(
    "text",
    [
        "strength 0=0 2.5=1\rweights 0=1,0 50%=0,1\r",
        "Strength: 0s=0 2.5s=1; WEIGHTS: 0=1,0 50 % = 0,1",
        "strength 0=0, 0:02.5=1; weights 0=1, 0, 50%=0, 1",
    ],
)
def test_other_ways_to_type_the_same_keyframes(text):
    assert tracks_in(text) == tracks_in("strength 0=0 2.5=1; weights 0=1,0 50%=0,1")


def test_a_timecode_is_not_taken_for_a_length():
    assert seconds("1:02:03.5") == 3723.5
    with pytest.raises(ValueError, match="M:SS"):
        seconds("00:00:04:00")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stroke 0=1", "must be one of"),
        ("strength", "one track"),
        ("strength 0=1; strength 1=0", "one track"),
        ("strength 0:1", "TIME=VALUE"),
        ("strength nan=1", "TIME=VALUE"),
        ("strength 0=0 00:00:02:12=1", "is a timecode"),
        ("strength 0=0 00:00:02;12=1", "is a timecode"),
        ("strength 1:-30=1", "M:SS"),
        ("strength 1:75=1", "M:SS"),
        ("strength 150%=1", "out of range"),
        ("strength 0=0 2,5=1", "TIME=VALUE"),
        ("strength 0=3", "from 0 to 2"),
        ("strength 0=1,1", "must be a number"),
        ("weights 0=0,0", "not all 0"),
        ("weights 0=1,0 1=1,0,0", "2 styles but 3 weights"),
        ({0: 1}, "must be text"),
    ],
)
def test_mistakes_are_found_at_once(text, cause):
    with pytest.raises(ArtFlowError, match=cause):
        Controls(keyframes=text).check_counts(2)


def test_each_frame_is_the_still_at_its_keyframed_controls(artflow, artflow_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, picture in {"dark": scene(seed=1) * 0.4, "light": scene(seed=2) * 0.4 + 0.6}.items():
        write_picture(f"{name}.png", picture)
    for number in range(6):
        write_picture(f"in/{number}.png", scene(32, 48))
    words = ["dark.png", "light.png", *FAST, "--overwrite"]
    keyframes = "strength 0=0 1=1; weights 1=1,0 100%=0,1"
    artflow_video("in", *words, "--fps", 2, "--start", 0.5, "--keyframes", keyframes, "-o", "out/%d.png")
    for number, (strength, weights) in enumerate([(0, "1,0"), (0.5, "1,0"), (1, "1,0"), (1, "1,1"), (1, "0,1")], 1):
        artflow("stylize", "in/0.png", *words, "--strength", strength, "--weights", weights, "-o", "still.png")
        assert difference(read_picture(f"out/{number}.png"), read_picture("still.png")) < 2
    artflow("stylize", "in/0.png", *words, "--keyframes", keyframes, fails="only clips take --keyframes")


@pytest.mark.parametrize("kind", [lambda mask: mask, as_bytes])
def test_an_inverted_mask_paints_the_rest(stylizer, kind):
    mask = (torch.arange(96) < 30).float().expand(64, -1)
    assert stylizer(scene(), kind(mask), invert_mask=True).equal(stylizer(scene(), kind(1 - mask)))


@pytest.mark.parametrize("size", [(100, 200), (1000, 3000)])
@pytest.mark.parametrize("axis", [2, 3])
def test_a_feather_has_its_width_at_any_size_and_either_way(size, axis):
    mask = torch.zeros(1, 1, 200, 200)
    mask.narrow(axis, 0, 100).fill_(1)
    profile = shaped(mask, Controls(feather=20), size).mean(5 - axis).flatten()
    soft = ((profile > 0.023) & (profile < 0.977)).float().mean() * size[axis - 2]
    assert soft == pytest.approx(0.2 * size[0], rel=0.12)
    assert profile[-1] == 0
    assert profile.mean() == pytest.approx(0.5, abs=0.01)


def test_the_command_shapes_masks_and_needs_one(artflow, style_path, tmp_path):
    write_picture(tmp_path / "a.png", scene())
    write_picture(tmp_path / "mask.png", (torch.arange(96) < 48).float().expand(1, 1, 64, -1))
    words = ["stylize", tmp_path / "a.png", style_path, *FAST, "--invert-mask", "--feather", 25]
    artflow(*words, fails="need --mask")
    artflow(*words, "--mask", tmp_path / "mask.png")
    change = (read_picture(tmp_path / "a_style.png").float() - scene() * 255).abs().mean((0, 1, 2))
    assert change[:30].max() < 0.01 < change[44] < change[60:].mean() / 2
