"""Damaged clips, and jobs that are stopped."""

import errno
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from fractions import Fraction
from functools import partial

import av
import pytest
from media import ROOT, difference, panning, read_clip, write_clip

from artflow_nodes import ArtFlowError
from video import stylize_clip
from video.reading.pixels import PixelReader
from video.stream import Stream
from video.writing.segments import SegmentWriter


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", ["a.mp4", "front.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_truncated_clip_never_passes(artflow_video, style_path, tmp_path, name, share):
    def for_avi(_, stream):
        stream.time_base = stream.codec_context.time_base = Fraction(1, 25)

    options = {"movflags": "faststart"} if "front" in name else {}
    source = write_clip(tmp_path / name, panning(100, speed=9), options=options, prepare=for_avi)
    data = source.read_bytes()
    source.write_bytes(data[: int(share * len(data)) | 1])
    artflow_video(source, style_path, "--strength", 0, fails=name)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_truncation_is_found_before_any_styling_and_a_trim_can_stop_short_of_it(
    artflow_video, copy, style_path, tmp_path, monkeypatch, name
):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    source = write_clip(tmp_path / name, panning(100, speed=9), options=options)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with monkeypatch.context() as patch:
        patch.setattr(Stream, "push", None)
        artflow_video(source, style_path, fails="of 4.0 s")
    assert len(read_clip(copy(source, "out.mp4", "--duration", 1))[1]) == 25
    assert not copy.notices


def with_frames_zeroed(source, numbers, kept=0):
    """`kept` is the share of each frame's bytes that stays."""
    data = bytearray(source.read_bytes())
    with av.open(str(source)) as container:
        for packet in [packet for packet in container.demux() if packet.size][numbers]:
            start = int(kept * packet.size)
            data[packet.pos + start : packet.pos + packet.size] = bytes(packet.size - start)
    source.write_bytes(data)
    return source


@pytest.mark.parametrize(("codec", "kept"), [("libx264", 0), ("libx264", 0.5), ("libx265", 0), ("mpeg4", 0.5)])
def test_a_glitch_is_styled_with_a_notice_that_gives_its_time(copy, tmp_path, codec, kept):
    source = write_clip(tmp_path / "a.mp4", panning(60, speed=9), codec=codec)
    with av.open(str(copy(with_frames_zeroed(source, slice(30, 31), kept)))) as result:
        assert result.duration == 2_400_000
    assert float(re.search(r"damaged near (\S+) s", copy.notices)[1]) == pytest.approx(1.2, abs=0.25)


def test_a_download_that_is_half_zeros_never_passes(artflow_video, style_path, tmp_path):
    source = with_frames_zeroed(write_clip(tmp_path / "a.mp4", panning(80, speed=9)), slice(40, None))
    artflow_video(source, style_path, "--strength", 0, fails="is damaged from 1.")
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


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr("video.writing.segments.LONGEST", 5)


@pytest.fixture
def stopped(artflow_video, style_path, tmp_path, monkeypatch, short_segments):
    """Styles one shot into `whole/`, and stops the same job for `out/` in a stage's thread. Gives the job."""
    source = write_clip(tmp_path / "a.mp4", panning(20))
    artflow_video(source, style_path, "--model", "fast", "-o", tmp_path / "whole/%d.png")
    job = partial(artflow_video, source, style_path, "--model", "fast", "-o", tmp_path / "out/%d.png")

    def stop(stage=SegmentWriter, method="write", call=17):
        with monkeypatch.context() as patch:
            patch.setattr(stage, method, failing_at(call, OSError(errno.EIO, "Broken"), getattr(stage, method)))
            job(fails="Broken")
        assert not list(tmp_path.glob("out/*.png"))
        return job

    return stop


@pytest.mark.parametrize(("stage", "method"), [(PixelReader, "read"), (Stream, "push"), (SegmentWriter, "write")])
def test_an_error_in_any_thread_ends_the_job_which_then_resumes_exactly(stopped, tmp_path, stage, method):
    threads = threading.active_count()
    job = stopped(stage, method, 19)
    assert threading.active_count() <= threads + 1  # tqdm's monitor
    assert "resuming from frame" in job()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.parametrize("name", ["job.json", "5.json", "5.video", "10.video", "15.memory"])
@pytest.mark.parametrize("harm", ["emptied", "changed"])
def test_a_damaged_file_in_the_work_folder_is_redone(stopped, tmp_path, name, harm):
    job = stopped()
    (path,) = tmp_path.glob(f"out/.artflow-work-*/{name}")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(b"" if harm == "emptied" else data)
    job()
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def meanwhile(monkeypatch, action):
    """Does this once, as a job writes its first frame."""
    write, actions = SegmentWriter.write, [action]

    def wrapped(*arguments):
        if actions:
            actions.pop()()
        write(*arguments)

    monkeypatch.setattr(SegmentWriter, "write", wrapped)


@pytest.mark.parametrize(("output", "taken"), [("b.mp4", "b.mp4"), ("b.gif", "b.gif"), ("b%d.png", "b3.png")])
def test_a_file_that_appears_at_the_output_is_kept(artflow_video, style_path, tmp_path, monkeypatch, output, taken):
    source = write_clip(tmp_path / "a.mp4", panning(4))
    meanwhile(monkeypatch, lambda: (tmp_path / taken).write_text("mine"))
    artflow_video(source, style_path, "--strength", 0, "-o", tmp_path / output, fails="--overwrite")
    assert [path.read_text() for path in tmp_path.glob("b*")] == ["mine"]


@pytest.mark.parametrize("replacement", ["a clip", "nonsense"])
def test_an_input_that_is_replaced_is_an_error(artflow_video, style_path, tmp_path, monkeypatch, replacement):
    source, other = (write_clip(tmp_path / name, panning(4), sound=["aac"]) for name in ("a.mp4", "other.mp4"))
    if replacement == "nonsense":
        other.write_text(replacement)
    meanwhile(monkeypatch, lambda: other.replace(source))
    artflow_video(source, style_path, "--strength", 0, fails="changed during the run")
    assert list(tmp_path.iterdir()) == [source]


def test_a_second_run_on_one_output_is_refused_and_the_first_goes_on(copy, stylizer, tmp_path, monkeypatch):
    source, refusals = write_clip(tmp_path / "a.mp4", panning(4)), []

    def second_run():
        with pytest.raises(ArtFlowError, match="another run") as refusal:
            stylize_clip(source, tmp_path / "out.mp4", stylizer, overwrite=True)
        refusals.append(refusal)

    meanwhile(monkeypatch, second_run)
    assert difference(read_clip(copy(source))[0], read_clip(source)[0]) < 2
    assert refusals


def test_other_settings_do_not_resume(artflow_video, style_path, tmp_path, monkeypatch):
    monkeypatch.setattr("video.writing.segments.LONGEST", 2)
    source = write_clip(tmp_path / "a.mp4", panning(6))
    monkeypatch.setattr(SegmentWriter, "write", failing_at(5, KeyboardInterrupt, SegmentWriter.write))
    artflow_video(source, style_path, fails="interrupted")
    assert "resuming" not in artflow_video(source, style_path, "--strength", 0.5)


def command(*arguments):
    return [sys.executable, "-m", "video.stylize", *map(str, arguments)]


def test_a_killed_job_resumes_exactly(artflow_video, style_path, tmp_path):
    shots = [frame for seed in range(5) for frame in panning(25, seed=seed)]
    job = [write_clip(tmp_path / "a.mp4", shots), style_path, "--model", "fast", "-o"]
    with subprocess.Popen(command(*job, tmp_path / "out/%d.png"), cwd=ROOT) as process:
        while process.poll() is None and not list(tmp_path.glob("out/.artflow*/0.json")):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not list(tmp_path.glob("out/*.png"))
    assert "resuming" in artflow_video(*job, tmp_path / "out/%d.png")
    artflow_video(*job, tmp_path / "whole/%d.png")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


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
    assert done.stderr.splitlines()[1:] == [f"error: {tmp_path / 'a_style.mp4'}: cannot be written (File too large)"]
    assert list(tmp_path.iterdir()) == [source]
