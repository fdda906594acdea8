"""Clips as people have them, through the video command."""

from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from media import as_bytes, beep_time, difference, panning, read_clip, scene, write_clip
from PIL import Image

from artflow_nodes import Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.pictures import to_image
from video import pipeline
from video.reading import decoding
from video.reading.pixels import PixelReader, planar_to_rgb
from video.writing import Encoding
from video.writing.pixels import PixelWriter, rgb_to_planar

GREEN = torch.tensor([40, 180, 60])[None, :, None, None] / 255


def test_a_clip_is_styled_whole_with_its_sound(artflow_video, style_path, tmp_path):
    source = write_clip(tmp_path / "take:1.mp4", panning(15), sound=["aac"])
    artflow_video(source, style_path)
    frames, times = read_clip(tmp_path / "take:1_style.mp4")
    assert times == pytest.approx([k / 25 for k in range(15)])
    first, stylizer = read_clip(source)[0][0], Stylizer(load_pfn(DEFAULT_MODEL), style_path)
    assert difference(frames[0], stylizer(first[None])[0]) < difference(frames[0], first) / 3
    assert beep_time(tmp_path / "take:1_style.mp4") == pytest.approx(0.4, abs=0.01)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov", ".webm"])
@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "aac"), ("a.mov", "pcm_mulaw"), ("a.ts", "mp2")])
def test_uneven_times_and_sound_stay_in_step(copy, tmp_path, suffix, name, codec):
    times = [0, 17, 127, 160, 300, 320, 400, 555, 600]
    late = 0 if name == "a.mov" else 3_600_000
    source = write_clip(tmp_path / name, panning(9), [late + time for time in times], [codec])
    output = copy(source, "out" + suffix)
    shown = read_clip(output)[1]
    assert shown[0] < 0.06
    assert [time - shown[0] for time in shown] == pytest.approx([time / 1000 for time in times], abs=0.002)
    assert beep_time(output) - shown[0] == pytest.approx(beep_time(source) - read_clip(source)[1][0], abs=0.025)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_an_edit_list_hides_the_start_of_both_tracks(copy, tmp_path, suffix):
    source = write_clip(tmp_path / "a.mp4", panning(20), [40 * k - 280 for k in range(20)], ["aac"])
    output = copy(source, "out" + suffix)
    frames, times = read_clip(output)
    assert difference(frames, torch.cat(panning(20)[7:])) < 4
    assert beep_time(output) - times[0] == pytest.approx(0.12, abs=0.02)


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_streams_without_presentation_times(copy, tmp_path, name):
    def in_frames(_, stream):
        stream.time_base = stream.codec_context.time_base = Fraction(1, 25)

    frames, times = read_clip(copy(write_clip(tmp_path / name, panning(12, speed=3), prepare=in_frames)))
    assert times == pytest.approx([k / 25 for k in range(12)])
    assert difference(frames, torch.cat(panning(12, speed=3))) < 4


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_and_mirroring(copy, tmp_path, turns, mirrored):
    def turn(_, stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    if not hasattr(av.VideoStream, "set_display_rotation"):
        pytest.skip("this PyAV cannot write the test's input")
    output = copy(write_clip(tmp_path / "a.mp4", [scene()], prepare=turn))
    shown = scene().rot90(turns, (2, 3))
    assert difference(read_clip(output)[0], shown.flip(3) if mirrored else shown) < 4


def test_wide_pixels_become_square(copy, tmp_path):
    def widen(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    assert read_clip(copy(write_clip(tmp_path / "a.mp4", panning(2), prepare=widen)))[0].shape == (2, 3, 48, 96)


def test_interlacing_is_removed(copy, tmp_path):
    def interlace(_, stream):
        stream.codec_context.options = {"crf": "8", "flags": "+ildct", "x264-params": "tff=1"}

    fields = panning(12, 64, 96, speed=6)
    frames = [
        torch.where(torch.arange(64)[:, None] % 2 == 0, a, b) for a, b in zip(fields[::2], fields[1::2], strict=True)
    ]
    result, times = read_clip(copy(write_clip(tmp_path / "a.mp4", frames, prepare=interlace)))
    assert times == pytest.approx([k / 25 for k in range(6)])
    assert (
        min(difference(result, torch.cat(fields[k::2])) for k in (0, 1))
        < difference(torch.cat(frames), torch.cat(fields[::2])) / 2
    )


def test_joined_recordings_of_two_sizes_and_layouts(copy, tmp_path):
    parts = [
        write_clip(tmp_path / f"{side}.ts", panning(15, side, 2 * side), sound=["mp2"], layout=layout)
        for side, layout in ((48, "mono"), (32, "stereo"))
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames, times = read_clip(copy(tmp_path / "a.ts"))
    assert frames.shape == (30, 3, 48, 96)
    assert np.diff(times) == pytest.approx(0.04, abs=0.002)


def flat_yuv(path, values, size=(32, 32), pixel_format="yuv420p", **tags):
    frame = av.VideoFrame(*size, pixel_format)
    for plane, value in zip(frame.planes, values, strict=True):
        np.frombuffer(plane, np.uint16 if "10" in pixel_format else np.uint8)[:] = value
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=size[0], height=size[1], pix_fmt=pixel_format)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ((138, 89, 71), {"colorspace": 1}),
        ((138, 89, 71), {"size": (1280, 16)}),
        ((123, 96, 75), {"colorspace": 6, "size": (1280, 16)}),
        ((123, 96, 75), {}),
        ((142, 84, 64), {"colorspace": 1, "color_range": 2}),
        ((115, 193, 118), {"colorspace": 8, "color_range": 2}),
        ((591, 379, 423), {"colorspace": 9, "color_primaries": 9, "pixel_format": "yuv420p10le"}),
        ((550, 358, 286), {"colorspace": 1, "pixel_format": "yuv420p10le"}),
    ],
)
def test_one_green_however_it_is_stored(copy, tmp_path, values, options):
    frames, _ = read_clip(copy(flat_yuv(tmp_path / "a.mp4", values, **options)))
    assert (frames - GREEN * 255).abs().max() <= 3


@pytest.mark.parametrize(("transfer", "grey", "white", "highlight"), [(18, 0.38, 0.75, 0.95), (16, 0.38, 0.58, 0.75)])
def test_hdr_is_tone_mapped(copy, tmp_path, transfer, grey, white, highlight):
    """The signal levels of an 18% card and of white paper are BT.2408's."""

    def shown(signal):
        tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
        source = flat_yuv(tmp_path / "a.mp4", (round(64 + 876 * signal), 512, 512), pixel_format="yuv420p10le", **tags)
        return read_clip(copy(source, "out.mp4", "--overwrite"))[0].float().mean()

    assert shown(0) < 2
    assert 100 < shown(grey) < 125
    assert 215 < shown(white) < shown(highlight) - 10 < 245


def test_five_passes_do_not_drift(copy, tmp_path):
    clip = source = write_clip(tmp_path / "a.mp4", [scene() * 0.8 + 0.2 * GREEN] * 2)
    for number in range(5):
        clip = copy(clip, f"{number}.mp4")
    assert (read_clip(clip)[0].float() - read_clip(source)[0]).mean((0, 2, 3)).abs().max() < 1


def test_the_formulas_for_a_gpu_match_ffmpegs():
    picture, cpu = (
        as_bytes(torch.nn.functional.interpolate(scene(16, 24), scale_factor=4, mode="bicubic")),
        torch.device("cpu"),
    )
    ours, theirs = rgb_to_planar(picture, "yuv420p"), PixelWriter(Encoding("", "yuv420p", (64, 96), {})).frame(picture)
    assert np.abs(ours.to_ndarray().astype(int) - theirs.to_ndarray()).mean() < 0.5
    ours.colorspace = 1
    assert difference(planar_to_rgb(ours, 1, (64, 96), cpu), PixelReader((64, 96), False, cpu).read(ours)) < 1


def test_tracks_and_chapters_are_kept_and_location_is_not(copy, tmp_path):
    def describe(container, stream):
        container.metadata["location"] = stream.metadata["location"] = "+51.5-000.1/"
        chapter = {"id": 1, "start": 200, "end": 600, "time_base": Fraction(1, 1000), "metadata": {"title": "Beach"}}
        container.set_chapters([chapter])

    plain = write_clip(tmp_path / "plain.mkv", panning(15), sound=["aac", "flac"], prepare=describe)
    (tmp_path / "a.srt").write_text("1\n00:00:00,200 --> 00:00:00,500\nHello\n")
    with (
        av.open(str(plain)) as a,
        av.open(str(tmp_path / "a.srt")) as b,
        av.open(str(tmp_path / "a.mkv"), "w") as joined,
    ):
        streams = {each: joined.add_stream_from_template(each) for each in (*a.streams, *b.streams)}
        for old, new in streams.items():
            new.metadata.update(old.metadata)
        describe(joined, joined.streams[0])
        for packet in (*b.demux(), *a.demux()):
            if packet.size:
                packet.stream = streams[packet.stream]
                joined.mux(packet)
    for suffix in (".mkv", ".mp4"):
        output = copy(tmp_path / "a.mkv", "out" + suffix)
        assert b"+51.5" not in output.read_bytes()
        assert (b"Hello" in output.read_bytes()) == (suffix == ".mkv") == ("subtitle" not in copy.notices)
        with av.open(str(output)) as result:
            assert [track.language for track in result.streams.audio] == ["eng", "fra"]
            assert [chapter["metadata"]["title"] for chapter in result.chapters()] == ["Beach"]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_start_duration_size_and_compare(copy, tmp_path, name):
    frames = panning(75)
    source = write_clip(
        tmp_path / name, frames, sound=["aac"], prepare=lambda _, stream: stream.codec_context.options.update(g="5")
    )
    result, times = read_clip(copy(source, "late.mp4", "--start", "0:02.4", "--duration", 0.2))
    assert difference(result[-5:], torch.cat(frames[60:65])) < 6
    assert times[0] == 0
    output = copy(source, "out.mp4", "--start", 0.2, "--duration", 0.4, "--max-size", 32, "--compare")
    assert read_clip(output)[0].shape[1:] == (3, 24, 64)
    assert beep_time(output) == pytest.approx(0.2, abs=0.025)
    with av.open(str(output)) as container:
        assert container.duration / 1e6 == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(("codec", "suffix"), [("hevc", ".mp4"), ("av1", ".webm"), ("vp9", ".mkv"), ("prores", ".mov")])
def test_codecs_join_their_segments(copy, tmp_path, monkeypatch, codec, suffix):
    monkeypatch.setattr("video.writing.segments.LONGEST", 3)
    frames = panning(7, 64, 96, speed=4)
    output = copy(write_clip(tmp_path / "a.mp4", frames), "out" + suffix, "--codec", codec)
    assert difference(read_clip(output)[0], torch.cat(frames)) < 5


def test_sequences_go_in_and_out_in_natural_order_with_alpha(copy, tmp_path):
    frames = [as_bytes(torch.cat([frame, frame[:, :1]], 1)) for frame in panning(11, 21, 33)]
    for number, frame in enumerate(frames):
        write_picture(tmp_path / "in" / f"shot{number}.png", frame)
    copy(tmp_path / "in", "out/%03d.png")
    assert torch.equal(
        torch.cat([read_picture(path) for path in sorted((tmp_path / "out").iterdir())]), torch.cat(frames)
    )
    result, times = read_clip(copy(tmp_path / "out/%03d.png", "odd.mp4", "--fps", 10))
    assert (result.shape, times[-1]) == ((11, 3, 22, 34), 1)
    assert "flattened" in copy.notices
    copy(tmp_path / "in", "out/%03d.png", "--overwrite", "--duration", 0.125)
    assert "8 older pictures" in copy.notices
    assert len(list((tmp_path / "out").iterdir())) == 11


def test_a_gif_keeps_its_delays(copy, tmp_path):
    frames, delays = [to_image(frame) for frame in panning(4, speed=5)], [100, 50, 400, 1500]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:], duration=delays)
    with Image.open(copy(tmp_path / "a.gif", "out.gif")) as result:
        assert [(result.seek(k), result.info["duration"])[1] for k in range(result.n_frames)] == delays
    with av.open(str(copy(tmp_path / "a.gif"))) as container:
        assert container.duration == 2_050_000


def test_a_clip_of_masks_follows_a_trim(artflow_video, style_path, tmp_path):
    for number, frame in enumerate(panning(4)):
        write_picture(tmp_path / f"in/{number}.png", frame)
        write_picture(tmp_path / f"masks/{number}.png", torch.full((1, 3, 4, 4), float(number == 2)))
    options = ["--mask", tmp_path / "masks", "--fps", 1, "--start", 1]
    artflow_video(tmp_path / "in", style_path, *options, "-o", tmp_path / "out/%d.png")
    same = [torch.equal(*(read_picture(tmp_path / f"{side}/{k}.png") for side in ("in", "out"))) for k in (1, 2, 3)]
    assert same == [True, False, True]


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_clip_that_is_too_large_to_hold_gives_the_same_frames(copy, tmp_path, monkeypatch, codec):
    source = write_clip(tmp_path / "in.mp4", [*panning(9), *panning(9, seed=5)])
    held = read_clip(copy(source, "held.mp4", "--codec", codec))[0]
    monkeypatch.setattr(decoding, "_LARGE_FRAME_PIXELS", 0)
    monkeypatch.setattr(pipeline, "with_cuts", None)
    parked = copy(source, "parked.mp4", "--codec", codec)
    assert difference(read_clip(parked)[0], held) < 1.5
    assert b"rc_lookahead=1 " in parked.read_bytes() or codec == "hevc"  # x264 writes its settings into the file.
    assert len(list(tmp_path.iterdir())) == 3
