"""Whatever else happens on the disk, no run loses a file or passes one over in silence."""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from media import ROOT, scene

from artflow_nodes import load_pages, read_picture, write_pages, write_picture
from artflow_nodes.disk import locked
from artflow_nodes.jobs.perform import PictureJob

LEDGER = ".artflow.sqlite"
VERSION_1 = ROOT / "tests" / "released" / "folder_v1"
PSD = b"8BPS\0\1" + bytes(40)


def picture(path, seed=0):
    write_picture(path, scene(16, 20, seed))
    return path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LEDGER)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def stylize(artflow, style_path, tmp_path, monkeypatch):
    """Gives the summary, and keeps the messages in `said`."""
    monkeypatch.chdir(tmp_path)

    def run(source, *options, output="out", style=style_path, fails=None):
        run.said = artflow("stylize", source, style, "--model", "fast", "-o", output, *options, fails=fails)
        return artflow.out.rpartition(": ")[2].strip()

    return run


@pytest.fixture
def meanwhile(monkeypatch):
    """Makes something happen once, after a picture is read and before its result is written."""

    def arrange(event):
        painted, events = PictureJob._painted, [event]

        def interfering(job, page):
            while events:
                events.pop()()
            return painted(job, page)

        monkeypatch.setattr(PictureJob, "_painted", interfering)

    return arrange


def test_another_input_never_replaces_a_result_even_with_the_same_size_and_time(stylize):
    first, second = picture(Path("a/IMG_1.bmp"), 1), picture(Path("b/IMG_1.bmp"), 2)
    shutil.copystat(first, second)
    stylize("a")
    before = contents(Path("out"))
    picture(Path("b/IMG_2.bmp"))
    assert stylize("b", fails="the result of another input") == "1 done, 0 unchanged, 1 failed"
    assert contents(Path("out"))["IMG_1.bmp"] == before["IMG_1.bmp"]
    assert stylize("b", "--overwrite") == "1 done, 1 unchanged, 0 failed"
    stylize("a", fails="the result of another input")


def test_an_input_stays_the_same_when_it_is_moved_and_then_edited(stylize, tmp_path):
    picture(Path("a/x.png"))
    stylize("a")
    Path("a").rename("moved")
    assert stylize("moved") == "0 done, 1 unchanged, 0 failed"
    picture(Path("moved/x.png"), 1)
    assert stylize(tmp_path / "moved") == "1 done, 0 unchanged, 0 failed"
    assert tmp_path.name.encode() not in Path("out", LEDGER).read_bytes()


def test_a_style_with_the_same_name_size_and_time_is_another_style(stylize):
    picture(Path("in/x.png"))
    shutil.copystat(picture(Path("one/s.bmp"), 1), picture(Path("two/s.bmp"), 2))
    stylize("in", style="one/s.bmp")
    assert stylize("in", style="two/s.bmp") == "1 done, 0 unchanged, 0 failed"


@pytest.mark.parametrize("seed", range(3))
def test_in_any_history_a_file_is_replaced_only_by_its_own_input(stylize, seed):
    chance, owners = random.Random(seed), {}
    for step in range(12):
        folder, name = chance.choice("ab"), chance.choice(["x.png", "y.png"])
        picture(Path(folder, name), step)
        if chance.random() < 0.2:
            owners[picture(Path("out", chance.choice(["x.png", "y.png"])), 100 + step).name] = "the user"
        before = contents(Path("out"))
        refused = [each for each in os.listdir(folder) if owners.setdefault(each, folder) != folder]
        stylize(folder, fails="--overwrite" if refused else None)
        after = contents(Path("out"))
        assert all(after[each] == before[each] for each in owners if owners[each] != folder)
        assert name in refused or after[name] != before.get(name)


def test_a_second_run_on_the_same_output_is_refused(stylize, artflow, style_path):
    source = picture(Path("in/x.png"))
    with locked(Path("out"), is_folder=True), locked(Path("y.png")), locked(Path("s.artstyle")):
        stylize("in", fails="another run is writing it")
        stylize(source, output="y.png", fails="another run is writing it")
        artflow("style", style_path, "-o", "s.artstyle", fails="another run is writing it")
    assert list(contents(Path())) == ["in/x.png"]


@pytest.mark.parametrize(("source", "output"), [("in", "out"), ("in/x.png", "out/x.png")])
def test_a_file_that_appears_mid_run_is_kept(stylize, meanwhile, source, output):
    picture(Path("in/x.png"))
    meanwhile(lambda: Path("out/x.png").write_text("mine"))
    stylize(source, output=output, fails="appeared during the run")
    assert contents(Path("out")) == {"x.png": b"mine"}


def test_a_result_retouched_mid_run_and_a_report_that_appears_are_kept(stylize, meanwhile):
    picture(Path("in/x.png"))
    stylize("in")
    meanwhile(lambda: [Path("out", name).write_text("mine") for name in ("x.png", "r.json")])
    stylize("in", "--strength", 0.5, "--report", "out/r.json", fails="changed during the run")
    assert contents(Path("out")) == {"x.png": b"mine", "r.json": b"mine"}


@pytest.mark.parametrize(("source", "output"), [("in", "out"), ("in/x.png", "out/x.png")])
def test_an_input_replaced_mid_run_is_an_error(stylize, meanwhile, source, output):
    picture(Path("in/x.png"))
    meanwhile(lambda: picture(Path("in/x.png"), 1))
    stylize(source, output=output, fails="x.png: changed during the run")
    assert not contents(Path("out"))


def test_a_style_replaced_mid_run_is_an_error_and_the_next_run_mends_it(stylize, meanwhile):
    picture(Path("in/x.png"))
    style = picture(Path("s.png"))
    meanwhile(lambda: picture(style, 1))
    stylize("in", style=style, fails="s.png: changed during the run")
    assert stylize("in", style=style) == "1 done, 0 unchanged, 0 failed"


def test_every_page_is_styled(stylize):
    write_pages("in/scan.tif", [scene(16 + page, 20, page) for page in range(3)])
    stylize("in")
    stylize("in/scan.tif", output="alone.tif")
    stylize("in", "--restorable", output="keyed")
    assert "has no key" in stylize.said
    for output in ("out/scan.tif", "alone.tif", "keyed/scan.tif"):
        pairs = zip(load_pages("in/scan.tif"), load_pages(output), strict=True)
        assert all(old.pixels.shape == new.pixels.shape and not old.pixels.equal(new.pixels) for old, new in pairs)
    stylize("in/scan.tif", output="flat.png", fails="flat.png: PNG cannot hold several pages")
    stylize("in/scan.tif", "--restorable", output="flat.png", fails="one page")


def test_every_file_is_styled_or_named(stylize):
    for name in ("in/a.png", "in/light.exr", "in/.secret.png", "in/.cache/b.png", "elsewhere/c.png", "old/d.png"):
        picture(Path(name))
    stylize("old", output="in/former")
    picture(Path("in/former/mine.png"))
    picture(Path("in/out/stray.png"))
    for name, data in {"layers.psd": PSD, "notes.txt": b"x", "Thumbs.db": b"x", "._a.png": b"x"}.items():
        Path("in", name).write_bytes(data)
    for name, target in {"linked": "../elsewhere", "linked again": "../elsewhere", "loop": ".", "up": ".."}.items():
        Path("in", name).symlink_to(target)
    stylize("in", output="in/out")
    assert stylize("in", "--report", "r.json", output="in/out") == "0 done, 4 unchanged, 0 failed, 9 skipped"
    assert set(contents(Path("in/out"))) == {"a.png", "light.exr", "linked/c.png", "former/mine.png", "stray.png"}
    files = json.loads(Path("r.json").read_text())["files"]
    skipped = {Path(each["input"]).name: each["messages"][0] for each in files if each["status"] == "skipped"}
    assert set(skipped) == {
        *("layers.psd", "notes.txt", ".secret.png", ".cache", "d.png", "stray.png", "linked again", "loop", "up")
    }
    assert "PSD is not supported" in skipped["layers.psd"]
    assert all(message in stylize.said for message in skipped.values())


def test_what_a_folder_of_styles_holds_besides_is_named(stylize, artflow):
    picture(Path("styles/a.png"))
    Path("styles/b.psd").write_bytes(PSD)
    assert stylize("styles/a.png", style="styles") == "1 done, 0 unchanged, 0 failed, 1 skipped"
    assert "b.psd: PSD is not supported" in artflow("style", "styles", "-o", "s.artstyle")


def test_a_folder_that_cannot_be_listed_or_made_ends_no_run(stylize, monkeypatch):
    for name in ("a.png", "blocked/b.png", "private/c.png", "z/d.png"):
        picture(Path("in", name))
    Path("out").mkdir()
    Path("out/blocked").write_text("a file")
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert stylize("in", fails="private: cannot be listed") == "2 done, 0 unchanged, 2 failed"


@pytest.mark.parametrize("stem", ["x" * 250, "é" * 125])
def test_the_longest_names_are_styled(stylize, stem):
    for ending in ("1.bmp", "2.bmp"):
        picture(Path("in", stem + ending))
    assert stylize("in", "--restorable") == "2 done, 0 unchanged, 0 failed"
    assert len(contents(Path("out"))) == 2
    assert stylize("in", "--restorable") == "0 done, 2 unchanged, 0 failed"
    stylize(Path("in", stem + "1.bmp"), output=".")
    assert len(list(Path().glob("*_style.bmp"))) == 1


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda _: b"junk" * 999, lambda data: data[:5000], lambda data: data[:4096] + bytes(4096)]
)
def test_a_damaged_ledger_is_rebuilt_and_loses_nothing(stylize, damage):
    for seed, name in enumerate(("kept.png", "retouched.png", "deleted.png")):
        picture(Path("in", name), seed)
    stylize("in")
    Path("out", LEDGER).write_bytes(damage(Path("out", LEDGER).read_bytes()))
    Path("out/retouched.png").write_text("mine")
    Path("out/deleted.png").unlink()
    assert stylize("in", fails="retouched.png") == "1 done, 1 unchanged, 1 failed"
    assert stylize("in", "--strength", 0.5, fails="retouched.png") == "2 done, 0 unchanged, 1 failed"
    assert Path("out/retouched.png").read_text() == "mine"


def test_a_ledger_of_a_later_release_is_left_alone(stylize):
    picture(Path("in/x.png"))
    stylize("in")
    with closing(sqlite3.connect(Path("out", LEDGER))) as database:
        database.execute("PRAGMA user_version = 99")
    before = Path("out", LEDGER).read_bytes()
    stylize("in", fails="update ArtFlow")
    assert Path("out", LEDGER).read_bytes() == before


def test_an_output_that_windows_holds_open_fails_alone_and_stays_ours(stylize, monkeypatch):
    for name in ("open.png", "shut.png"):
        picture(Path("in", name))
    stylize("in")
    replace = Path.replace

    def refusing(path, target):
        if target.name == "open.png":
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refusing)
        assert stylize("in", "--strength", 0.5, fails="open in another program") == "1 done, 0 unchanged, 1 failed"
    assert stylize("in", "--strength", 0.5) == "1 done, 1 unchanged, 0 failed"


def test_two_names_for_one_output_do_not_replace_each_other(stylize):
    """A link stands in for a disk that ignores case."""
    picture(Path("in/one/x.png"), 1)
    picture(Path("in/two/x.png"), 2)
    Path("out/one").mkdir(parents=True)
    Path("out/two").symlink_to("one")
    assert stylize("in", "--strength", 0, "--overwrite", fails="the same file") == "1 done, 0 unchanged, 1 failed"
    assert read_picture("out/one/x.png").equal(read_picture("in/one/x.png"))


@pytest.fixture
def first_release(stylize):
    """`in` and `out` as version 1 left them. Git keeps no file times, so they are put back from its ledger."""
    shutil.copytree(VERSION_1, ".", dirs_exist_ok=True)
    Path("results").rename("out")
    with closing(sqlite3.connect(Path("ledger.sqlite").rename(Path("out", LEDGER)))) as database:
        for name, recipe, written in database.execute("SELECT * FROM outputs"):
            for folder, stamp in (("in", json.loads(recipe)[0]), ("out", written)):
                os.utime(Path(folder, name.decode()), ns=(int(stamp.partition(":")[2]),) * 2)
    return contents(Path("out"))


def test_version_1_outputs_are_still_ours_unless_retouched(stylize, first_release):
    Path("out/b.png").write_text("mine")
    assert stylize("in", fails="b.png: was made or changed") == "2 done, 0 unchanged, 1 failed"
    assert stylize("in", fails="b.png: was made or changed") == "0 done, 2 unchanged, 1 failed"
    assert contents(Path("out")).keys() == first_release.keys()


def test_version_1_outputs_are_kept_from_another_folder(stylize, first_release):
    for name in ("a.png", "new.png"):
        picture(Path("other", name))
    for _ in range(2):
        stylize("other", fails="the result of another input")
    assert contents(Path("out")).items() >= first_release.items()
    assert stylize("in") == "3 done, 0 unchanged, 0 failed"


def test_an_input_edited_since_version_1_is_redone_and_its_old_result_kept(stylize, first_release):
    picture(Path("in/a.png"))
    assert stylize("in") == "3 done, 0 unchanged, 0 failed"
    assert Path("out/a.earlier.png").read_bytes() == first_release["a.png"]


def test_the_results_in_a_version_1_folder_are_not_inputs(stylize, first_release):
    assert stylize(".", output="again") == "3 done, 0 unchanged, 0 failed, 3 skipped"


def _is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


_BUSY_WORKERS = """
import os, time
from pathlib import Path
from artflow_nodes.jobs import Workers

def work(item, device):
    Path(f"{os.getpid()}.pid").touch()
    time.sleep(600)

if __name__ == "__main__":
    list(Workers("cpu,cpu").map(work, range(2)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_with_a_killed_command(tmp_path):
    (tmp_path / "busy.py").write_text(_BUSY_WORKERS)
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = subprocess.Popen([sys.executable, "busy.py"], cwd=tmp_path, env=environment, start_new_session=True)
    try:
        while len(workers := [path.stem for path in tmp_path.glob("*.pid")]) < 2:
            assert command.poll() is None
            time.sleep(0.05)
        command.kill()
        for _ in range(600):
            time.sleep(0.05 * any(map(_is_running, workers)))
        assert not any(map(_is_running, workers))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
        command.wait()
