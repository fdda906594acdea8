import io
import json
from fractions import Fraction

import pytest
import torch
from fake_host import Cancelled, FileVideo, Host, TensorVideo
from media import ROOT, as_bytes, beep_time, difference, panning, read_clip, scene, write_clip

from artflow_nodes import Blend, Direction, Stylizer
from artflow_nodes.controls import ClipOptions
from artflow_nodes.training.evaluation import psnr
from video.clips import stylize_batch

CONTENT, STYLE = scene(37, 50, count=3), scene(seed=1) ** 2


def image(pictures):
    return pictures.movedim(1, -1).contiguous()


def same(result, expected):
    return difference(result, image(expected)) < 0.02


@pytest.fixture
def host(tmp_path, monkeypatch):
    return Host(tmp_path, monkeypatch)


@pytest.fixture
def model(host):
    return host("LoadPFN", model="fast.safetensors", precision="fp32")


@pytest.mark.parametrize("name", ["AdaIN", "WCT", "Decorator"])
def test_the_five_node_graph_is_the_library(host, model, pfn, name):
    content, style = (host("Project", pfn=model, image=image(each)) for each in (CONTENT, STYLE))
    moved = host(f"{name}Transfer", content=content, style=style, strength=0.8)
    assert same(host("Reverse", pfn=model, latent=moved), Stylizer(pfn, STYLE, name.lower(), 0.8)(CONTENT))
    assert torch.equal(host("Reverse", pfn=model, latent=content), image(CONTENT))
    assert host.updates[-1][:2] == (3, 3)
    assert host.loads


def test_a_round_trip_through_the_network_loses_nothing(host, model):
    """A latent with no edits skips the network, so this one is blended with itself."""
    content = host("Project", pfn=model, image=image(CONTENT))
    result = host("Reverse", pfn=model, latent=host("BlendLatents", latent=content, other=content))
    assert 0 < (result - image(CONTENT)).abs().max() < 1e-4


def test_the_stroke_of_a_styles_latent_counts(host, model):
    def result(stroke):
        content, style = (
            host("Project", pfn=model, image=image(CONTENT)),
            host("Project", pfn=model, image=image(STYLE), stroke=stroke),
        )
        return host("Reverse", pfn=model, latent=host("WCTTransfer", content=content, style=style))

    assert difference(result(1), result(3)) > 2


def test_latent_edits_are_the_librarys(host, model, pfn):
    first, second = (host("Project", pfn=model, image=image(each)) for each in (CONTENT, STYLE))
    blended = host("BlendLatents", latent=first, other=second, amount=0.3)
    moved = host("LatentDirection", latent=blended, toward=image(STYLE), away=image(CONTENT), amount=0.5)
    expected = Stylizer(pfn, STYLE, strength=0, edits=[Blend(STYLE, 0.3), Direction(STYLE, CONTENT, 0.5)])(CONTENT)
    assert same(host("Reverse", pfn=model, latent=moved), expected)


def test_mixing_models_is_an_error(host, model):
    other = host("LoadPFN", model="rich.safetensors", precision="auto")
    ours, theirs = (host("Project", pfn=each, image=image(CONTENT)) for each in (model, other))
    for name, inputs in [
        ("Reverse", {"pfn": model, "latent": theirs}),
        ("WCTTransfer", {"content": ours, "style": theirs}),
        ("BlendLatents", {"latent": ours, "other": theirs}),
    ]:
        with pytest.raises(ValueError, match="another model"):
            host(name, **inputs)


def test_stylize_takes_half_floats_alpha_and_load_images_empty_mask(host, model, pfn):
    content = torch.cat([CONTENT, CONTENT[:, :1]], 1).half()
    result = host(
        "Stylize", pfn=model, image=image(content), style=image(STYLE), mask=torch.zeros(1, 64, 64), keep_colour=True
    )
    assert same(result, Stylizer(pfn, STYLE, keep_colour=True)(content))


def test_a_style_with_no_mask_takes_the_rest(host, model, pfn):
    mask = (torch.arange(50) < 20).float().expand(1, 37, 50)
    styles = host("AddStyle", image=image(STYLE), mask=mask, styles=host("AddStyle", image=image(1 - STYLE)))
    result = host("Stylize", pfn=model, image=image(CONTENT), style=styles)
    assert same(result, Stylizer(pfn, [1 - STYLE, STYLE])(CONTENT, [1 - mask, mask]))


def test_a_saved_style_loads(host, model, pfn):
    host("SaveStyle", pfn=model, image=image(STYLE))
    (name,) = host.nodes["ArtFlowLoadStyle"].define_schema().inputs[0].options
    result = host("Stylize", pfn=model, image=image(CONTENT), style=host("LoadStyle", file=name))
    assert same(result, Stylizer(pfn, as_bytes(STYLE))(CONTENT))


def test_undo(host, model):
    styled = host("Stylize", pfn=model, image=image(CONTENT), style=image(STYLE))
    files = host("SaveRestorable", pfn=model, original=image(CONTENT), styled=styled)
    assert psnr(host("Restore", pfn=model, files=files), image(CONTENT)) > 36
    name = host.nodes["ArtFlowLoadRestorable"].define_schema().inputs[0].options[1]
    assert psnr(host("Restore", pfn=model, files=host("LoadRestorable", image=name)), image(CONTENT[1:2])) > 36


def test_a_batch_as_a_clip_is_steadied(host, model, pfn):
    frames = torch.cat(panning(4))
    result = host("Stylize", pfn=model, image=image(frames), style=image(STYLE), as_clip=True, fps=30)
    assert same(result, stylize_batch(Stylizer(pfn, STYLE), frames, ClipOptions(fps=30)))
    assert not same(result, Stylizer(pfn, STYLE)(frames))


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_video_is_trimmed_with_its_sound_and_previewed(host, model, tmp_path, in_memory):
    path = write_clip(tmp_path / "a.mp4", panning(20), sound=["aac"])
    video = FileVideo(io.BytesIO(path.read_bytes()) if in_memory else str(path), (0.2, 0.4))
    output = host("StylizeVideo", pfn=model, video=video, style=image(STYLE)).get_stream_source()
    assert len(read_clip(output)[0]) == 10
    assert beep_time(output) == pytest.approx(0.2, abs=0.02)
    assert host.updates[0][2][1].size == (64, 48)


def test_a_video_made_of_tensors(host, model):
    audio = {"waveform": (torch.arange(8000) > 4000) * torch.arange(8000).sin().expand(1, 2, -1), "sample_rate": 16_000}
    video = TensorVideo(image(torch.cat(panning(5, 33, 47))), Fraction(10), audio)
    output = host("StylizeVideo", pfn=model, video=video, style=image(STYLE)).get_stream_source()
    assert read_clip(output)[1] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert beep_time(output) == pytest.approx(0.25, abs=0.02)


def test_cancelling_leaves_no_files(host, model, tmp_path):
    host.cancel_after = 3
    with pytest.raises(Cancelled):
        host("StylizeVideo", pfn=model, video=TensorVideo(image(torch.cat(panning(20))), 24), style=image(STYLE))
    assert not list((tmp_path / "temp").iterdir())


def test_every_input_has_a_tooltip_and_help(host):
    for name, node in host.nodes.items():
        page = (ROOT / host.pack.WEB_DIRECTORY / "docs" / f"{name}.md").read_text()
        for each in node.define_schema().inputs:
            assert each.tooltip
            assert f"`{each.name}`" in page


@pytest.mark.parametrize("name", ["picture", "five_nodes", "video", "masks", "blend", "undo"])
def test_saved_workflows_still_fit_the_nodes(host, name):
    """Widget values are stored by position, so a new input must come last."""
    assert (ROOT / "example_workflows" / f"{name}.jpg").is_file()
    saved = json.loads((ROOT / "example_workflows" / f"{name}.json").read_text())["nodes"]
    for node in (each for each in saved if each["type"].startswith("ArtFlow")):
        inputs = host.nodes[node["type"]].define_schema().inputs
        widgets = [each for each in inputs if each.kind in ("Float", "Int", "Boolean", "Combo")]
        for widget, value in zip(widgets, node.get("widgets_values") or [], strict=False):
            assert isinstance(value, bool) == (widget.kind == "Boolean")
            assert (
                value in widget.options
                if widget.options
                else widget.kind == "Boolean" or widget.min <= value <= widget.max
            )
