"""Damaged clips, and jobs that are stopped."""

import errno
import resource
import signal
import subprocess
import sys
import threading
import time
from fractions import Fraction

import pytest
from media import ROOT, panning, same_clips, write_clip

from video.colour import Converter
from video.stream import Stream
from video.writing.segments import SegmentWriter


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", ["a.mp4", "front.mp4", "a.mkv", "a.ts", "a.avi"])
def test_a_truncated_clip_never_passes(artflow_video, style_path, tmp_path, name, share):
    def for_avi(_, stream):
        stream.time_base = stream.codec_context.time_base = Fraction(1, 25)

    options = {"movflags": "faststart"} if "front" in name else {}
    source = write_clip(tmp_path / name, panning(100, speed=9), options=options, prepare=for_avi)
    data = source.read_bytes()
    source.write_bytes(data[: int(share * len(data)) | 1])
    artflow_video(source, style_path, "--strength", 0, fails=name)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg4"])
def test_damage_in_the_middle_never_passes(artflow_video, style_path, tmp_path, codec):
    source = write_clip(tmp_path / "a.mp4", panning(60, speed=9), codec=codec)
    data = bytearray(source.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    source.write_bytes(data)
    artflow_video(source, style_path, "--strength", 0, fails="damaged")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile secret.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nsecret.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_clip_cannot_name_another_file(artflow_video, style_path, tmp_path, monkeypatch, script, name):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "secret.ts", panning(3))
    (tmp_path / name).write_text(script)
    artflow_video(name, style_path, fails="is not a video")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "b.txt"], "must end in"),
        (["-o", "b.webm", "--codec", "h264"], "vp9, av1"),
        (["--start", 9], "no frames"),
        (["--steadiness", 2], "from 0 to 1"),
        (["--morph"], "two or more"),
        (["-o", "a.mp4", "--overwrite"], "is an input"),
        (["--device", "nonsense"], "nonsense"),
    ],
)
def test_bad_options_leave_nothing(artflow_video, style_path, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    source = write_clip(tmp_path / "a.mp4", panning(3))
    artflow_video(source, style_path, *options, fails=cause)
    assert list(tmp_path.iterdir()) == [source]


def failing_at(call, error, function):
    calls = iter(range(10**6))

    def wrapped(*arguments):
        if next(calls) == call:
            raise error
        return function(*arguments)

    return wrapped


@pytest.mark.parametrize(("stage", "method"), [(Converter, "to_pixels"), (Stream, "push"), (SegmentWriter, "write")])
def test_an_error_in_any_thread_ends_the_job_which_then_resumes(
    artflow_video, style_path, tmp_path, monkeypatch, stage, method
):
    monkeypatch.setattr("video.writing.segments.LONGEST", 5)
    source, threads = write_clip(tmp_path / "a.mp4", panning(30), sound=["aac"]), threading.active_count()
    artflow_video(source, style_path, "-o", tmp_path / "whole.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(stage, method, failing_at(22, OSError(errno.EIO, "Broken"), getattr(stage, method)))
        artflow_video(source, style_path, "-o", tmp_path / "out.mp4", fails="Broken")
    assert threading.active_count() <= threads + 1  # tqdm's monitor
    assert not (tmp_path / "out.mp4").exists()
    assert "resuming from frame" in artflow_video(source, style_path, "-o", tmp_path / "out.mp4")
    assert same_clips(tmp_path / "out.mp4", tmp_path / "whole.mp4")
    assert len(list(tmp_path.iterdir())) == 3


def test_other_settings_do_not_resume(artflow_video, style_path, tmp_path, monkeypatch):
    monkeypatch.setattr("video.writing.segments.LONGEST", 2)
    source = write_clip(tmp_path / "a.mp4", panning(6))
    monkeypatch.setattr(SegmentWriter, "write", failing_at(5, KeyboardInterrupt, SegmentWriter.write))
    artflow_video(source, style_path, fails="interrupted")
    assert "resuming" not in artflow_video(source, style_path, "--strength", 0.5)


def command(*arguments):
    return [sys.executable, "-m", "video.stylize", *map(str, arguments)]


def test_a_killed_job_resumes(artflow_video, style_path, tmp_path):
    shots = [frame for seed in range(6) for frame in panning(25, seed=seed)]
    source = write_clip(tmp_path / "a.mp4", shots)
    with subprocess.Popen(command(source, style_path), cwd=ROOT) as process:
        while process.poll() is None and not list(tmp_path.glob(".artflow*/0.json")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "a_style.mp4").exists()
    assert "resuming" in artflow_video(source, style_path)
    artflow_video(source, style_path, "-o", tmp_path / "whole.mp4")
    assert same_clips(tmp_path / "a_style.mp4", tmp_path / "whole.mp4")


def test_a_full_disk_is_one_line(style_path, tmp_path):
    source = write_clip(tmp_path / "a.mp4", panning(60, speed=9))
    done = subprocess.run(
        command(source, style_path, "--strength", 0, "--quality", 100),
        cwd=ROOT,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [f"error: {tmp_path / 'a_style.mp4'}: cannot be written (File too large)"]
    assert list(tmp_path.iterdir()) == [source]
