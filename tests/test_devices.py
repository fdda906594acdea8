"""The main paths on CUDA and MPS: on the real device if this machine has it, and otherwise on a pretend one."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from clip_media import encode
from fake_host import Host
from media import difference, panning, read_clip, scene, write_clip
from pretend_devices import pretending

from artflow_nodes import Blend, Direction, Stylizer, load_pfn, restore, save_restorable
from artflow_nodes.__main__ import main
from artflow_nodes.controls import METHODS, ClipOptions
from artflow_nodes.engine import replays
from artflow_nodes.engine.hardware import exact_float32, half_precision
from artflow_nodes.engine.recording import Recording
from artflow_nodes.engine.settings import Held
from artflow_nodes.flow.checkpoint import load_checkpoint
from artflow_nodes.pictures import resize
from artflow_nodes.transfer import Moments, Target
from video import Stream
from video.clips import stylize_batch
from video.reading import VideoFile
from video.reading.pixels import PixelReader
from video.writing import Encoding
from video.writing.pixels import PixelWriter

REAL = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
PHOTO, PAINTING = scene(40, 56), scene(64, 64, seed=1) ** 2
CUDA = torch.device("cuda", 0)


@pytest.fixture(params=REAL)
def device(request):
    if any(REAL.values()) and not REAL[request.param]:
        pytest.skip("a real device's tensors would be in the caches of the pretend one")
    with nullcontext() if REAL[request.param] else pretending(request.param):
        yield request.param


@pytest.fixture
def card():
    """A pretend one, which a test may spoil."""
    if REAL["cuda"]:
        pytest.skip("pretend tensors would stay in the caches of the real device")
    with pretending("cuda") as pretence:
        yield pretence


@pytest.fixture(scope="module")
def on_cpu():
    return load_pfn("fast", "cpu", "fp32")


def blocks(picture):
    """Rounding may move a method's strokes or an encoder's noise, but not the colours."""
    return torch.nn.functional.adaptive_avg_pool2d(picture.cpu().float(), 4)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_the_cpus_picture(device, on_cpu, method):
    pfn = load_pfn("fast")
    assert (pfn.engine.place.type, pfn.notice) == (device, None)
    photo, masks = torch.cat([PHOTO, PHOTO[:, :1]], 1), [PHOTO[0, 0] > 0.5, PHOTO[0, 0] <= 0.5]
    for styles, picture, mask, controls in [
        ([PAINTING], PHOTO, None, {}),
        ([PAINTING, 1 - PAINTING], photo, masks, {"stroke": 1.5, "keep_colour": True, "strength": 0.8}),
    ]:
        result, expected = (Stylizer(each, styles, method, **controls)(picture, mask) for each in (pfn, on_cpu))
        assert result.is_cpu
        assert difference(blocks(result), blocks(expected)) < 3 < difference(blocks(result), blocks(picture))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_steadies_a_clip(device, on_cpu, method):
    frames, mask = torch.cat(panning(3, 40, 56)), PHOTO[:, :1].sqrt()
    result, expected = (
        stylize_batch(Stylizer(pfn, PAINTING, method), frames, ClipOptions(), [mask])
        for pfn in (load_pfn("fast"), on_cpu)
    )
    assert difference(blocks(result), blocks(expected)) < 3 < difference(blocks(result), blocks(frames))


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
@pytest.mark.parametrize("method", METHODS)
def test_replayed_frames_are_those_of_plain_calls(device, method, monkeypatch):
    stylizer = Stylizer(load_pfn("studio"), [PAINTING, 1 - PAINTING], method, stroke=1.5)
    frames = [*panning(4, 96, 128), *panning(4, 64, 80), *panning(3, 96, 128)]
    details = [0.5] * 9 + [0.2, 0.9]

    def styled(stream):
        return [stream.push(frame, detail=detail) for frame, detail in zip(frames, details, strict=True)]

    stream = Stream(stylizer)
    replayed = styled(stream)
    assert any(stream._replays.kinds.values()) == (method != "colour")
    monkeypatch.setattr(replays, "_MOST_VALUES", 0)
    assert all(map(torch.equal, replayed, styled(Stream(stylizer))))


def test_a_control_that_never_repeats_does_not_crowd_out_replays(card):
    @replays.replayed
    def scaled(values, factor):
        return values * factor

    ones, recordings = torch.ones(2, device=CUDA), replays.Replays()
    with replays.replaying(recordings):
        results = [scaled(ones, factor) for factor in [*range(1, 200), 0.5, 0.5, 0.5]]
    assert [float(each[0]) for each in results[-4:]] == [199, 0.5, 0.5, 0.5]
    assert card.replays == 2
    assert len(recordings.kinds) <= replays._MOST_KINDS


@pytest.mark.skipif(not REAL["cuda"], reason="needs an NVIDIA GPU")
def test_a_recording_outlives_the_tables_that_it_reads():
    cache = {"table": torch.arange(1024.0, device=CUDA)}
    recording = Recording(lambda values: values + cache["table"], torch.zeros(1024, device=CUDA))
    cache.clear()
    litter = [torch.full((1024,), -1.0, device=CUDA) for _ in range(64)]
    assert recording(litter[0]).tolist() == list(range(-1, 1023))


def test_deep_frames_with_alpha_are_read_and_written_on_the_device(device, tmp_path):
    rgba = (torch.rand(16, 24, 4, generator=torch.Generator().manual_seed(0)) * 255).byte().numpy()
    clip = VideoFile(encode(tmp_path / "a.mov", [rgba], "rgba", "prores_ks", "yuva444p10le"))
    writer = PixelWriter(Encoding("prores_ks", "yuva444p10le", clip.size, {}))
    there, here = (next(clip.frames(device=each)).pixels for each in (str(device), "cpu"))
    assert there.device.type == torch.device(device).type
    reader = PixelReader(clip.size, True, torch.device("cpu"))
    assert difference(reader.read(writer.frame(there)), reader.read(writer.frame(here))) < 0.1


def test_the_video_command_names_its_device_and_runs(device, artflow_video, style_path, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", panning(3))
    options = ["--model", "fast", "--quality", 100]
    artflow_video(clip, style_path, *options, "-o", tmp_path / "device.mp4")
    assert f"device: {device}" in artflow_video.err
    artflow_video(clip, style_path, *options, "-o", tmp_path / "cpu.mp4", "--device", "cpu")
    result, expected, source = (blocks(read_clip(tmp_path / f"{name}.mp4")[0] / 255) for name in ("device", "cpu", "a"))
    assert difference(result, expected) < 2 < difference(result, source)


def test_edits_take_half_floats_and_shrink_them(device, on_cpu):
    other = scene(80, 112, seed=2)

    def edited(pfn, other):
        edits = [Blend(other), Direction(other, PAINTING.to(other), 0.5, aligned=True)]
        return Stylizer(pfn, PAINTING, strength=0, edits=edits, stroke=2)(PHOTO.to(other))

    assert difference(edited(load_pfn("fast"), other.half()), edited(on_cpu, other)) < 1


def test_undo_crosses_devices_whatever_precision_others_asked_for(device, on_cpu, tmp_path):
    pfn, styled = load_pfn("fast"), Stylizer(on_cpu, PAINTING)(PHOTO)
    save_restorable(tmp_path / "cpu.png", on_cpu, PHOTO, styled)
    expected = restore(tmp_path / "cpu.png", on_cpu)
    torch.set_float32_matmul_precision("medium")
    try:
        save_restorable(tmp_path / "device.png", pfn, PHOTO, styled)
        assert difference(restore(tmp_path / "cpu.png", pfn), expected) < 0.01
    finally:
        torch.set_float32_matmul_precision("highest")
    assert (restore(tmp_path / "device.png", on_cpu) - 255 * PHOTO).abs().max() < 5.01


def test_the_nodes_run_where_the_host_says(device, on_cpu, tmp_path, monkeypatch):
    host = Host(tmp_path, monkeypatch, device)
    pfn = host("LoadPFN", model="fast.safetensors", precision="auto")
    assert pfn.model.engine.place.type == "cpu"
    # As under --gpu-only.
    photo, painting = (each.movedim(1, -1).to(device) for each in (PHOTO, PAINTING))
    result = host("Stylize", pfn=pfn, image=photo, style=painting)
    assert pfn.model.engine.place.type == device
    assert difference(result.movedim(-1, 1), Stylizer(on_cpu, PAINTING)(PHOTO)) < 1


def test_a_huge_mask_shrinks_to_a_small_latent(device):
    mask, place = scene(1000, 1200)[:, :1], load_pfn("fast").pixel_device
    assert difference(resize(mask.to(place), (5, 6)).cpu(), resize(mask, (5, 6))) < 1


def test_gradients_pass_back_through_a_transfer(device):
    network = load_checkpoint("fast").network.to(device).requires_grad_()
    content, style = network(PHOTO.to(device)), network(PAINTING.to(device))
    network.reverse(Target(Moments.of(style)).map_from(Moments.of(content))(content)).square().mean().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters() if parameter.grad is not None)
    assert any(parameter.grad is not None and parameter.grad.any() for parameter in network.parameters())


def nan_in(*dtypes):
    return lambda name, tensor: name == "conv2d" and tensor.dtype in dtypes and tensor.fill_(torch.nan)


def no_kernels(name, _):
    if name == "conv2d":
        raise RuntimeError("no kernel image is available")


@pytest.mark.parametrize(
    ("spoil", "place", "notice"),
    [
        (nan_in(torch.float16), "cuda", "cuda:0 gives wrong results in float16, so float32 is used"),
        (lambda name, tensor: name == "conv2d" and tensor.dtype == torch.float16 and tensor.zero_(), "cuda", "float32"),
        (nan_in(torch.float16, torch.float32), "cpu", "cuda:0 gives wrong results in float32, so the CPU is used"),
        (no_kernels, "cpu", "fails (no kernel image is available)"),
    ],
    ids=["nan", "zeros", "float32_too", "unsupported"],
)
def test_a_faulty_card_is_stepped_down_from_with_a_notice(card, on_cpu, caplog, spoil, place, notice):
    card.spoil = spoil
    pfn = load_pfn("fast")
    assert pfn.engine.place.type == place
    assert notice in pfn.notice
    assert caplog.messages == [pfn.notice]
    assert difference(Stylizer(pfn, PAINTING)(PHOTO), Stylizer(on_cpu, PAINTING)(PHOTO)) < 1.5


@pytest.mark.parametrize("model", ["fast", "rich"])
def test_a_sound_card_keeps_even_the_coarsest_precision(device, model):
    pfn = load_pfn(model, precision="bf16" if device == "cuda" else "fp16")
    assert pfn.notice is None


def test_cards_whose_float16_is_broken_get_float32(card):
    broken = ["NVIDIA GeForce GTX 1660 Ti", "Quadro T2000", "NVIDIA T600", "GeForce MX450"]
    for name in [*broken, "Tesla T4", "NVIDIA GeForce RTX 2060", "NVIDIA RTX A2000"]:
        card.card_name = name
        assert half_precision(CUDA) == (torch.float32 if name in broken else torch.float16)


def test_memory_errors_are_retried_whatever_they_say():
    engine, errors = load_pfn("fast", "cpu").engine, [torch.OutOfMemoryError("Allocation on device")]

    def work():
        if errors:
            raise errors.pop()
        return engine.memory_share

    assert engine.within_memory(work) < 1


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="an older torch")
def test_tf32_is_off_until_the_last_user_leaves():
    settings = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    tf32 = Held(*((each, "fp32_precision", "tf32") for each in settings))
    first, second = exact_float32(CUDA), exact_float32(CUDA)
    # Other code has used the newer switch, and two threads overlap.
    with torch.no_grad(), tf32, torch.backends.flags(fp32_precision="ieee"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert [each.fp32_precision for each in settings] == ["ieee", "ieee"]
        second.__exit__(None, None, None)
        assert [each.fp32_precision for each in settings] == ["tf32", "tf32"]


def test_a_device_without_autocast_can_compute():
    with exact_float32(SimpleNamespace(type="privateuseone")):  # DirectML's.
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_doctor_reports_each_method(device, artflow, monkeypatch):
    monkeypatch.setattr("artflow_nodes.cli.doctor._TIMED_RUNS", 1)
    artflow("doctor", "--size", 64, "--model", "fast")
    assert f"\n  {device}:" in artflow.out
    assert f"torch {torch.__version__.partition('+')[0]}" in artflow.out
    assert "libx264: yes" in artflow.out
    assert all(f"{method}: ok" in artflow.out for method in METHODS)


def test_doctor_finds_a_fault_beyond_the_network(card, capsys, monkeypatch):
    monkeypatch.setattr("artflow_nodes.cli.doctor.METHODS", ["wct"])
    card.spoil = lambda name, tensor: name in ("matmul", "__matmul__") and tensor.mul_(0.5)
    assert main(["doctor", "--size", "64", "--model", "fast"]) == 1
    assert "wct: WRONG" in capsys.readouterr().out
