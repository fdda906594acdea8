"""Two laws: a clip of one picture is that picture's still, and no frame loses what its still shows.

Real fades and real bars must come out right as well.
"""

import io
from fractions import Fraction

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from media import difference, panning, read_clip, scene, write_clip
from PIL import Image, ImageDraw

from artflow_nodes import Blend, Stylizer
from artflow_nodes.controls import METHODS, ClipOptions
from artflow_nodes.styling import Bars, find_bars
from video import Stream
from video.clips import stylize_batch
from video.reading import Batch
from video.steadying.shots import with_cuts
from video.stream import Memory

HEIGHT, WIDTH, FPS = 54, 96, 10


def on_grid(picture):
    return (picture.clamp(0, 1) * 255).round() / 255


def noisy(picture, seed, levels=1.5):
    return on_grid(picture + levels / 255 * torch.randn(picture.shape, generator=torch.Generator().manual_seed(seed)))


def lettering(text, size, place=0.5, height=HEIGHT, width=WIDTH):
    """White on black, centred at `place` of the height."""
    image = Image.new("L", (width, height))
    ImageDraw.Draw(image).text((width / 2, place * height), text, 255, anchor="mm", font_size=size)
    return torch.from_numpy(np.array(image) / 255).float().expand(1, 3, -1, -1)


def disc(radius):
    rows, columns = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
    return (torch.hypot(rows - HEIGHT / 2, columns - WIDTH / 2) < radius).float().expand(1, 3, -1, -1)


def photo(seed=0):
    return scene(HEIGHT, WIDTH, seed)


def stars(seed):
    return (
        (torch.rand(HEIGHT, WIDTH, generator=torch.Generator().manual_seed(seed)) < 0.003).float().expand(1, 3, -1, -1)
    )


def subtitled(picture, text="so it goes"):
    return torch.maximum(picture, lettering(text, 9, 0.9, *picture.shape[2:]))


SCENES = {
    "stars": stars,
    "caption on black": lambda seed: lettering(f"no. {seed}", 9, 0.85),
    "caption on white": lambda seed: 1 - lettering(f"no. {seed}", 9, 0.85),
    "title": lambda seed: lettering("TITLE", 24 + 4 * seed),
    "disc": lambda seed: disc(10 + 8 * seed) * photo(seed),
    "dark": lambda seed: 0.14 * photo(seed),
    "fog": lambda seed: 232 / 255 + 0.12 * (photo(seed) - 0.5),
    "black": lambda seed: torch.zeros(1, 3, HEIGHT, WIDTH) + seed / 255,
    "white": lambda seed: torch.ones(1, 3, HEIGHT, WIDTH) - seed / 255,
    "horizon at night": lambda seed: F.pad(scene(20, WIDTH, seed), (0, 0, HEIGHT - 20, 0)),
    "letterbox": lambda seed: subtitled(F.pad(scene(HEIGHT - 20, WIDTH, seed), (0, 0, 10, 10))),
    "pillarbox": lambda seed: F.pad(scene(HEIGHT, WIDTH - 24, seed), (12, 12, 0, 0)),
}


def as_clip(stylizer, frames):
    return stylize_batch(stylizer, on_grid(torch.cat(frames)), ClipOptions(fps=FPS))


def live(stylizer, frames):
    stream = Stream(stylizer, FPS)
    return torch.cat([stream.push(on_grid(frame)) for frame in frames])


both_ways = pytest.mark.parametrize("run", [as_clip, live])


def faded(picture, level, end=0.0):
    return end + level * (picture - end)


def steps(start, stop, count):
    return torch.linspace(start, stop, count).tolist()


def reach(frames, end=0.0):
    return (frames - end).abs().mean((1, 2, 3))


def contrast(frames, where):
    """Of each frame, among the pixels `where`."""
    return frames.mean(1)[:, where[0, 0] > 0].std(1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", SCENES)
def test_a_clip_of_one_picture_is_its_still(stylizer, kind, method):
    stylizer = Stylizer(stylizer.pfn, stylizer.styles[0], method)
    for seed, run in enumerate([as_clip, live]):
        picture = on_grid(SCENES[kind](seed))
        assert torch.equal(run(stylizer, [picture] * 3), stylizer(picture).expand(3, -1, -1, -1))


@pytest.mark.parametrize("kind", SCENES)
def test_a_noisy_clip_of_one_picture_stays_at_its_still(stylizer, kind):
    frames = [noisy(SCENES[kind](1), seed) for seed in range(12)]
    # A frame every two seconds, so that anything that creeps has the time to.
    result, stills = stylize_batch(stylizer, torch.cat(frames), ClipOptions(fps=0.5)), stylizer(torch.cat(frames))
    assert abs(result[4:].mean() - stills[4:].mean()) < 3 / 255
    assert (result.std((1, 2, 3)) > 0.9 * stills.std((1, 2, 3))).all()


@pytest.mark.parametrize(("lead_in", "run"), [("black", as_clip), ("white", live), ("photo", live), ("fade", as_clip)])
@pytest.mark.parametrize("kind", ["stars", "caption on black", "caption on white", "title", "dark", "fog"])
def test_a_quiet_scene_is_shown_whatever_came_before(stylizer, kind, lead_in, run):
    before = {"photo": [photo(5)] * 2, "fade": [photo(5) * level for level in steps(1, 0, 6)]}.get(lead_in)
    before, picture = before or [SCENES[lead_in](0)] * 2, on_grid(SCENES[kind](0))
    result, still = run(stylizer, before + [picture] * 12)[len(before) :], stylizer(picture)
    assert (result.std((2, 3)).mean(1) > 0.6 * min(still.std((2, 3)).mean(), picture.std((2, 3)).mean())).all()
    assert difference(result[-1:], still) < 2


@pytest.mark.parametrize("backdrop", ["black", "dark", "fog", "stars", "caption on white"])
def test_a_thing_that_enters_a_quiet_scene_keeps_its_detail(stylizer, backdrop):
    spot, thing = disc(14), on_grid(2 * scene(HEIGHT, WIDTH, 3) - 0.5)
    frames = [SCENES[backdrop](0).lerp(thing, spot.roll(max(0, 64 - 8 * step), 3) * disc(48)) for step in range(10)]
    result, still = as_clip(stylizer, frames)[-1:], stylizer(on_grid(frames[-1]))
    assert contrast(result, disc(11)) > 0.6 * contrast(still, disc(11))


@both_ways
@pytest.mark.parametrize("textured", [False, True])
def test_a_growing_disc_is_styled_whole(stylizer, textured, run):
    frames = [disc(radius) * (photo() if textured else 1) for radius in range(12, 44, 3)]
    assert not any(any(find_bars(frame)) for frame in frames)
    corners = reach(run(stylizer, frames)[..., :3, :3])
    assert corners.min() > 0.03
    assert corners.diff().abs().max() < 0.1


@both_ways
@pytest.mark.parametrize(("end", "speed"), [(0.0, 1), (1.0, 0)])
@pytest.mark.parametrize("shape", ["out", "in", "dip", "dip to another shot"])
def test_fades_stay_fades(stylizer, shape, speed, end, run):
    out, back = [1.0] * 2 + steps(1, 0, 9), [0.0, *steps(0, 1, 9), *[1.0] * 7]
    levels = {"out": out, "in": back}.get(shape, out + back)
    shots = panning(len(levels), HEIGHT, WIDTH, 0, speed)
    if shape == "dip to another shot":
        shots[len(out) :] = panning(len(back), HEIGHT, WIDTH, 1, speed)
    result = run(stylizer, [faded(shot, level, end) for shot, level in zip(shots, levels, strict=True)])
    shown = reach(result, end) / reach(stylizer(torch.cat(shots)), end)
    assert (shown - torch.tensor(levels)).abs().max() < 0.25
    assert (shown.diff() * torch.tensor(levels).diff().sign()).min() > -0.02
    assert shown[torch.tensor(levels) == 0].max() < 1e-3
    assert shape == "out" or shown[-1] == pytest.approx(1, abs=0.05)


@both_ways
@pytest.mark.parametrize("length", [4, 9])
def test_a_subtitle_outlasts_a_fade(stylizer, length, run):
    levels = steps(1, 0, length) + [0] * 4 + steps(0, 1, length)
    result = run(stylizer, [subtitled(photo() * level, "so") for level in levels])
    shown = reach(result[:, :, :40])
    assert (shown / shown[0] - torch.tensor(levels)).abs().max() < 0.15
    assert difference(result[length : length + 1], on_grid(subtitled(0 * photo(), "so"))) < 0.5


@both_ways
@pytest.mark.parametrize("kind", ["title", "dark"])
def test_a_quiet_scene_fades_in_to_its_still_and_out_again(stylizer, kind, run):
    levels = steps(0, 1, 8) + [1.0] * 12 + steps(1, 0, 8)
    result = run(stylizer, [SCENES[kind](0) * level for level in levels])
    assert difference(result[19:20], stylizer(on_grid(SCENES[kind](0)))) < 2
    shown = reach(result) / reach(result).max()
    assert shown[:20].diff().min() > -0.03
    assert (shown[20:] - torch.tensor(levels[20:])).abs().max() < 0.35
    assert shown[20:].diff().max() < 0.03


@pytest.mark.parametrize("level", [0.14, 0.5])
def test_a_dimmed_room_stays_as_dim(stylizer, level):
    frames = [noisy(photo() * each, seed) for seed, each in enumerate(steps(1, level, 5) + [level] * 20)]
    shown = reach(stylize_batch(stylizer, torch.cat(frames), ClipOptions(fps=1)))
    assert (shown[4:] / shown[0]).tolist() == pytest.approx([level] * 21, abs=0.05)


def test_lights_that_come_up_are_followed(stylizer):
    levels = steps(0.1, 0.4, 8) + [0.4] * 14
    frames = [noisy(photo() * level, seed) for seed, level in enumerate(levels)]
    assert abs(as_clip(stylizer, frames)[-1].mean() - stylizer(frames[-1]).mean()) < 0.04


def test_turning_to_a_dark_corner_is_no_fade(stylizer):
    wide = torch.cat([photo(), 0.3 * scene(HEIGHT, 3 * WIDTH, 1)], 3)
    frames = [on_grid(wide[..., left : left + WIDTH]) for left in range(0, 3 * WIDTH, 12)]
    stream = Stream(stylizer, 1)
    results = [stream.push(frame, cut=False) for frame in frames]
    assert reach(results[-1]) == pytest.approx(reach(stylizer(frames[-1])), rel=0.12)


PADDINGS = [(0, 0, 10, 11), (14, 14, 0, 0), (50, 50, 0, 0), (8, 8, 6, 6)]


@pytest.mark.parametrize("padding", PADDINGS)
def test_bars_stay_black_and_skew_nothing(stylizer, padding):
    frames, mask = panning(3, 64, 96), torch.linspace(0, 1, 96).expand(1, 1, 64, 96)
    assert torch.equal(
        as_clip(stylizer, [F.pad(frame, padding) for frame in frames]), F.pad(as_clip(stylizer, frames), padding)
    )
    barred = stylizer(F.pad(frames[0], padding), F.pad(mask, padding, value=1))
    assert torch.equal(barred, F.pad(stylizer(frames[0], mask), padding))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("padding", PADDINGS)
def test_bars_are_found_through_noise_and_codecs(tmp_path, padding, seed):
    left, right, top, bottom = padding
    picture = F.pad(scene(64 - (top + bottom) % 2, 96, seed), padding)
    jpeg = io.BytesIO()
    Image.fromarray((picture[0] * 255).byte().permute(1, 2, 0).numpy()).save(jpeg, "JPEG", quality=75)
    versions = {
        "noise": noisy(picture, seed),
        "lifted black": noisy(picture * 219 / 255 + 16 / 255, seed, 1),
        "dark": on_grid(picture * 0.08),
        "opaque": F.pad(picture, (0, 0, 0, 0, 0, 1), value=1),
        "jpeg": torch.from_numpy(np.array(Image.open(jpeg))).permute(2, 0, 1)[None],
        "h264": read_clip(write_clip(tmp_path / "clip.mp4", [picture]))[0],
    }
    assert {name: find_bars(each) for name, each in versions.items()} == dict.fromkeys(
        versions, Bars(top, bottom, left, right)
    )


@pytest.mark.parametrize("seed", range(4))
def test_other_black_edges_are_no_bars(seed):
    rows = torch.linspace(-1, 1, 216)[:, None]
    pictures = {kind: make(seed) for kind, make in SCENES.items() if not kind.endswith("box")} | {
        "large title": lettering("HELLO", 120 + 10 * seed, 0.5, 180, 320),
        "lines of text": sum(lettering("mmmmmmmmm", 14, place) for place in (0.3, 0.5, 0.7)),
        "vignette": scene(216, 300, seed) * (1 - 1.4 * rows.abs()).clamp(0, 1) ** (1 + seed % 2),
        "card": F.pad(torch.ones(1, 3, 40, 70), (13, 13, 7, 7)),
        "logo": F.pad(scene(20, 30, seed), (33, 33, 17, 17)),
        "stripe": F.pad(scene(12, 96, seed), (0, 0, 21, 21)),
        "transparent margins": F.pad(F.pad(photo(seed), (0, 0, 0, 0, 0, 1), value=1), (0, 0, 10, 10)),
    }
    assert [kind for kind, picture in pictures.items() if any(find_bars(on_grid(picture)))] == []


@both_ways
@pytest.mark.parametrize(("end", "bars_fade"), [(0.0, True), (1.0, True), (1.0, False)])
def test_bars_and_their_subtitles_last_through_fades(stylizer, end, bars_fade, run):
    def frame(index, level):
        picture, padding = scene(40, WIDTH), (0, 0, 12, 12)
        whole = faded(F.pad(picture, padding), level, end) if bars_fade else F.pad(faded(picture, level, end), padding)
        return on_grid(subtitled(whole) if 4 < index < 16 else whole)

    levels = steps(0, 1, 8) + [1.0] * 8 + steps(1, 0, 8)
    frames = torch.cat([frame(index, level) for index, level in enumerate(levels)])
    result, outside = run(stylizer, frames.split(1)), [*range(12), *range(52, 64)]
    assert difference(result[:, :, outside], frames[:, :, outside]) < 0.01
    shown = reach(result[:, :, 12:52], end)
    assert (shown / shown[15] - torch.tensor(levels)).abs().max() < 0.25


def test_bars_go_when_the_picture_enters_them_and_come_only_to_stay(stylizer):
    whole = panning(16, 64, 96)
    barred = [F.pad(frame[:, :, 10:-10], (0, 0, 10, 10)) for frame in whole]
    stream = Stream(stylizer, FPS)
    frames = barred[:2] + whole[2:4] + barred[4:6] + whole[6:8] + barred[8:]
    black = [not stream.push(frame, cut=False)[:, :, :10].any() for frame in frames]
    assert black == [True] * 2 + [False] * 11 + [True] * 3


def test_a_batch_may_mix_pictures_with_and_without_bars(stylizer):
    pictures = [photo(), on_grid(SCENES["letterbox"](0)), SCENES["pillarbox"](0), photo(1)]
    assert difference(stylizer(torch.cat(pictures)), torch.cat([stylizer(each) for each in pictures])) < 0.01


def test_a_blend_covers_the_bars_too(pfn, painting):
    blended = Stylizer(pfn, painting, strength=0, edits=[Blend(photo(), 1)])(SCENES["pillarbox"](1))
    assert difference(blended, photo()) < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_a_stream_restored_at_any_frame_goes_on_exactly_and_does_not_grow(stylizer, method):
    levels = [0, 0.3, 0.6, 1, 1, 1, 0.5, 0, 0, 0.5, 1, 1]
    frames = [on_grid(F.pad(shot, (0, 0, 8, 8)) * level) for shot, level in zip(panning(12, 32), levels, strict=True)]
    stylizer, sizes = Stylizer(stylizer.pfn, stylizer.styles[0], method), []
    unbroken, memory = Stream(stylizer), Memory()
    for frame in with_cuts(Batch(torch.cat(frames), Fraction(FPS)).frames()):
        restored, file = Stream(stylizer, memory=memory), io.BytesIO()
        assert torch.equal(restored.push(frame), unbroken.push(frame))
        torch.save(restored.memory.saved(), file)
        memory = Memory(**torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        sizes.append(file.tell())
    assert sizes[-1] < 1.1 * sizes[3]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("level", [0.14, 0.6])
def test_a_caption_that_appears_within_a_shot_shows_at_once(stylizer, level, method):
    stylizer, letters = Stylizer(stylizer.pfn, stylizer.styles[0], method), lettering("Hello", 24)
    frames = [noisy(level * photo() + 0.3 * letters * (index > 1), index) for index in range(3)]
    on, beside = letters[0, 0] > 0.5, (F.max_pool2d(letters, 5, 1, 2)[0, 0] > 0.5) & (letters[0, 0] == 0)

    def legibility(picture):
        return picture[0][:, on].mean() - picture[0][:, beside].mean()

    stream = Stream(stylizer, FPS)
    results = [stream.push(frame, cut=False) for frame in frames]
    assert legibility(results[-1]) > 0.7 * legibility(stylizer(frames[-1])) > 0
