"""What a clip keeps by default (alpha, loops, channels, fonts), and what it never keeps (a position)."""

import av
import numpy as np
import pytest
import torch
from clip_media import RATE, clapper, duration_of, encode, greys, sound_of, subtitled
from media import as_bytes, difference, panning, read_clip, write_clip
from PIL import Image, ImageSequence

from artflow_nodes import write_picture
from artflow_nodes.controls import ClipOptions
from video.reading import open_source
from video.writing import clip_suffix
from video.writing.positions import holds_position

FONT = b"\0\1\0\0" + bytes(range(200))


def cut_outs(count=3):
    """RGBA frames that are clear on the left, half clear in the middle and opaque on the right."""
    alpha = torch.tensor([0, 0.5, 1, 1]).repeat_interleave(16).expand(1, 1, 48, 64)
    frames = (as_bytes(torch.cat([frame, alpha], 1)) for frame in panning(count, speed=5))
    return [frame[0].permute(1, 2, 0).contiguous().numpy() for frame in frames]


def animation(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def pixels_of(path):
    return torch.cat([frame.pixels for frame in open_source(path, ClipOptions()).frames()])


def assert_alpha_is_kept(path):
    pixels = pixels_of(path)
    pixels = pixels if pixels.dtype == torch.uint8 else as_bytes(pixels)
    expected = torch.from_numpy(np.stack(cut_outs())).permute(0, 3, 1, 2)
    assert pixels.shape == expected.shape
    assert difference(pixels[:, 3], expected[:, 3]) < 1
    assert difference(pixels[..., 20:], expected[..., 20:]) < 6


@pytest.fixture
def beside(artflow_video, style_path, tmp_path):
    """Runs the command with no -o, and gives the one new file."""

    def run(source, *options):
        before = set(tmp_path.iterdir())
        assert not artflow_video(source, style_path, "--strength", 0, *options)
        (output,) = set(tmp_path.iterdir()) - before
        return output

    return run


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "suffix"),
    [
        ("a.mov", "prores_ks", "yuva444p10le", ".mov"),
        ("a.mov", "qtrle", "argb", ".mov"),
        ("a.webm", "libvpx-vp9", "yuva420p", ".webm"),
        ("a.mkv", "ffv1", "bgra", ".mkv"),
        ("a.avi", "png", "rgba", ".mov"),
        ("a.mp4", "png", "rgba", ".mov"),
    ],
)
def test_a_video_keeps_its_alpha_by_default(beside, tmp_path, monkeypatch, name, codec, pixel_format, suffix):
    monkeypatch.setattr("video.writing.segments.LONGEST", 2)
    output = beside(encode(tmp_path / name, cut_outs(), "rgba", codec, pixel_format))
    assert output.suffix == suffix
    assert_alpha_is_kept(output)


@pytest.mark.parametrize("suffix", [".png", ".apng", ".webp", ".avif", ".avifs"])
def test_an_animation_keeps_its_format_alpha_and_delays_by_default(beside, tmp_path, suffix):
    output = beside(animation(tmp_path / f"a{suffix}", cut_outs(), duration=[100, 30, 1500], quality=100))
    assert output.suffix == suffix
    assert_alpha_is_kept(output)
    with Image.open(output) as result:
        assert [(frame.load(), frame.info["duration"])[1] for frame in ImageSequence.Iterator(result)] == [
            100,
            30,
            1500,
        ]


def test_frames_with_alpha_keep_it_by_default_and_in_webm(beside, copy, tmp_path):
    for number, frame in enumerate(cut_outs()):
        write_picture(tmp_path / f"in/{number}.png", torch.from_numpy(frame).permute(2, 0, 1)[None])
    assert_alpha_is_kept(beside(tmp_path / "in"))
    assert_alpha_is_kept(copy(tmp_path / "in", "out.webm"))
    assert not copy.notices


@pytest.mark.parametrize(
    ("suffix", "loop", "plays"),
    [
        (".gif", None, 1),
        (".gif", 1, 2),
        (".gif", 0, 0),
        (".png", 1, 1),
        (".png", 2, 2),
        (".webp", 3, 3),
        (".webp", 0, 0),
    ],
)
def test_an_animation_plays_as_often_in_every_format(copy, tmp_path, suffix, loop, plays):
    source = animation(tmp_path / f"a{suffix}", cut_outs(), duration=100, **{} if loop is None else {"loop": loop})
    by_way_of_avif = copy(source, "out.avif")
    with Image.open(copy(by_way_of_avif, "out.gif")) as gif:
        assert gif.info.get("loop") == {0: 0, 1: None}.get(plays, plays - 1)
    for name in ("out.png", "out.webp"):
        with Image.open(copy(source, name)) as result:
            assert result.info["loop"] == plays


def test_an_apngs_fallback_picture_is_no_frame(copy, tmp_path):
    source = animation(tmp_path / "a.png", greys([0, 100, 200]), default_image=True, duration=[100, 200])
    assert read_clip(copy(source))[0].float().mean((1, 2, 3)).tolist() == pytest.approx([100, 200], abs=2)
    assert duration_of(tmp_path / "out.mp4") == pytest.approx(0.3)


def tones(channels):
    """Each channel has its own: 50 Hz, 100 Hz and so on, but a low one where a layout would put the subwoofer."""
    pitches = 50 * np.roll(np.arange(1, channels + 1), 3)
    return (0.3 * np.sin(2 * np.pi * pitches * np.arange(RATE // 2)[:, None] / RATE)).astype(np.float32), pitches


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
@pytest.mark.parametrize("layout", ["3.0", "4 channels", "quad", "5.1(side)", "7.1", "16 channels"])
def test_every_channel_of_sound_is_kept_apart(copy, tmp_path, layout, suffix):
    samples, pitches = tones(av.AudioLayout(layout).nb_channels)
    source = encode(tmp_path / "a.mov", greys(range(12)), sound=("pcm_s16le", layout, samples))
    heard = sound_of(copy(source, "out" + suffix))[0][RATE // 10 :][: RATE // 5]
    spectra = np.abs(np.fft.rfft(heard, axis=0)) / (len(heard) / 2)
    assert spectra[pitches // 5] == pytest.approx(0.3 * np.eye(len(pitches)), abs=0.06)
    assert not copy.notices


def test_many_channels_of_pcm_stay_exact_by_default(beside, tmp_path):
    source = encode(tmp_path / "a.avi", greys(range(12)), codec="mpeg4", sound=("pcm_s16le", "quad", tones(4)[0]))
    assert np.array_equal(sound_of(beside(source))[0], sound_of(source)[0])


def test_a_broadcasts_subtitles_get_a_container_that_holds_them(tmp_path):
    with av.open(str(clapper(tmp_path / "plain.ts"))) as source, av.open(str(tmp_path / "a.ts"), "w") as target:
        video = target.add_stream_from_template(source.streams.video[0])
        target.add_mux_stream("dvb_subtitle")
        for packet in (packet for packet in source.demux(video=0) if packet.size):
            packet.stream = video
            target.mux(packet)
    assert (clip_suffix(tmp_path / "plain.ts"), clip_suffix(tmp_path / "a.ts")) == (".mp4", ".mkv")


def test_fonts_are_kept_and_other_attachments_are_not(copy, tmp_path):
    def attach(container):
        container.add_attachment("Title.ttf", "font/ttf", FONT)
        container.add_attachment("flight.gpx", "application/xml", b'<trkpt lat="47.3769" lon="8.5417"/>')

    output = copy(subtitled(tmp_path / "a.mkv", [(1, 2, b"Hello")], attach), "out.mkv")
    with av.open(str(output)) as result:
        assert [(each.metadata["filename"], each.data) for each in result.streams.attachments] == [("Title.ttf", FONT)]
    assert "flight.gpx" in copy.notices


@pytest.mark.parametrize(
    "text",
    [
        "F/2.8, SS 500, ISO 100, GPS (8.5417, 47.3769, 19), D 24.26m",
        "HOME(149.0251,-20.2532) 2017.08.05 14:11:51",
        "[iso : 100] [latitude: 47.376900] [longtitude: 8.541700] [rel_alt: 1.3]",
        "[latitude : -7.37]",
        '{"lat": 47.37, "lng": 8.54}',
        "$GPRMC,123519,A,4807.038,N,01131.000,E,022.4",
        "gsensor,0.1,0.2;GNGGA,1235,4807,N",
        "47.376900 8.541700 52 km/h",
        "N47.37 E8.54",
        "47.37° N, 8.54° E",
        "47°22'36\"N 8°32'30\"E",
        "+47.37+008.54/",
    ],
)
def test_a_position_is_found_however_it_is_written(text):
    assert holds_position(text)


@pytest.mark.parametrize(
    "text",
    [
        "Give me some latitude, the GPS is broken.",
        "It is 21.5° and costs 3.50, or 4.25 at home: 2 each.",
        "Pi is 3.14159.",
        "How long? 2.25 seconds. So long 1999!",
        r"1,0,Sign,,0,0,0,,{\pos(123.4567,234.5678)\frz1.23456}Exit",
        r"{\p1}m 1.23456 2.34567 l 3.45678 4.56789{\p0}",
    ],
)
def test_ordinary_subtitles_hold_none(text):
    assert not holds_position(text)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov"])
def test_a_drones_log_is_left_out(copy, tmp_path, suffix):
    source = subtitled(tmp_path / f"a{suffix}", [(k, k + 0.9, b"ISO 100, GPS (8.5417, 47.3769, 19)") for k in range(4)])
    output = copy(source, "out" + suffix)
    assert b"47.3769" in source.read_bytes()
    assert b"47.3769" not in output.read_bytes()
    assert "position" in copy.notices


@pytest.mark.parametrize("private", [b"At 47.3769, 8.5417", b"\x01\x0247.3769", b"|\0\0\0\x0fgps047.3769"])
def test_one_position_among_speech_is_left_out_and_the_speech_stays(copy, tmp_path, private):
    cues = [(k / 2, k / 2 + 0.5, private if k == 3 else b"Hello") for k in range(8)]
    data = copy(subtitled(tmp_path / "a.mp4", cues)).read_bytes()
    assert (data.count(b"Hello"), data.count(b"47.3769")) == (7, 0)


def test_data_tracks_and_titles_give_no_position_away(copy, tmp_path):
    with av.open(str(clapper(tmp_path / "plain.ts"))) as source, av.open(str(tmp_path / "a.ts"), "w") as target:
        streams = {each.index: target.add_stream_from_template(each) for each in source.streams}
        log = av.Packet(b"GPS (8.5417, 47.3769, 19)")
        log.stream, log.time_base, log.pts, log.dts = target.add_data_stream("klv"), source.streams[0].time_base, 0, 0
        target.mux(log)
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = streams[packet.stream.index]
            target.mux(packet)
    titled = clapper(
        tmp_path / "b.mkv", prepare=lambda file, _: file.streams[1].metadata.update(title="47.3769 8.5417")
    )
    for source in (tmp_path / "a.ts", titled):
        assert b"47.3769" in source.read_bytes()
        assert b"47.3769" not in copy(source, "out.mkv", "--overwrite").read_bytes()


@pytest.mark.parametrize(
    "tags",
    [{"colorspace": matrix} for matrix in (0, 3, 10, 11, 12, 13, 14)]
    + [{"color_trc": transfer} for transfer in (3, 9, 10, 17)]
    + [{"color_primaries": primaries} for primaries in (3, 10, 22)],
)
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_unusual_colour_tags_are_styled(copy, tmp_path, tags, pixel_format):
    names = {"colorspace": "matrix_coefficients", "color_trc": "transfer_characteristics"}
    setting = ":".join(f"{names.get(name, 'colour_primaries')}={value}" for name, value in tags.items())
    plain = encode(tmp_path / "plain.h264", greys([120] * 2), pixel_format=pixel_format)
    with av.open(str(plain)) as source:
        retag = av.bitstream.BitStreamFilterContext(f"h264_metadata={setting}", source.streams.video[0])
        data = b"".join(bytes(each) for packet in source.demux() if packet.size for each in retag.filter(packet))
    (tmp_path / "a.h264").write_bytes(data)
    assert (read_clip(copy(tmp_path / "a.h264"))[0].float() - 120).abs().max() <= 2


def test_a_title_that_is_not_utf8(copy, tmp_path):
    source = clapper(tmp_path / "a.mkv", prepare=lambda file, _: file.streams[1].metadata.update(title="cafe"))
    source.write_bytes(source.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(read_clip(copy(source, "out.mkv"))[1]) == 25


@pytest.mark.parametrize("name", ["100%done.mp4", "%04d.mp4", "100%done.gif", "50%d.gif", "a%03d.png"])
def test_a_percent_sign_in_a_clips_name_makes_no_pattern(beside, tmp_path, name):
    source = write_clip(tmp_path / "plain.mp4", panning(3)) if "mp4" in name else animation(tmp_path / name, cut_outs())
    output = beside(source.rename(tmp_path / name))
    assert (output.name, len(pixels_of(output))) == (name.replace(".", "_style."), 3)


def test_a_clip_is_read_by_its_content(beside, copy, tmp_path):
    video = write_clip(tmp_path / "plain.mp4", panning(3)).rename(tmp_path / "a.gif")
    assert len(read_clip(output := beside(video))[1]) == 3
    assert output.suffix == ".mp4"
    assert_alpha_is_kept(copy(animation(tmp_path / "b.png", cut_outs()).rename(tmp_path / "b.mp4"), "out.webm"))


def test_prores_is_tagged_in_its_frames(copy, tmp_path):
    with av.open(str(copy(write_clip(tmp_path / "a.mp4", panning(2)), "out.mov", "--codec", "prores"))) as result:
        assert result.streams.video[0].codec_context.codec_tag == "apch"
        # A frame's header holds its primaries, transfer and matrix in these bytes.
        assert bytes(next(result.demux()))[22:25] == b"\1\1\1"


@pytest.mark.parametrize(("name", "shape"), [("out.mp4", (92, 162)), ("out.webm", (91, 161))])
def test_an_added_pixel_gets_a_notice(copy, tmp_path, name, shape):
    write_picture(tmp_path / "in/1.png", panning(1, 91, 161)[0])
    assert read_clip(copy(tmp_path / "in", name))[0].shape[2:] == shape
    assert ("161x91 becomes 162x92" in copy.notices) == (name == "out.mp4")
