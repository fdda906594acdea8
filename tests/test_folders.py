import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from media import panning, read_clip, scene, write_clip
from PIL import Image

from artflow_nodes import read_picture, write_picture
from artflow_nodes.jobs import on_half_the_cores, threaded
from artflow_nodes.pictures import to_image


def tree(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file() and path.name[0] != "."
    )


@pytest.fixture
def holiday(tmp_path):
    folder = tmp_path / "holiday"
    for index, name in enumerate(["a.jpg", "a.png", "day 2/b.JPG", "day 2/c.avi.mp4.png"]):
        write_picture(folder / name, scene(20 + index, 30, index))
    for name in ("Thumbs.db", "._a.jpg", "notes.txt", "day 2/.DS_Store"):
        (folder / name).write_text("stray")
    return folder


def test_names_tree_and_sizes_are_kept(artflow, holiday, style_path):
    write_clip(holiday / "c.avi", panning(3), codec="mpeg4")
    write_clip(holiday / "c.avi.mp4", panning(4))
    frames = [to_image(frame) for frame in panning(3)]
    frames[0].save(holiday / "d.webp", save_all=True, append_images=frames[1:], duration=50)
    artflow("stylize", holiday, style_path)
    output = holiday.with_name("holiday_style")
    assert tree(output) == [
        "a.jpg",
        "a.png",
        "c.avi-2.mp4",
        "c.avi.mp4",
        "d.webp",
        "day 2/b.JPG",
        "day 2/c.avi.mp4.png",
    ]
    assert read_picture(output / "day 2/b.JPG").shape == (1, 3, 22, 30)
    assert [len(read_clip(output / name)[1]) for name in ("c.avi-2.mp4", "c.avi.mp4")] == [3, 4]
    assert Image.open(output / "d.webp").n_frames == 3


def test_a_second_run_redoes_only_what_changed(artflow, holiday, style_path):
    def run(*options, output="out", fails=None):
        artflow("stylize", holiday, style_path, "-o", holiday / output, *options, fails=fails)
        return artflow.out.split(": ")[-1].partition("failed")[0] + "failed"

    assert run() == "4 done, 0 unchanged, 0 failed"
    assert run() == "0 done, 4 unchanged, 0 failed"
    (holiday / "out/a.jpg").unlink()
    write_picture(holiday / "a.png", scene(seed=9))
    assert run() == "2 done, 2 unchanged, 0 failed"
    (holiday / "out/a.png").write_text("retouched")
    assert run("--strength", 0.5, fails="--overwrite") == "3 done, 0 unchanged, 1 failed"
    assert (holiday / "out/a.png").read_text() == "retouched"
    assert run("--strength", 0.5, "--overwrite") == "1 done, 3 unchanged, 0 failed"
    assert run(output="again") == "4 done, 0 unchanged, 0 failed"
    assert run("--quality", 50, output="again") == "4 done, 0 unchanged, 0 failed"


def test_a_file_made_after_an_interrupted_run_is_not_ours(artflow, holiday, style_path, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("artflow_nodes.jobs.perform.write_pages", interrupt)
        artflow("stylize", holiday, style_path, "-o", tmp_path / "out", fails="interrupted")
    (tmp_path / "out/a.png").write_text("mine")
    artflow("stylize", holiday, style_path, "-o", tmp_path / "out", fails="--overwrite")
    assert (tmp_path / "out/a.png").read_text() == "mine"


def test_inputs_are_never_outputs(artflow, holiday, style_path):
    artflow("stylize", holiday, style_path, "-o", holiday, "--overwrite", fails="not the input")
    write_picture(holiday / "holiday/a.png", scene())
    before = (holiday / "a.png").read_bytes()
    artflow("stylize", holiday, style_path, "-o", holiday.parent, "--overwrite", fails="is an input")
    assert (holiday / "a.png").read_bytes() == before


def test_bad_files_are_named_and_the_rest_go_on(artflow, holiday, style_path, tmp_path):
    hostile = '"><img src=x onerror=alert(1)>#\x1b[2J' if os.name == "posix" else "a&b#"
    write_picture(holiday / f"{hostile}.png", scene())
    (holiday / f"{hostile}.jpg").write_text("no picture")
    (holiday / "gone.mp4").symlink_to(tmp_path / "nowhere")
    pages = ["--report", tmp_path / "r.json", "--gallery", tmp_path / "g.html"]
    error = artflow("stylize", holiday, style_path, *pages, fails="gone.mp4")
    assert "\x1b" not in error
    assert json.loads((tmp_path / "r.json").read_text())["counts"] == {"done": 5, "failed": 2, "skipped": 1}
    page = (tmp_path / "g.html").read_text()
    assert page.count("<img") == 3 * 5
    assert 'src="holiday_style/day%202/b.JPG"' in page
    assert "<img src=x" not in page
    assert "#" not in "".join(part.split('"')[0] for part in page.split('src="')[1:])


def test_a_folder_of_styles_gives_a_folder_each(artflow, holiday, tmp_path):
    for name, level in (("dark.png", 0), ("dark.jpg", 0.1), ("light.png", 0.6)):
        write_picture(tmp_path / "styles" / name, scene() * 0.4 + level)
    artflow("stylize", holiday / "a.png", tmp_path / "styles", "-o", tmp_path / "out")
    assert tree(tmp_path / "out") == ["dark-2/a.png", "dark/a.png", "light/a.png"]
    assert read_picture(tmp_path / "out/light/a.png").float().mean() > 180


def test_several_devices_give_the_same_files(artflow, holiday, style_path, tmp_path):
    artflow("stylize", holiday, style_path, "-o", tmp_path / "one", "--device", "cpu")
    artflow("stylize", holiday, style_path, "-o", tmp_path / "two", "--device", "cpu,cpu")
    assert len(tree(tmp_path / "two")) == 4
    for name in tree(tmp_path / "one"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "two" / name).read_bytes()


@pytest.fixture
def set_threads():
    """For this test alone."""
    usual = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(usual)


def test_helper_threads_keep_to_one_core_and_leave_the_default_alone(set_threads):
    set_threads(3)
    assert list(threaded(lambda _: torch.get_num_threads(), range(4), 2, 2)) == [1] * 4
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_light_work_gives_its_cores_back_even_after_an_error(set_threads):
    set_threads(4)
    with pytest.raises(ZeroDivisionError), on_half_the_cores():
        assert torch.get_num_threads() == 2
        raise ZeroDivisionError
    assert torch.get_num_threads() == 4
