"""Picture and sound share one timeline, across joins, jumps, held frames and lost packets."""

import random
import re

import av
import numpy as np
import pytest
from clip_media import RATE, clapper, duration_of, encode, flashes_and_beeps, greys, joined, sound_of, subtitled
from media import panning, read_clip, write_clip

HOUR = 3600 * 25


def assert_in_step(path, count):
    flashes, beeps = flashes_and_beeps(path)
    assert len(flashes) == count
    assert beeps == pytest.approx(flashes, abs=0.012)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize(("count", "sound_seconds"), [(10, None), (6, 0.8)])
def test_joined_parts_stay_in_step(copy, tmp_path, count, sound_seconds, suffix):
    part = clapper(tmp_path / "part.ts", sound_seconds=sound_seconds, first=35)
    output = copy(joined(tmp_path / "a.ts", [part] * count), "out" + suffix)
    assert_in_step(output, count)
    assert np.diff(read_clip(output)[1]) == pytest.approx([0.04] * (25 * count - 1), abs=0.002)
    assert not copy.notices


@pytest.mark.parametrize("seed", range(6))
def test_parts_of_any_length_start_and_sound_stay_in_step(copy, tmp_path, seed):
    chance = random.Random(seed)
    suffix, codec = [(".ts", "libx264"), (".ts", "mpeg2video"), (".vob", "mpeg2video")][seed % 3]
    parts = [
        clapper(
            tmp_path / f"{number}{suffix}",
            chance.randint(15, 40),
            chance.uniform(0.5, 2),
            chance.choice([5, 5, 50, HOUR, 5 * HOUR]),
            "mp2",
            codec=codec,
        )
        for number in range(5)
    ]
    flashes, beeps = flashes_and_beeps(copy(joined(tmp_path / "a.ts", parts)))
    assert len(flashes) == 5
    assert beeps == pytest.approx(flashes, abs=0.02)
    assert flashes[-1] < 12


@pytest.mark.parametrize("firsts", [(5, HOUR), (HOUR, 5)])
def test_an_hour_between_parts_is_closed(copy, tmp_path, firsts):
    source = joined(tmp_path / "a.ts", [clapper(tmp_path / f"{first}.ts", 50, first=first) for first in firsts])
    assert duration_of(copy(source)) == pytest.approx(4, abs=0.06)
    assert_in_step(tmp_path / "out.mp4", 2)
    assert_in_step(copy(source, "second.mp4", "--start", 2, "--duration", 1), 1)


def test_sound_that_outlasts_its_part_is_kept(copy, tmp_path):
    part = clapper(tmp_path / "part.ts", sound_seconds=2, first=5)
    assert flashes_and_beeps(copy(joined(tmp_path / "a.ts", [part] * 2)))[0] == pytest.approx([0.42, 2.43], abs=0.02)


def test_a_picture_that_is_held_while_the_sound_goes_on_is_no_join(copy, tmp_path):
    times = [start + 40 * number for start in (0, 12_000) for number in range(6)]
    source = write_clip(tmp_path / "a.ts", panning(12), times, ["mp2"])
    with av.open(str(source)) as stored, av.open(str(tmp_path / "b.ts"), "w") as mixed:  # In the order of time.
        streams = {each.index: mixed.add_stream_from_template(each) for each in stored.streams}
        for packet in sorted((each for each in stored.demux() if each.size), key=lambda each: each.dts):
            packet.stream = streams[packet.stream.index]
            mixed.mux(packet)
    shown = read_clip(copy(tmp_path / "b.ts"))[1]
    assert shown[-1] - shown[0] == pytest.approx(12.2)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_held_last_frame_keeps_its_length(copy, tmp_path, name, suffix):
    def hold(packets):
        for packet in packets:
            packet.duration = 1
        packets[-1].duration = 15 + 250 - packets[-1].pts

    options = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
    source = encode(tmp_path / name, greys(range(16)), options=options, edit=hold)
    assert duration_of(copy(source, "out" + suffix)) == pytest.approx(10.6, abs=0.001)


def test_an_mp4_that_stores_only_decoding_times_plays_evenly(copy, tmp_path):
    def as_if_copied_from_a_raw_stream(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number

    options = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
    source = encode(tmp_path / "a.mp4", greys(range(0, 160, 10)), options=options, edit=as_if_copied_from_a_raw_stream)
    frames, times = read_clip(copy(source))
    assert times == pytest.approx([number / 25 for number in range(16)])
    assert frames.float().mean((1, 2, 3)).tolist() == pytest.approx(range(0, 160, 10), abs=4)
    assert not copy.notices


def noisy(count):
    noise = np.random.default_rng(0).integers(0, 255, (48, 64 + 7 * count, 3), np.uint8)
    return [np.ascontiguousarray(noise[:, 7 * number : 7 * number + 64]) for number in range(count)]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_lost_packet_is_styled_with_a_notice_that_gives_the_time(copy, tmp_path, codec):
    source = encode(tmp_path / "a.ts", noisy(50), codec=codec, first=HOUR)
    with av.open(str(source)) as container:
        lost = [packet for packet in container.demux() if packet.size][30].pos + 188
    data = source.read_bytes()
    source.write_bytes(data[:lost] + data[lost + 188 :])
    assert duration_of(copy(source)) == pytest.approx(2)
    assert float(re.search(r"damaged near (\S+) s", copy.notices)[1]) == pytest.approx(1.2, abs=0.2)


def without_packets(source, path, numbers):
    with av.open(str(source)) as reading, av.open(str(path), "w") as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        for number, packet in enumerate(packet for packet in reading.demux() if packet.size):
            if number not in numbers:
                packet.stream = stream
                writing.mux(packet)
    return path


def test_hevc_goes_on_after_a_lost_frame_and_says_so(copy, tmp_path):
    whole = encode(tmp_path / "whole.mp4", noisy(50), codec="libx265", options={"x265-params": "bframes=0:scenecut=0"})
    assert len(read_clip(copy(without_packets(whole, tmp_path / "a.mp4", [10])))[1]) == 49
    assert "damaged near 0.4 s" in copy.notices


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_a_broadcast_that_starts_between_key_frames_is_not_damaged(copy, tmp_path, codec):
    settings = {"libx264": {"x264-params": "scenecut=0"}, "libx265": {"x265-params": "scenecut=0:cutree=0"}}
    options = {"g": "10", "bf": "0", **settings.get(codec, {"sc_threshold": "1000000000"})}
    whole = encode(tmp_path / "whole.ts", greys(range(0, 200, 5)), codec=codec, options=options)
    frames, _ = read_clip(copy(without_packets(whole, tmp_path / "a.ts", range(4))))
    assert frames.float().mean((1, 2, 3)).tolist() == pytest.approx(range(50, 200, 5), abs=4)
    assert not copy.notices


@pytest.mark.parametrize(
    ("name", "flags"), [("a.ts", ""), ("a.mp4", "frag_keyframe+empty_moov"), ("a.mp4", "frag_keyframe")]
)
def test_a_recording_that_just_stops_is_styled_with_a_notice(copy, tmp_path, name, flags):
    options = {"movflags": flags} if flags else {}
    source = encode(tmp_path / name, noisy(50), options={"g": "10", "bf": "0"}, container_options=options)
    with av.open(str(source)) as container:
        cut = [packet for packet in container.demux() if packet.size][35].pos + 100
    source.write_bytes(source.read_bytes()[:cut])
    assert len(read_clip(copy(source))[1]) in (35, 36)
    assert re.fullmatch(r".*: stops abruptly at 1.4 s.*\n", copy.notices)


def test_a_hole_in_the_sound_is_filled(copy, tmp_path):
    whole = clapper(tmp_path / "whole.mkv")
    with av.open(str(whole)) as source, av.open(str(tmp_path / "a.mkv"), "w") as target:
        streams = {each.index: target.add_stream_from_template(each) for each in source.streams}
        for packet in source.demux():
            if packet.size and not (packet.stream.type == "audio" and 100 < packet.pts < 300):
                packet.stream = streams[packet.stream.index]
                target.mux(packet)
    assert_in_step(copy(tmp_path / "a.mkv"), 1)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
@pytest.mark.parametrize("start", [0, 2])
def test_a_trim_cuts_subtitles_too(copy, tmp_path, suffix, start):
    source = subtitled(tmp_path / f"a{suffix}", [(0.2, 4.8, b"Hello")])
    output = copy(source, "out" + suffix, "--start", start, "--duration", 1)
    assert duration_of(output) == pytest.approx(1)
    assert b"Hello" in output.read_bytes()


def test_a_trim_cuts_sound_that_outlasts_the_picture(copy, tmp_path):
    source = clapper(tmp_path / "a.mp4", sound_seconds=4)
    assert len(sound_of(copy(source, "out.mp4", "--duration", 2))[0]) / RATE == pytest.approx(2, abs=0.05)
