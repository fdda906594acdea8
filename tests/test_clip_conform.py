"""A result takes its source's place in an edit: timecode, reel, frame numbers and depth. And the public function."""

import random
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from clip_media import encode, greys
from media import ROOT, difference, panning, read_clip, write_clip

from artflow_nodes import ArtFlowError, Picture, load_picture, write_picture
from artflow_nodes.pictures import Metadata, read_header
from video import stylize_clip
from video.reading.timecode import Timecode

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("rate", "text", "frame"),
    [
        (25, "01:00:00:12", 90_012),
        (Fraction(24000, 1001), "01:00:00:00", 86_400),
        (NTSC, "00:01:00:00", 1800),
        (NTSC, "00:01:00;02", 1800),
        (NTSC, "00:10:00;00", 17_982),
        (NTSC, "01:00:00;00", 107_892),
        (2 * NTSC, "00:01:00;04", 3600),
    ],
)
def test_timecodes_count_frames_as_the_standard_does(rate, text, frame):
    timecode = Timecode.parse(text, rate)
    assert (timecode.frame, str(timecode)) == (frame, text)


def test_a_timecode_may_be_typed_loosely_but_lies_within_a_day():
    assert str(Timecode.parse(" 1:0:10:2\r\n", 25)) == "01:00:10:02"
    with pytest.raises(ArtFlowError, match="not a timecode"):
        Timecode.parse("25:00:00:00", 25)


@pytest.mark.parametrize(("rate", "zero"), [(24, "00:00:00:00"), (NTSC, "00:00:00;00"), (2 * NTSC, "00:00:00;00")])
def test_every_frame_has_its_own_timecode(rate, zero):
    midnight, chance = Timecode.parse(zero, rate), random.Random(0)
    for frame in [*range(1790, 1810), *range(17_975, 17_990), *chance.sample(range(-(10**6), 10**6), 500)]:
        assert Timecode.parse(str(midnight.after(frame)), rate).frames_since(midnight) == frame


def shot(path, timecode, rate=25, **details):
    """Frame N is at level 4N."""

    def label(_, stream):
        stream.metadata.update(timecode=timecode, reel_name="A001C003")

    return encode(path, greys(range(0, 200, 4)), rate=rate, prepare=label, options={"qp": "0"}, **details)


def labels(path):
    with av.open(str(path)) as container:
        return {name.lower(): value for stream in container.streams for name, value in stream.metadata.items()}


def frame_numbers(path):
    return (read_clip(path)[0].float().mean((1, 2, 3)) / 4).round().int().tolist()


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".mp4"])
@pytest.mark.parametrize(
    ("name", "rate", "first", "start", "expected", "frame"),
    [
        ("a.mov", 25, "10:00:00:00", 0, "10:00:00:00", 0),
        ("a.mov", 25, "10:00:00:20", 0.4, "10:00:01:05", 10),
        ("a.mov", 25, "23:59:59:20", "00:00:00:05", "00:00:00:05", 10),
        ("a.mov", NTSC, "00:00:59;20", "00:01:00:02", "00:01:00;02", 10),
        ("a.mov", NTSC, "01:00:00;00", 1, "01:00:01;00", 30),
        ("a.mkv", Fraction(24000, 1001), "01:00:00:00", "01:00:01:11", "01:00:01:11", 35),
    ],
)
def test_a_trim_moves_the_timecode(copy, tmp_path, suffix, name, rate, first, start, expected, frame):
    output = copy(shot(tmp_path / name, first, rate), "out" + suffix, "--start", start, "--duration", float(5 / rate))
    assert frame_numbers(output) == list(range(frame, frame + 5))
    assert read_clip(output)[1] == pytest.approx([float(number / rate) for number in range(5)], abs=0.0011)
    assert labels(output)["timecode"] == expected
    assert suffix == ".mp4" or labels(output)["reel_name"] == "A001C003"


@pytest.mark.parametrize(
    ("start", "cause"),
    [("09:59:59:00", "starts at 10:00:00:00"), ("10:00:00:25", "at 25 frames"), ("10:00:05:00", "no frames")],
)
def test_a_timecode_outside_the_clip_is_refused(artflow_video, style_path, tmp_path, start, cause):
    artflow_video(shot(tmp_path / "a.mov", "10:00:00:00"), style_path, "--start", start, fails=cause)


def test_strip_drops_the_timecode_and_reel(copy, tmp_path):
    output = copy(shot(tmp_path / "a.mov", "10:00:00:00"), "out.mov", "--strip")
    assert not {"timecode", "reel_name"} & set(labels(output))


def test_a_clip_with_no_timecode_counts_from_zero_and_gains_none(copy, tmp_path):
    output = copy(encode(tmp_path / "a.mp4", greys(range(0, 200, 4))), "out.mov", "--start", "00:00:01:20")
    assert frame_numbers(output) == [45, 46, 47, 48, 49]
    assert "timecode" not in labels(output)


@pytest.mark.parametrize("source", ["in", "in/v2_shot.%04d.png"])
def test_a_sequence_keeps_its_frame_numbers(copy, tmp_path, source):
    for number, frame in zip((1001, 1002, 1003, 1005), panning(4), strict=True):
        write_picture(tmp_path / f"in/v2_shot.{number}.png", frame)
    copy(tmp_path / source, "out/%05d.png", "--start", "00:00:00:01", "--fps", 23.976)
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == ["01002", "01003", "01005"]
    assert "missing after 1003" in copy.notices


def timecodes_in(folder):
    return [read_header(path).timecode for path in sorted(folder.iterdir())]


@pytest.mark.parametrize("suffix", [".dpx", ".exr"])
@pytest.mark.parametrize(
    ("rate", "expected"),
    [(25, ["19:59:59:24", "20:00:00:00", "20:00:00:01"]), (NTSC, ["10:00:59;29", "10:01:00;02", "10:01:00;03"])],
)
def test_the_timecode_goes_out_to_frames_and_back(copy, tmp_path, suffix, rate, expected):
    source = shot(tmp_path / "a.mov", str(Timecode.parse(expected[0], rate).after(-47)), rate)
    frames = copy(source, f"frames/%d{suffix}", "--start", expected[0])
    assert timecodes_in(frames.parent) == expected
    assert timecodes_in(copy(frames, f"again/%d{suffix}").parent) == expected
    assert timecodes_in(copy(frames, f"bare/%d{suffix}", "--strip").parent) == [""] * 3
    output = copy(frames, "out.mov", "--fps", float(rate), "--start", expected[1].replace(";", ":"))
    assert (labels(output)["timecode"], frame_numbers(output)) == (expected[1], [48, 49])


def test_a_timecode_finds_its_frame_across_a_gap(copy, tmp_path):
    for number in (1, 2, 5, 6):
        write_picture(
            tmp_path / f"in/{number}.dpx", Picture(panning(1)[0], 10, Metadata(timecode=f"01:00:00:0{number}"))
        )
    assert labels(copy(tmp_path / "in", "out.mov", "--start", "1:00:00:05"))["timecode"] == "01:00:00:05"


def test_frames_of_a_fast_clip_get_no_timecode(copy, tmp_path):
    frames = copy(shot(tmp_path / "a.mov", "10:00:00:00", 50), "frames/%d.exr", "--duration", 0.02)
    assert timecodes_in(frames.parent) == [""]


def test_a_start_late_in_the_last_frame_gives_that_frame(copy, tmp_path):
    for number, frame in enumerate(panning(2)):
        write_picture(tmp_path / f"in/{number}.png", frame)
    copy(tmp_path / "in", "out/%d.png", "--fps", 1, "--start", 1.9)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["1.png"]


def ten_bit_ramp(path, codec="libx264", pixel_format="yuv420p10le"):
    """Grey, with a step of one 10-bit level every four columns. An 8-bit step anywhere would leave a quarter."""
    luma = np.tile(np.arange(400, 464, dtype=np.uint16).repeat(4), (64, 1))
    frame = av.VideoFrame(256, 64, pixel_format)
    for plane, values in zip(frame.planes, (luma, 512, 512), strict=True):
        np.frombuffer(plane, np.uint16).reshape(plane.height, -1)[:, : plane.width] = values
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, width=256, height=64, pix_fmt=pixel_format)
        stream.codec_context.options = {"qp": "0"} if codec == "libx264" else {}
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def stored(path):
    """The codec, the bits and the first frame's luma."""
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        luma = np.frombuffer(frame.planes[0], np.uint16).reshape(frame.height, -1)[:, : frame.width]
        return container.streams.video[0].codec_context.codec.canonical_name, frame.format.components[0].bits, luma


@pytest.mark.parametrize("codec", [None, "hevc", "av1", "prores"])
def test_ten_bits_stay_ten(copy, tmp_path, codec):
    source = ten_bit_ramp(tmp_path / "a.mp4")
    name, bits, luma = stored(copy(source, "out.mkv", *["--codec", codec] * bool(codec)))
    assert (name, bits) == (codec or "h264", 10)
    assert len(np.unique(luma)) > 50
    assert np.abs(luma - stored(source)[2].astype(int)).mean() < 0.8


def test_prores_stays_prores_and_no_eight_bit_step_comes_with_styling(artflow_video, style_path, tmp_path):
    source = ten_bit_ramp(tmp_path / "a.mov", "prores_ks", "yuv422p10le")
    artflow_video(source, style_path, "--model", "fast", "--strength", 0.001)
    name, bits, luma = stored(tmp_path / "a_style.mov")
    assert (name, bits) == ("prores", 10)
    assert np.abs(luma - stored(source)[2].astype(int)).mean() < 0.5


@pytest.mark.parametrize(("suffix", "depth"), [(".dpx", 10), (".exr", 16), (".png", 16), (".tif", 16)])
def test_ten_bits_go_out_to_frames_and_back(copy, tmp_path, suffix, depth):
    source = ten_bit_ramp(tmp_path / "a.mp4")
    frames = copy(source, f"frames/%04d{suffix}")
    again = copy(frames, f"again/%04d{suffix}")
    assert load_picture(tmp_path / f"again/0001{suffix}").depth == depth
    assert np.array_equal(stored(copy(again, "out.mkv", "--codec", "prores"))[2][:, 1::4], stored(source)[2][:, 1::4])


def test_an_exr_sequence_keeps_its_light_above_white(copy, tmp_path):
    def light(path):
        with av.open(str(path)) as container:
            return np.stack([np.frombuffer(plane, np.float32) for plane in next(container.decode(video=0)).planes])

    frame = av.VideoFrame(64, 32, "gbrpf32le")
    for plane in frame.planes:
        np.frombuffer(plane, np.float32)[:] = np.geomspace(0.01, 16, 64 * 32)
    encoder = av.CodecContext.create("exr", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 32, "gbrpf32le"
    (tmp_path / "a.1001.exr").write_bytes(b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None))))
    copy(tmp_path / "a.%04d.exr", "b.%04d.exr")
    assert light(tmp_path / "b.1001.exr") == pytest.approx(light(tmp_path / "a.1001.exr"), rel=0.001)


def test_a_deep_webm_is_av1_unless_vp9_is_asked_for(copy, tmp_path):
    source = ten_bit_ramp(tmp_path / "a.mp4")
    assert stored(copy(source, "out.webm"))[:2] == ("av1", 10)
    assert "become 8" not in copy.notices
    copy(source, "vp9.webm", "--codec", "vp9")
    assert "10 bits a channel become 8" in copy.notices


def test_the_av1_encoder_prints_nothing(style_path, tmp_path, monkeypatch):
    """In a process of its own, since the encoder reads its setting once."""
    monkeypatch.delenv("SVT_LOG", raising=False)
    words = [ten_bit_ramp(tmp_path / "a.mp4"), style_path, "--method", "colour", "-o", tmp_path / "a.webm"]
    run = subprocess.run([sys.executable, "-m", "video.stylize", *words], cwd=ROOT, capture_output=True, check=True)
    assert b"Svt[" not in run.stderr


def test_frames_too_small_for_av1_are_refused(artflow_video, style_path, tmp_path):
    write_picture(tmp_path / "in/1.png", Picture(torch.rand(1, 3, 14, 14), 16))
    artflow_video(tmp_path / "in", style_path, "-o", tmp_path / "a.webm", fails="use --codec vp9")


def test_prores_4444_keeps_its_full_chroma(copy, tmp_path):
    with av.open(str(copy(ten_bit_ramp(tmp_path / "a.mov", "prores_ks", "yuv444p10le"), "out.mov"))) as container:
        assert next(container.decode(video=0)).format.name.startswith("yuv444")


def test_a_deep_clip_with_transparency_keeps_both_in_matroska(copy, tmp_path):
    write_picture(tmp_path / "in/1.png", Picture(torch.rand(1, 4, 32, 32), 16))
    with av.open(str(copy(tmp_path / "in", "out.mkv"))) as container:
        assert [each.bits > 8 for each in next(container.decode(video=0)).format.components] == [True] * 4


def test_the_function_gives_what_the_command_gives(artflow_video, style_path, stylizer, tmp_path):
    source, calls = write_clip(tmp_path / "a.mp4", panning(8), sound=["aac"]), []
    artflow_video(source, style_path, "--start", 0.08, "--model", "fast", "--precision", "fp32", "--device", "cpu")
    notices = stylize_clip(
        str(source), tmp_path / "b.mp4", stylizer, start=0.08, progress=lambda *counts: calls.append(counts)
    )
    assert (notices, calls) == ([], [(done, 6) for done in range(1, 7)])
    assert difference(read_clip(tmp_path / "b.mp4")[0], read_clip(tmp_path / "a_style.mp4")[0]) < 1


def test_the_function_takes_a_mask_and_returns_notices(stylizer, tmp_path):
    write_picture(tmp_path / "in/1.png", frame := panning(1, 47, 64)[0])
    (notice,) = stylize_clip(tmp_path / "in", tmp_path / "a.mp4", stylizer, mask=torch.zeros(4, 4), quality=100)
    assert "64x48" in notice
    assert difference(read_clip(tmp_path / "a.mp4")[0][:, :, :47], frame) < 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"source": b"a.mp4"}, "must be a path"),
        ({"stylizer": "wave.jpg"}, "must be a Stylizer"),
        ({"strenght": 1}, "an option must be one of"),
        ({"start": "soon"}, "not a timecode"),
        ({"duration": "1"}, "must be a number"),
        ({"fps": 10}, "own frame rate"),
        ({"mask": ["a.png", "b.png"]}, "2 masks"),
        ({"output": "taken.mp4"}, "already exists"),
        ({"output": "a.mp4", "overwrite": True}, "is an input"),
    ],
)
def test_the_function_refuses_bad_arguments(stylizer, tmp_path, monkeypatch, changes, cause):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "a.mp4", panning(2))
    (tmp_path / "taken.mp4").write_text("mine")
    with pytest.raises(ArtFlowError, match=cause):
        stylize_clip(**{"source": "a.mp4", "output": "b.mp4", "stylizer": stylizer, **changes})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "taken.mp4"]
