import gc
import io
import shutil
import sys
import weakref
from fractions import Fraction

import av
import pytest
import safetensors.torch
import torch
from fake_host import Cancelled, FileVideo, Host, TensorVideo
from media import ROOT, as_bytes, beep_time, difference, panning, read_clip, scene, write_clip

from artflow_nodes import Blend, Direction, Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.controls import METHODS, ClipOptions
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.training.evaluation import psnr
from video.clips import stylize_batch

CONTENT, STYLE = scene(37, 50, count=3), scene(seed=1) ** 2
RELEASED = ROOT / "tests" / "released"
TEMPLATES = sorted((ROOT / "example_workflows").glob("*.json"))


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


@pytest.mark.parametrize("method", METHODS)
def test_the_five_node_graph_is_the_library(host, model, pfn, method):
    content, style = (host("Project", pfn=model, image=image(each)) for each in (CONTENT, STYLE))
    moved = host(f"{METHODS[method].title}Transfer", content=content, style=style, strength=0.8)
    assert same(host("Reverse", pfn=model, latent=moved), Stylizer(pfn, STYLE, method, 0.8)(CONTENT))
    assert torch.equal(host("Reverse", pfn=model, latent=content), image(CONTENT))
    assert host.updates[-1][:2] == (3, 3)
    assert host.loaded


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
        with pytest.raises(ValueError, match=r"another model \(rich, not fast\). Wire one"):
            host(name, **inputs)


def test_stylize_takes_half_floats_and_alpha(host, model, pfn):
    content = torch.cat([CONTENT, CONTENT[:, :1]], 1).half()
    result = host("Stylize", pfn=model, image=image(content), style=image(STYLE), keep_colour=True)
    assert same(result, Stylizer(pfn, STYLE, keep_colour=True)(content))


def test_a_style_with_no_mask_takes_the_rest(host, model, pfn):
    mask = (torch.arange(50) < 20).float().expand(1, 37, 50)
    styles = host("AddStyle", image=image(STYLE), mask=mask, styles=host("AddStyle", image=image(1 - STYLE)))
    result = host("Stylize", pfn=model, image=image(CONTENT), style=styles)
    assert same(result, Stylizer(pfn, [1 - STYLE, STYLE])(CONTENT, [1 - mask, mask]))


@pytest.mark.parametrize("size", [(64, 64), (37, 50)], ids=["load_images_stand_in", "full_size"])
def test_an_unpainted_mask_says_what_to_do(host, model, size):
    empty, video = torch.zeros(1, *size), TensorVideo(image(CONTENT), 24)
    host("SaveStyle", image=image(STYLE))
    for name, inputs in [
        ("Stylize", {"image": image(CONTENT), "style": image(STYLE)}),
        ("StylizeVideo", {"video": video, "style": image(STYLE)}),
        ("AddStyle", {"image": image(STYLE)}),
        ("LoadStyle", {"file": "style_00001_.artstyle"}),
    ]:
        with pytest.raises(ValueError, match=r"mask is empty. Paint it .* or disconnect it"):
            host(name, mask=empty, **inputs)
    styles = host("AddStyle", image=image(STYLE), mask=1 - empty, styles=host("AddStyle", image=image(1 - STYLE)))
    with pytest.raises(ValueError, match="covers everything"):
        host("Stylize", pfn=model, image=image(CONTENT), style=styles)


@pytest.mark.parametrize("as_clip", [False, True])
def test_an_empty_frame_of_a_moving_mask_is_left_alone(host, model, as_clip):
    mask = torch.tensor([1.0, 0, 1]).view(3, 1, 1).expand(3, 64, 64)
    styles = host("AddStyle", image=image(STYLE), mask=mask)
    result = host("Stylize", pfn=model, image=image(CONTENT), style=styles, as_clip=as_clip)
    assert [difference(*pair) > 1 for pair in zip(result, image(CONTENT), strict=True)] == [True, False, True]


def test_no_widget_offers_a_value_that_fails(host, model):
    photo, painting = image(scene(20, 24, count=2)), image(scene(32, 32, seed=1))
    latent = host("Project", pfn=model, image=photo)

    def reverse(latent):
        return host("Reverse", pfn=model, latent=latent)

    def transfer(style):
        return reverse(host("WCTTransfer", content=latent, style=style))

    def stylize(styles):
        return host("Stylize", pfn=model, image=photo, style=styles)

    nodes = [
        ("Stylize", {"pfn": model, "image": photo, "style": painting}, torch.clone),
        ("Stylize", {"pfn": model, "image": photo, "style": painting, "as_clip": True}, torch.clone),
        ("AddStyle", {"image": painting}, stylize),
        ("Project", {"pfn": model, "image": painting}, transfer),
        ("BlendLatents", {"latent": latent, "other": latent}, reverse),
        ("LatentDirection", {"latent": latent, "toward": photo, "away": painting}, reverse),
        *((f"{each.title}Transfer", {"content": latent, "style": latent}, reverse) for each in METHODS.values()),
    ]
    for name, inputs, finish in nodes:
        for widget in host.widgets(name):
            is_number = widget.kind == "Float"
            values = [widget.min, widget.min + widget.step, widget.max] if is_number else widget.options or [True]
            for value in [""] if widget.kind == "String" else values:
                assert finish(host(name, **{**inputs, widget.name: value})).isfinite().all(), (name, widget.name, value)


def test_stylize_needs_no_model_wired_and_loads_it_once(host):
    results = [host("Stylize", image=image(CONTENT[:1]), style=image(STYLE)) for _ in range(2)]
    assert same(results[0], Stylizer(load_pfn(DEFAULT_MODEL, "cpu"), STYLE)(CONTENT[:1]))
    assert host.loaded[0] is host.loaded[1]


def test_a_first_release_style_file_brings_its_own_model(host, tmp_path):
    file = "style_v1_rich.artstyle"
    (tmp_path / "models/artflow").mkdir(parents=True)
    shutil.copy(RELEASED / file, tmp_path / "models/artflow")
    result = host("Stylize", image=image(CONTENT[:1]), style=host("LoadStyle", file=file))
    assert same(result, Stylizer(load_pfn("rich", "cpu"), RELEASED / file)(CONTENT[:1]))


@pytest.mark.parametrize("way", ["picture", "add_style", "latent"])
def test_a_painting_is_prepared_once_and_goes_when_the_host_drops_it(host, model, monkeypatch, way):
    engine, sizes = model.model.engine, []
    project = engine.project
    monkeypatch.setattr(engine, "project", lambda pictures: sizes.append(pictures.shape[2:]) or project(pictures))
    painting, content = image(STYLE), host("Project", pfn=model, image=image(CONTENT))
    latent = host("Project", pfn=model, image=painting)
    for strength in (0.5, 1):
        if way == "latent":
            host("Reverse", pfn=model, latent=host("WCTTransfer", content=content, style=latent, strength=strength))
        else:
            style = painting if way == "picture" else host("AddStyle", image=painting, weight=strength)
            host("Stylize", pfn=model, image=image(CONTENT), style=style, strength=strength)
    assert sizes.count(STYLE.shape[2:]) == 1
    watch = weakref.ref(painting)
    painting = style = latent = None
    gc.collect()
    assert watch() is None


def test_the_examples_are_offered_without_touching_the_input_folder(host, tmp_path):
    for name, example in [("Photo", "photo_rocket.jpg"), ("Painting", "klimt_kiss.jpg")]:
        assert f"{example} [temp]" in host.inputs(name)[0].options
        assert same(host(name, image=f"{example} [temp]"), read_picture(ROOT / "examples" / example))
    assert not set(host.inputs("Photo")[0].options) & set(host.inputs("Painting")[0].options)
    assert not list((tmp_path / "input").iterdir())


def test_a_photos_transparency_is_its_mask_and_a_paintings_is_kept(host, tmp_path):
    picture = torch.cat([CONTENT[:1], CONTENT[1:2, :1]], 1)
    write_picture(tmp_path / "input/mine.png", picture)
    assert "mine.png" in host.inputs("Photo")[0].options
    assert same(host("Photo", image="mine.png"), picture[:, :3])
    assert difference(host.last.values[1], 1 - picture[:, 3]) < 0.01
    assert same(host("Painting", image="mine.png"), picture)


def test_loaders_list_only_what_they_can_load(host, model, tmp_path):
    own = tmp_path / "models/artflow"
    own.mkdir(parents=True)
    safetensors.torch.save_file({"lora": torch.zeros(1)}, own / "lora.safetensors")
    (own / "broken.artstyle").write_bytes(b"not a style")
    write_picture(tmp_path / "input/plain.png", STYLE)
    for source, folder in [("model_v1.safetensors", own), ("style_v1.artstyle", own), ("restorable_v1.png", "input")]:
        shutil.copy(RELEASED / source, tmp_path / folder)
    shutil.copy(RELEASED / "style_v1.artstyle", own / "style.safetensors")
    (tmp_path / "input/broken.jpg").write_bytes(b"not a picture")
    assert [name for name in host.inputs("Photo")[0].options if "[temp]" not in name] == [
        "plain.png",
        "restorable_v1.png",
    ]
    models = host.inputs("LoadPFN")[0].options
    assert {"model_v1.safetensors", f"{DEFAULT_MODEL}.safetensors"} <= set(models)
    assert all(host("LoadPFN", model=name, precision="fp32") for name in models)
    assert host.inputs("LoadStyle")[0].options == ["style_v1.artstyle"]
    assert host.inputs("LoadRestorable")[0].options == ["restorable_v1.png"]


@pytest.mark.parametrize(
    ("name", "stem"),
    [("warm", "warm"), ("../../up", "____up"), ("/a", "_a"), ("C:\\a?", "C__a_"), (" ", "untitled"), (".a", "_a")],
)
def test_savers_keep_to_their_folder_replace_nothing_and_show_what_they_wrote(host, model, tmp_path, name, stem):
    shown, picture = [], image(scene(16, 16))
    for _ in range(2):
        host("SaveStyle", pfn=model, image=picture, name=name)
        shown += host.last.ui["text"]
    host("SaveRestorable", pfn=model, original=picture, styled=1 - picture, name=name)
    shown += host.last.ui["text"]
    styles = [f"output/artflow/styles/{stem}_0000{number}_.artstyle" for number in (1, 2)]
    assert shown == [*styles, f"output/artflow/restorable/{stem}_00001_.png"]
    assert {path for path in tmp_path.glob("output/**/*") if path.is_file()} == {tmp_path / each for each in shown}


def test_a_saved_lut_is_the_librarys(host, model, pfn, tmp_path):
    host("SaveLUT", image=image(CONTENT), style=image(STYLE), strength=0.5, name="../warm")
    [path] = tmp_path.glob("output/artflow/luts/*warm*.cube")
    assert path.read_text() == Stylizer(load_pfn(), STYLE, "colour", 0.5).fitted_to(CONTENT).lut()


def test_keyframes_reach_a_batch_as_a_clip(host, model):
    inputs = {"pfn": model, "image": image(CONTENT), "style": image(STYLE), "keyframes": "strength 0.5=0 1=1"}
    result = host("Stylize", as_clip=True, fps=2, **inputs)
    assert same(result[:2], CONTENT[:2])
    assert difference(result[2:], image(CONTENT[2:])) > 10
    with pytest.raises(ValueError, match="as_clip"):
        host("Stylize", **inputs)


def test_a_saved_style_loads(host, model, pfn):
    host("SaveStyle", pfn=model, image=image(STYLE))
    (name,) = host.inputs("LoadStyle")[0].options
    result = host("Stylize", pfn=model, image=image(CONTENT), style=host("LoadStyle", file=name))
    assert same(result, Stylizer(pfn, as_bytes(STYLE))(CONTENT))


def test_undo(host, model):
    styled = host("Stylize", pfn=model, image=image(CONTENT), style=image(STYLE))
    files = host("SaveRestorable", pfn=model, original=image(CONTENT), styled=styled)
    assert psnr(host("Restore", pfn=model, files=files), image(CONTENT)) > 36
    name = host.inputs("LoadRestorable")[0].options[1]
    assert psnr(host("Restore", files=host("LoadRestorable", image=name)), image(CONTENT[1:2])) > 36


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


def test_a_video_made_of_tensors_ends_with_its_frames(host, model):
    samples = torch.arange(48_000)
    audio = {"waveform": (samples > 4000) * samples.sin().expand(1, 2, -1), "sample_rate": 16_000}
    video = TensorVideo(image(torch.cat(panning(5, 33, 47))), Fraction(10), audio)
    output = host("StylizeVideo", pfn=model, video=video, style=image(STYLE)).get_stream_source()
    assert read_clip(output)[1] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert beep_time(output) == pytest.approx(0.25, abs=0.02)
    with av.open(output) as container:
        assert container.duration / av.time_base == pytest.approx(0.5, abs=0.05)


def test_an_old_pyav_is_named_as_the_cause(host, monkeypatch):
    monkeypatch.setattr(av, "__version__", "16.0.1")
    with pytest.raises(ValueError, match="needs PyAV 17 or later"):
        host("StylizeVideo", video=TensorVideo(image(CONTENT), 24), style=image(STYLE))


def test_cancelling_leaves_no_files(host, model, tmp_path):
    host.cancel_after = 3
    with pytest.raises(Cancelled):
        host("StylizeVideo", pfn=model, video=TensorVideo(image(torch.cat(panning(20))), 24), style=image(STYLE))
    assert not list((tmp_path / "temp").glob("*artflow*"))


def test_every_input_has_a_tooltip_and_help(host):
    for name, node in host.nodes.items():
        page = (ROOT / host.pack.WEB_DIRECTORY / "docs" / f"{name}.md").read_text()
        for each in node.define_schema().inputs:
            assert each.tooltip
            assert f"`{each.name}`" in page


@pytest.mark.parametrize("path", [*TEMPLATES, *sorted(RELEASED.glob("workflows_v1/*"))], ids=lambda path: path.stem)
def test_templates_and_first_release_workflows_run(host, path):
    """Widget values are stored by position, so a new widget must come last."""
    result = host.run(path, TensorVideo(image(torch.cat(panning(2))), 24))
    pixels = read_clip(result.get_stream_source())[0] / 255 if isinstance(result, FileVideo) else result
    assert pixels.std() > 0.03
    assert path not in TEMPLATES or path.with_suffix(".jpg").is_file()


def test_the_pack_loads_beside_a_pillow_that_has_no_avif(tmp_path, monkeypatch):
    monkeypatch.delattr("PIL.AvifImagePlugin", raising=False)
    monkeypatch.setitem(sys.modules, "PIL.AvifImagePlugin", None)
    assert Host(tmp_path, monkeypatch)("Photo", image="photo_rocket.jpg [temp]").shape == (1, 427, 640, 3)


def test_installing_the_pack_installs_nothing():
    assert all(line.startswith("#") for line in (ROOT / "requirements.txt").read_text().splitlines())
