"""The public stream, which has no look-ahead."""

import runpy

import pytest
import torch
from media import ROOT, as_bytes, difference, panning, read_clip, scene, write_clip

from artflow_nodes import ArtFlowError, Controls, Stylizer, load_pfn, load_picture
from artflow_nodes.controls import ClipOptions
from video import Stream
from video.clips import stylize_batch

WEBCAM = ROOT / "examples" / "webcam.py"


def pushed(stylizer, frames, fps=24, **arguments):
    stream = Stream(stylizer, fps)
    return torch.cat([stream.push(frame, **arguments) for frame in frames])


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_cuts_that_a_look_ahead_finds(stylizer, seed):
    frames = panning(4, seed=seed) + panning(4, seed=seed + 10, speed=3) + panning(2, seed=seed + 20)
    result = pushed(stylizer, frames)
    assert torch.equal(result, stylize_batch(stylizer, torch.cat(frames), ClipOptions(fps=24)))
    assert torch.equal(result[4:5], stylizer(frames[4]))


def test_a_fast_pan_on_twos_is_no_run_of_cuts(stylizer):
    frames = [frame for frame in panning(6, speed=12) for _ in range(2)]
    assert difference(pushed(stylizer, frames)[-1:], stylizer(frames[-1])) > 1


def test_a_caller_may_say_where_the_cuts_are(stylizer):
    frames = [*panning(2), scene(48, 64, seed=7)]
    assert torch.equal(pushed(stylizer, frames, cut=True)[1:2], stylizer(frames[1]))
    assert difference(pushed(stylizer, frames, cut=False)[2:], stylizer(frames[2])) > 1


def test_a_white_flash_leaves_no_trace(stylizer):
    frames = panning(7)
    flashed = pushed(stylizer, [*frames[:4], torch.ones_like(frames[0]), *frames[4:]])
    assert flashed[4].min() == 1
    assert difference(flashed[5:], pushed(stylizer, frames)[4:]) < 1


def test_seconds_stand_in_for_the_rate(stylizer):
    frames = panning(3)
    assert torch.equal(pushed(stylizer, frames, seconds=0.5), pushed(stylizer, frames, fps=2))
    assert not torch.equal(pushed(stylizer, frames, seconds=0.5), pushed(stylizer, frames))


def test_the_caller_may_reuse_the_frame_and_draw_on_the_result(stylizer):
    frames = [as_bytes(frame) for frame in panning(3)]
    frames.append(frames[-1])
    stream, buffer = Stream(stylizer), torch.empty_like(frames[0])
    for frame, expected in zip(frames, pushed(stylizer, frames).split(1), strict=True):
        result = stream.push(buffer.copy_(frame))
        assert torch.equal(result, expected)
        result.zero_()


@pytest.mark.parametrize("method", ["wct", "brush"])
def test_size_type_and_controls_may_change_from_frame_to_frame(stylizer, method):
    stream, frame = Stream(stylizer), scene(48, 64)
    stream.push(frame, Controls("adain"))
    assert stream.push(frame, method=method).shape == frame.shape
    assert torch.equal(stream.push(frame, method=method, stroke=2), stylizer(frame, method=method, stroke=2))
    assert stream.push(as_bytes(frame), method=method).dtype == torch.uint8
    assert torch.equal(stream.push(frame, strength=0), frame)
    assert torch.equal(stream.push(frame[..., :40], method=method), stylizer(frame[..., :40], method=method))


def test_a_picture_comes_back_as_a_picture(stylizer, style_path):
    picture = load_picture(style_path)
    assert torch.equal(Stream(stylizer).push(picture).pixels, stylizer(picture).pixels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stylizer: Stream("painting.jpg"), "needs a Stylizer"),
        (lambda stylizer: Stream(stylizer, 0), "fps must be"),
        (lambda stylizer: Stream(stylizer).push("frame.png"), "a picture must be"),
        (lambda stylizer: Stream(stylizer).push(scene(count=2)), "one frame at a time"),
        (lambda stylizer: Stream(stylizer).push(scene(), scene()), "must be a Controls"),
        (lambda stylizer: Stream(stylizer).push(scene(), seconds=-1), "seconds must be"),
        (lambda stylizer: Stream(stylizer).push(scene(), strenght=1), "a control"),
    ],
)
def test_mistakes_say_what_is_wanted(stylizer, call, message):
    with pytest.raises(ArtFlowError, match=message):
        call(stylizer)


def test_the_webcam_example_paints_a_file(tmp_path, style_path, monkeypatch):
    source, output = write_clip(tmp_path / "camera.mp4", panning(4), [500, 540, 620, 660]), tmp_path / "live.mp4"
    monkeypatch.setattr("sys.argv", ["webcam.py", str(style_path), str(source), str(output), "--width", "64"])
    runpy.run_path(str(WEBCAM), run_name="__main__")
    (frames, times), originals = read_clip(output), read_clip(source)[0]
    assert times == pytest.approx([0, 0.04, 0.12, 0.16])
    still = Stylizer(load_pfn("fast"), style_path)(originals[:1])
    # The encoder's loss, on so small a picture, is about a third of the change.
    assert difference(frames[:1], still) < difference(frames[:1], originals[:1]) / 2
    with pytest.raises(FileExistsError):
        runpy.run_path(str(WEBCAM), run_name="__main__")
