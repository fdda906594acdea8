"""Each option works wherever it is accepted, and alike in both commands."""

import re
import signal
from pathlib import Path

import av
import pytest
import torch
from media import ROOT, difference, panning, read_clip, scene, write_clip
from PIL import Image

import artflow_nodes
from artflow_nodes import Picture, load_picture, read_picture, write_picture
from artflow_nodes.cli import devices
from artflow_nodes.pictures import read_header, to_image

FAST = ("--model", "fast")
AUTHOR = 0x013B


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    exif = Image.Exif()
    exif[AUTHOR] = "Ada"
    to_image(scene(45, 90)).save("in/a.jpg", exif=exif)


@pytest.fixture(params=["alone", "in a folder"])
def styled(request, artflow, style_path):
    def run(*options, name="a.jpg"):
        source, output = (f"in/{name}", f"out/{name}") if request.param == "alone" else ("in", "out")
        artflow("stylize", source, style_path, *FAST, "-o", output, "--overwrite", *options)
        return Path("out", name)

    return run


def animation(path, alpha=False):
    frames = [to_image(frame).convert("RGBA" if alpha else "RGB") for frame in panning(3, 16, 24)]
    for frame in frames * alpha:
        frame.paste((0, 0, 0, 0), (0, 0, 8, 8))
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=50)


def test_max_size_shrinks_and_never_enlarges(styled):
    assert read_picture(styled("--max-size", 31)).shape[2:] == (16, 31)
    assert read_picture(styled("--max-size", 500)).shape[2:] == (45, 90)


def test_quality(styled):
    sizes = [styled(*option).stat().st_size for option in (["--quality", 20], ["--quality", 75], [])]
    assert sizes[0] < sizes[1] < sizes[2]


def test_compare(styled):
    alone = read_picture(styled())
    left, right = read_picture(styled("--compare")).chunk(2, 3)
    assert difference(left, read_picture("in/a.jpg")) < 3
    assert difference(right, alone) < 5 < difference(right, left)


def test_compare_keeps_what_is_brighter_than_white(styled):
    pixels = torch.ones(1, 3, 16, 20)
    headroom = torch.ones_like(pixels)
    headroom[..., :5] = 8
    write_picture("in/b.exr", Picture(pixels, 16, headroom=headroom))
    result = load_picture(styled("--compare", "--strength", 0, name="b.exr"))
    assert torch.allclose(result.headroom, load_picture("in/b.exr").headroom.tile(2), rtol=0.01)


def test_metadata_is_kept_unless_stripped(styled):
    assert b"Ada" in styled().read_bytes()
    assert b"Ada" not in styled("--strip").read_bytes()


def test_restoring_keeps_the_metadata_and_a_smaller_size(artflow, style_path):
    artflow("stylize", "in/a.jpg", style_path, *FAST, "--restorable", "--max-size", 60)
    artflow("restore", "in/a_style.png")
    with Image.open("in/a_style_restored.png") as image:
        assert (image.size, image.getexif()[AUTHOR]) == ((60, 30), "Ada")


@pytest.mark.parametrize(
    "options",
    [
        *(["--start", 1], ["--duration", 1], ["--codec", "hevc"], ["--fps", 10], ["--steadiness", 0]),
        *(["--blend-amount", 0.2], ["--direction-amount", 2], ["--aligned"], ["--restorable", "--compare"]),
        *(["--report", "r.json"], ["--device", "cuda:1", "--ray"]),
    ],
    ids=lambda options: options[0],
)
def test_an_option_that_cannot_apply_is_refused(artflow, style_path, options):
    artflow("stylize", "in/a.jpg", style_path, *FAST, *options, fails=options[0])


def test_options_that_find_nothing_to_apply_to_are_mentioned(artflow, style_path):
    assert "--codec" in artflow("stylize", "in", style_path, *FAST, "--codec", "hevc")
    assert "--quality" in artflow("stylize", "in/a.jpg", style_path, *FAST, "--quality", 9, "-o", "b.png")
    assert not artflow("stylize", "in/a.jpg", style_path, *FAST, "--quality", 9, "-o", "b.webp")
    artflow("stylize", "in", style_path, *FAST, "--fps", 10, fails="-o NAME.mp4")


@pytest.mark.parametrize(
    ("source", "options", "name"),
    [
        ("c.mov", ["--codec", "prores"], "c_style.mov"),
        ("c.avi", ["--codec", "prores"], "c_style.mov"),
        ("c.avi", [], "c_style.mp4"),
        ("c.nut", [], "c_style.mp4"),
        ("100%done.mp4", [], "100%done_style.mp4"),
        ("c.webp", [], "c_style.webp"),
        ("c.png", [], "c_style.png"),
        ("frames/%02d.png", ["--fps", 10], "frames_style.mp4"),
        ("frames", ["-o", "film.mkv"], "film.mkv"),
        ("frames", ["-o", "film.gif"], "film.gif"),
    ],
)
def test_both_commands_give_the_same_clip_the_same_name(artflow, artflow_video, style_path, source, options, name):
    if source.startswith("frames"):
        for number, frame in enumerate(panning(3, 16, 24)):
            write_picture(f"frames/{number:02}.png", frame)
    elif source.endswith((".webp", ".png")):
        animation(source, alpha=True)
    else:
        write_clip(source, panning(3, 16, 24), codec="mpeg4")
    for command, words in ((artflow, ["stylize"]), (artflow_video, [])):
        command(*words, source, style_path, *FAST, *options)
        assert command.out == f"{name}\n"
        if name.endswith((".webp", ".png")):
            with Image.open(name) as image:
                assert (image.n_frames, image.convert("RGBA").getpixel((2, 2))[3]) == (3, 0)
        else:
            assert len(read_clip(name)[1]) == 3
        if "prores" in options:
            with av.open(name) as container:
                assert container.streams.video[0].codec_context.name == "prores"
        Path(name).unlink()


def test_a_folder_keeps_alpha_animation_and_depth(artflow, style_path):
    animation("in/moving.png", alpha=True)
    write_picture("clear.png", torch.cat([scene(16, 20), torch.full((1, 1, 16, 20), 0.5)], 1))
    write_picture("deep.png", Picture(scene(16, 20), depth=16))
    for name in ("clear", "deep"):
        Path(f"{name}.png").rename(f"in/{name}.jpg")
    artflow("stylize", "in", style_path, *FAST, "-o", "out")
    moving, clear, deep = (read_header(f"out/{name}.png") for name in ("moving", "clear.jpg", "deep.jpg"))
    assert moving.animated and moving.has_alpha and clear.has_alpha and deep.depth == 16


def test_an_animation_into_a_still_format_says_so(artflow, style_path):
    animation("a.gif")
    assert "only the first frame" in artflow("stylize", "a.gif", style_path, *FAST, "-o", "b.jpg")


def test_an_unsupported_picture_is_not_tried_as_a_video(artflow, style_path):
    Path("a.psd").write_bytes(b"8BPS\0\1" + bytes(40))
    artflow("stylize", "a.psd", style_path, *FAST, fails="PSD is not supported")


def test_frames_under_a_folder_of_styles_give_a_clip_each_with_names_that_windows_allows(artflow_video):
    for seed, name in enumerate(("styles/AUX.png", "styles/wave .png", "frames/1.png", "frames/2.png")):
        write_picture(name, scene(16, 24, seed))
    for summary in ("2 done", "2 unchanged"):
        artflow_video("frames", "styles", *FAST)
        assert summary in artflow_video.out
    assert [len(read_clip(f"frames_styles/{name}/frames.mp4")[1]) for name in ("_AUX", "wave")] == [2, 2]


def test_commands_name_their_device(artflow, style_path):
    write_clip("c.mp4", panning(2, 16, 24))
    commands = [["stylize", source, style_path, *FAST] for source in ("in", "c.mp4")]
    commands += [["stylize", "in/a.jpg", style_path, *FAST, "--restorable"], ["restore", "in/a_style.png"]]
    for words in commands:
        artflow(*words, "--device", "cpu")
        assert artflow.err == "device: cpu\n"
    artflow("stylize", "missing.png", style_path, fails="no such file")
    assert "device" not in artflow.err


@pytest.mark.parametrize(
    ("card", "cuda", "device", "said"),
    [(True, None, "auto", True), (False, None, "auto", False), (True, "12", "auto", False), (True, None, "cpu", False)],
)
def test_a_card_that_torch_cannot_use_is_mentioned(monkeypatch, capsys, card, cuda, device, said):
    monkeypatch.setattr("shutil.which", lambda name: name if card else None)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    devices.name_device(device)
    assert ("CUDA build" in capsys.readouterr().err) == said


def test_the_version(artflow, artflow_video, capsys):
    version = re.search(r'(?m)^version = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
    assert artflow_nodes.__version__ == version
    for command in (artflow, artflow_video):
        with pytest.raises(SystemExit):
            command("--version")
        assert capsys.readouterr().out == f"ArtFlow {version}\n"


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has none")
@pytest.mark.parametrize(("before", "fails"), [(lambda *_: None, "interrupted"), (signal.SIG_IGN, None)])
def test_a_closed_terminal_stops_a_run_cleanly_unless_under_nohup(artflow, style_path, monkeypatch, before, fails):
    monkeypatch.setattr("artflow_nodes.disk.guards.Watch.check", lambda _: signal.raise_signal(signal.SIGHUP))
    usual = signal.signal(signal.SIGHUP, before)
    try:
        artflow("stylize", "in/a.jpg", style_path, *FAST, fails=fails)
    finally:
        signal.signal(signal.SIGHUP, usual)
    assert len(list(Path("in").iterdir())) == (1 if fails else 2)


@pytest.mark.parametrize(("method", "flag"), [("wct", "--detail"), ("colour", "--stroke")])
def test_a_control_that_the_method_does_not_read_is_mentioned(artflow, style_path, method, flag):
    assert f"no use for {flag}" in artflow("stylize", "in/a.jpg", style_path, *FAST, "--method", method, flag, 0.7)
