"""`-` is a pipe, and nothing else is."""

import io
import subprocess
import sys
import tempfile

import pytest
from clip_media import clapper, flashes_and_beeps
from media import ROOT, read_clip


@pytest.fixture
def give(monkeypatch, tmp_path):
    """Puts bytes on standard input. Temporary files go to `temp/`."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.chdir(tmp_path)
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_a_clip_goes_through_real_pipes_with_nothing_else_on_standard_output(style_path, tmp_path):
    command = [sys.executable, "-m", "video.stylize", "-", str(style_path), "--strength", "0", "-o", "-"]
    clip = clapper(tmp_path / "a.mp4").read_bytes()  # Its index is at its end.
    result = subprocess.run(command, input=clip, cwd=ROOT, capture_output=True, check=True).stdout
    assert result.startswith(b"\x1a\x45\xdf\xa3")
    assert b"output.mkv" not in result
    (tmp_path / "out.mkv").write_bytes(result)
    flashes, beeps = flashes_and_beeps(tmp_path / "out.mkv")
    assert flashes == pytest.approx([0.4], abs=0.03)
    assert beeps == pytest.approx(flashes, abs=0.012)


def test_a_pipe_to_a_file_names_the_pipe_in_notices_and_leaves_nothing(copy, give, tmp_path):
    give(clapper(tmp_path / "a.ts").read_bytes()[:-100])
    assert len(read_clip(copy("-"))[1]) == 25
    assert copy.notices.startswith("standard input: stops abruptly")
    assert not list((tmp_path / "temp").iterdir())


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", ["-o", "b.mp4"], "standard input: the file is empty"),
        (b"#EXTM3U\n#EXTINF:1,\na.ts\n", ["-o", "b.mp4"], "standard input: is damaged, or is not a video"),
        (b"anything", [], "name one with -o"),
    ],
)
def test_a_bad_pipe_is_one_line(artflow_video, style_path, give, tmp_path, data, options, cause):
    give(data)
    artflow_video("-", style_path, *options, fails=cause)
    assert [path.name for path in tmp_path.rglob("*")] == ["temp"]


def test_only_a_bare_dash_is_a_pipe(artflow_video, copy, style_path, give, tmp_path):
    give(clapper(tmp_path / "a.ts").read_bytes())
    artflow_video("pipe:0", style_path, "-o", "b.mp4", fails="no such file")
    clapper(tmp_path / "short.mp4", 12).rename(tmp_path / "-")
    assert len(read_clip(copy("./-"))[1]) == 12


def test_a_terminal_is_never_sent_a_clip(artflow_video, style_path, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    artflow_video(clapper(tmp_path / "a.mp4"), style_path, "-o", "-", fails="is a terminal")
