import copy
from fractions import Fraction

import pytest
import torch
from media import difference, panning, scene

from artflow_nodes import Stylizer
from artflow_nodes.controls import ClipOptions
from video.clips import stylize_batch
from video.reading.sequences import Batch
from video.steadying.shots import with_cuts


def styled(stylizer, frames, masks=(), **options):
    stylizer = copy.copy(stylizer)
    clip = ClipOptions(fps=options.pop("fps", 24))
    stylizer.controls = stylizer.controls.changed(**options)
    return stylize_batch(stylizer, torch.cat(frames), clip, masks)


def noisy(frames, level=2):
    generator = torch.Generator().manual_seed(0)
    return [(frame + level / 255 * torch.randn(frame.shape, generator=generator)).clamp(0, 1) for frame in frames]


def cuts(frames, fps=24):
    return [
        index for index, frame in enumerate(with_cuts(Batch(torch.cat(frames), Fraction(fps)).frames())) if frame.cut
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("fps", [1, 10, 60])
def test_cuts_are_found(seed, fps):
    frames = panning(22, seed=seed) + panning(20, seed=seed + 10, speed=2) + panning(1, seed=seed + 20)
    assert cuts(noisy(frames), fps) == [22, 42]


@pytest.mark.parametrize("flash", [lambda x: x * 0 + 1, lambda x: (x + 0.5).clamp(0, 1)])
def test_flashes_fades_and_fast_pans_are_not_cuts(flash):
    frames = panning(20)
    frames[9:11] = map(flash, frames[9:11])
    assert cuts(frames) == []
    assert cuts([frame * (1 - k / 19) for k, frame in enumerate(panning(20))]) == []
    assert cuts(panning(20, speed=12)) == []


def test_a_cut_forgets_the_shot_before(stylizer):
    second = [frame**2 for frame in panning(5, seed=1)]
    assert torch.equal(styled(stylizer, panning(6) + second)[6:], styled(stylizer, second))


@pytest.mark.parametrize("flash", [lambda x: x * 0 + 1, lambda x: (x + 0.4).clamp(0, 1)])
def test_a_flash_leaves_no_trace(stylizer, flash):
    frames = noisy([scene() * 0.7] * 14, 0.5)
    plain = styled(stylizer, frames)
    frames[6:8] = map(flash, frames[6:8])
    flashed = styled(stylizer, frames)
    assert flashed[6].mean() > plain[6].mean() + 0.15
    assert difference(flashed[8:], plain[8:]) < 3


def test_a_bright_object_does_not_pump_the_background(stylizer):
    frames = [scene(64, 320) * 0.5 for _ in range(16)]
    for index, frame in enumerate(frames):
        frame[..., 8:56, : 5 * index] = 1

    def pumping(steadiness):
        result = styled(stylizer, frames, steadiness=steadiness)
        return difference(result[-1, ..., 240:], result[0, ..., 240:])

    assert pumping(0.7) < pumping(0) / 4


def test_identical_frames_give_identical_results(stylizer):
    frames = panning(4)
    result = styled(stylizer, frames + frames[-1:] * 3)
    assert all(torch.equal(result[3], later) for later in result[4:])


def test_smoothing_goes_by_time(stylizer):
    def last(fps):
        frames = [scene().lerp(scene(seed=1) ** 3, k / fps) for k in range(fps + 1)]
        return styled(stylizer, frames, fps=fps)[-1].mean((1, 2))

    alone = stylizer(scene(seed=1) ** 3)[0].mean((1, 2))
    assert (last(12) - last(48)).abs().max() < (last(48) - alone).abs().max() / 3


def test_noise_does_not_become_shimmer(stylizer):
    frames = noisy(panning(12, 64, 96, speed=2))

    def shimmer(clip):
        return difference(clip[4:-1, ..., 18:-16], clip[5:, ..., 16:-18])

    source = shimmer(torch.cat(frames))
    assert shimmer(styled(stylizer, frames)) - source < (shimmer(styled(stylizer, frames, steadiness=0)) - source) / 2


def test_a_moving_thing_leaves_no_trail(stylizer, monkeypatch):
    frames = [scene(64, 192) for _ in range(5)]
    for index, frame in enumerate(frames):
        frame[..., 20:44, 36 * index : 36 * index + 16] = 1
    steadied = styled(stylizer, frames)
    monkeypatch.setattr("video.stream._BRUSHWORK_SECONDS", 1e-6)
    last_place = (-1, ..., slice(22, 42), slice(110, 122))
    assert difference(steadied[last_place], styled(stylizer, frames)[last_place]) < 3


def test_steadiness_zero_is_frame_by_frame(stylizer):
    frames = panning(4)
    assert difference(styled(stylizer, frames, steadiness=0), stylizer(torch.cat(frames))) < 0.01


def test_a_morph_runs_from_one_style_to_the_next(pfn):
    stylizer = Stylizer(pfn, [scene(seed=1) * 0.4, scene(seed=2) * 0.4 + 0.6])
    means = styled(stylizer, [scene()] * 12, morph=True).mean((1, 2, 3))
    assert (means.diff() > 0).all()
    assert [means[0], means[-1]] == pytest.approx([0.2, 0.8], abs=0.06)
    assert stylizer.controls.weights is None


def test_each_frame_can_have_its_own_mask(stylizer):
    frames, masks = panning(3), torch.zeros(3, 1, 48, 64)
    masks[1, ..., :32] = masks[2, ..., 32:] = 1
    changed = (styled(stylizer, frames, [masks]) != torch.cat(frames)).any(1, keepdim=True)
    assert torch.equal(changed, masks > 0)
