"""Locks, publishing, and inputs that change."""

import os
import shutil
from functools import partial
from types import SimpleNamespace

import pytest

from artflow_nodes import ArtFlowError
from artflow_nodes.disk import Watch, check_outputs, locked, replacing


@pytest.mark.parametrize("name", ["new/folder", "new/deep/out.png", "x" * 251 + ".png", "frames/%04d.png"])
def test_a_locked_output_is_refused_then_free_and_nothing_is_left(tmp_path, name):
    lock = partial(locked, tmp_path / name, is_folder=name == "new/folder")
    with lock(), pytest.raises(ArtFlowError, match="another run"), lock():
        pass
    with lock(), locked(tmp_path / "another.png"):
        pass
    assert not list(tmp_path.iterdir())


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "out.txt"
    with pytest.raises(ArtFlowError, match="appeared"), replacing(path, overwrite=False) as hidden:
        hidden.write_text("ours")
        path.write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.parametrize("change", ["rewritten", "removed", "swapped for its twin"])
def test_a_changed_input_is_noticed(tmp_path, change):
    path, twin = tmp_path / "in", tmp_path / "twin"
    path.write_text("old")
    twin.write_text("new")
    shutil.copystat(path, twin)
    watch = Watch([path])
    watch.check()
    changes = {"rewritten": lambda: path.write_text("newer"), "removed": path.unlink}
    changes.get(change, lambda: twin.replace(path))()
    with pytest.raises(ArtFlowError, match="changed during the run"):
        watch.check()


def test_files_are_told_apart_on_a_drive_that_does_not_number_them(tmp_path, monkeypatch):
    source, output = tmp_path / "in", tmp_path / "out"
    source.touch()
    output.touch()
    unnumbered = SimpleNamespace(st_dev=1, st_ino=0, st_mode=os.stat(source).st_mode)
    with monkeypatch.context() as patch:
        patch.setattr(type(source), "stat", lambda *_, **__: unnumbered)
        check_outputs([output], [source], overwrite=True)
        with pytest.raises(ArtFlowError, match="is an input"):
            check_outputs([source], [source], overwrite=True)
