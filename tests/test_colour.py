"""The colour method, its LUT, and one look across a set."""

import os
from pathlib import Path

import av
import pytest
import torch
from media import PHOTO, ROOT, as_bytes, difference, panning, read_clip, scene, write_clip

from artflow_nodes import ArtFlowError, Stylizer, read_picture, write_picture
from artflow_nodes.controls import METHODS
from artflow_nodes.pictures import luma, resize, to_float, within
from artflow_nodes.transfer.colour import method
from artflow_nodes.transfer.colour.table import LATTICE, Table
from benchmarks.colour import mkl, ratios
from video import Stream, stylize_clip

FAST = ("--model", "fast")


def photo(name, side=160):
    return within(read_picture(ROOT / "examples" / f"photo_{name}.jpg"), side)


@pytest.fixture
def grader(pfn):
    return Stylizer(pfn, photo("rocket"), "colour")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_picture("reference.png", photo("rocket"))


def through_lut(picture, path):
    """By FFmpeg's own filter."""
    graph = av.filter.Graph()
    frame = av.VideoFrame.from_ndarray(picture[0].permute(1, 2, 0).contiguous().numpy(), "rgb24")
    source = graph.add_buffer(width=frame.width, height=frame.height, format="rgb24", time_base=1)
    graph.link_nodes(source, graph.add("lut3d", file=path), graph.add("buffersink")).configure()
    graph.push(frame)
    return torch.from_numpy(graph.pull().to_ndarray(format="rgb24"))[None].permute(0, 3, 1, 2)


def decibels(a, b):
    return float(-10 * (to_float(a) - to_float(b)).square().mean().log10())


def test_it_is_closer_than_mkl_with_no_more_noise_banding_or_loss_of_structure(pfn):
    pictures = [as_bytes(scene(seed=seed) ** (0.5 + seed % 3)) for seed in range(6)] + [
        photo("rocket"),
        photo("coffee"),
    ]
    pairs = list(zip(pictures, pictures[1:] + pictures[:1], strict=True))
    found = ratios(pfn, pairs, mkl)
    assert found["distance"] < 0.99
    assert found["noise"] < 1
    assert found["banding"] < 1
    assert found["lost structure"] < 1


def test_a_colour_gets_one_result_at_any_size_stroke_and_depth(grader):
    large = read_picture(PHOTO).clone()
    large[:, :, -9:, -9:] = large[:, :, :9, :9] = as_bytes(scene(9, 9))
    result = grader(large)
    assert difference(result, large) > 20
    assert result[:, :, -9:, -9:].equal(result[:, :, :9, :9])
    assert result.equal(grader(large, stroke=4))
    assert difference(grader(to_float(large)), result) < 0.5
    assert difference(grader(resize(large, (200, 300))), resize(result, (200, 300))) < 2


def test_a_deep_gradient_stays_smooth(grader):
    ramp = torch.linspace(0.2, 0.8, 4000).expand(1, 3, 2, -1)
    steps = luma(grader(ramp))[0, 0, 0].diff()
    assert 0 < steps.min() <= steps.max() < 0.25 / 255


def test_it_never_runs_the_network(pfn, monkeypatch):
    monkeypatch.setattr(type(pfn.engine), "project", None)
    assert difference(Stylizer(pfn, scene(seed=5) ** 3, "colour")(scene(count=2)), scene(count=2)) > 20


@pytest.mark.parametrize("skin", [(234, 192, 170), (194, 150, 130), (141, 95, 66), (90, 56, 37)])
@pytest.mark.parametrize("cast", [(0.5, 0.8, 1), (0.6, 1, 0.5)])
def test_skin_stays_warm_under_a_cold_look(pfn, skin, cast):
    picture, reference = scene(), scene(seed=1) * torch.tensor(cast).view(3, 1, 1)
    picture[:, :, :20, :20] = torch.tensor(skin).view(3, 1, 1) / 255 * (0.9 + 0.2 * luma(scene(20, 20)))
    result = Stylizer(pfn, reference, "colour")(picture)
    red, green, blue = result[0, :, :20, :20].mean((1, 2))
    assert red > green and red > blue
    assert result[0, 0, 20:].mean() < result[0, 1, 20:].mean()


def test_a_face_does_not_go_sallow_at_dusk(grader):
    red, green, blue = grader(photo("astronaut"))[0, :, 31:47, 62:78].float().mean((1, 2))
    assert red - green > 0.6 * (green - blue) > 0


def test_a_black_and_white_look_takes_skin_too(pfn):
    result = Stylizer(pfn, luma(scene()), "colour")(photo("astronaut")).float()
    assert (result - luma(result)).abs().mean() < 1


def test_each_region_gets_its_own_grade(pfn):
    left = (torch.arange(600) < 300).float().expand(400, -1)
    styles = [scene() * 0.3, scene() * 0.3 + 0.7]
    dark, light = Stylizer(pfn, styles, "colour")(read_picture(PHOTO), [left, 1 - left]).float().chunk(2, 3)
    assert dark.mean() < 50 < 200 < light.mean()


@pytest.mark.parametrize("options", [[], ["--strength", 1.5], ["--keep-colour"], ["other.png", "--weights", "1,2"]])
def test_ffmpeg_gives_the_same_picture_from_the_lut(artflow, options):
    write_picture("other.png", scene())
    artflow("stylize", PHOTO, "reference.png", *options, *FAST, "--lut", "look.cube", "-o", "a.png")
    artflow("stylize", PHOTO, "reference.png", *options, *FAST, "--method", "color", "-o", "b.png")
    assert read_picture("a.png").equal(read_picture("b.png"))
    assert decibels(through_lut(read_picture(PHOTO), "look.cube"), read_picture("a.png")) > 45


def test_one_lut_serves_every_frame_of_a_clip(artflow_video):
    frames = [as_bytes(each) for each in (*panning(3), *panning(3, seed=4))]
    for number, frame in enumerate(frames):
        write_picture(f"in/{number}.png", frame)
    artflow_video("in", "reference.png", *FAST, "--lut", "look.cube", "-o", "out/%d.png")
    for number, frame in enumerate(frames):
        assert decibels(through_lut(frame, "look.cube"), read_picture(f"out/{number}.png")) > 45


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "wct"], "only the colour method"),
        (["--mask", PHOTO], "no --mask"),
        (["--blend", PHOTO], "no latent edits"),
        (["--lut", "look.txt"], "must end in .cube"),
        (["--lut", "taken.cube"], "--overwrite"),
    ],
)
def test_what_a_lut_cannot_hold_is_refused_before_any_work(artflow, options, cause):
    Path("taken.cube").write_text("mine")
    artflow("stylize", "reference.png", PHOTO, *FAST, "--lut", "look.cube", *options, fails=cause)
    assert sorted(os.listdir()) == ["reference.png", "taken.cube"]


def test_a_still_scene_holds_its_grade_as_something_enters(grader):
    frames = [scene() for _ in range(8)]
    for number, frame in enumerate(frames):
        frame[:, :, :24, : 4 * number] = torch.tensor([0.1, 0.9, 0.2]).view(3, 1, 1)
    write_clip("in.mp4", frames)

    def drift(steadiness):
        grader.controls = grader.controls.changed(steadiness=steadiness)
        stylize_clip("in.mp4", "out.mp4", grader, overwrite=True, quality=100)
        result = read_clip("out.mp4")[0][:, :, 32:]
        return difference(result[0], result[-1])

    assert drift(0.7) < drift(0) / 2


def shots():
    """A wide shot, and a close one of its bright half."""
    wide = as_bytes(torch.cat([scene(64, 64) * 0.4 + 0.55, scene(64, 64, 1) * 0.5], 3))
    return wide, wide[..., :64]


def disagreement(wide, close):
    return float((wide[..., :56].float().mean((2, 3)) - close[..., :56].float().mean((2, 3))).abs().mean())


@pytest.mark.parametrize("method", METHODS)
def test_a_thing_keeps_its_colour_across_a_set(pfn, painting, method):
    stylizer = Stylizer(pfn, painting, method)
    alone = disagreement(*map(stylizer, shots()))
    assert alone > 20
    assert disagreement(*map(stylizer.fitted_to(shots()), shots())) < alone / 3


def test_one_look_for_a_batch_and_for_a_clip(grader):
    batch = torch.cat([shots()[0], shots()[1].tile(2)])
    assert disagreement(*grader(batch, one_look=True).split(1)) == 0
    write_clip("in.mp4", [each / 255 for each in batch.split(1) for _ in range(4)])
    grader.controls = grader.controls.changed(one_look=True)
    stylize_clip("in.mp4", "out.mp4", grader)
    assert disagreement(*read_clip("out.mp4")[0][[0, -1]].split(1)) < 2
    with pytest.raises(ArtFlowError, match="fitted for colour"):
        grader.fitted_to(batch)(batch, method="wct")


def test_one_look_for_a_folder_follows_what_it_holds(artflow):
    def run(fails=None):
        artflow("stylize", "in", "reference.png", *FAST, "--method", "colour", "--one-look", "-o", "out", fails=fails)
        return artflow.out

    for name, shot in zip(("wide", "close"), shots(), strict=True):
        write_picture(f"in/{name}.png", shot)
    run()
    assert read_picture("out/wide.png")[..., :64].equal(read_picture("out/close.png"))
    Path("in/bad.png").write_text("no picture")
    assert "0 done, 2 unchanged, 1 failed" in run(fails="bad.png")
    write_picture("in/bad.png", scene())
    assert "3 done" in run()


@pytest.mark.parametrize("size", [(1, 1), (5, 17), (33, 64)])
def test_a_table_takes_any_size_and_even_a_nan(size):
    table, picture = Table(LATTICE.roll(1, 1) * 0.5), torch.rand(1, 3, *size, generator=torch.manual_seed(0))
    assert torch.allclose(table(picture), picture.roll(1, 1) * 0.5, atol=1e-5)
    assert torch.allclose(table(as_bytes(picture)), as_bytes(picture).roll(1, 1) / 510, atol=1e-5)
    assert table(picture * torch.nan).isfinite().all()


def test_a_clip_is_graded_again_only_when_its_colours_change(pfn, monkeypatch):
    fits, graded = [], method.graded
    monkeypatch.setattr(method, "graded", lambda *given: fits.append(1) or graded(*given))
    stylizer, still = Stylizer(pfn, scene(seed=1) ** 2, "colour"), scene()
    stream, noise = Stream(stylizer), torch.randn(6, *still.shape, generator=torch.manual_seed(0)) / 255
    for each in noise:
        stream.push(still + each)
    assert len(fits) == 1
    other = scene(seed=2).flip(1) * 0.8
    for step in range(40):
        result = stream.push(other + noise[step % 6], cut=False, seconds=1)
    assert difference(result, stylizer(other + noise[39 % 6])) < 2
