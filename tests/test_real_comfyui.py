"""Opt-in: set COMFYUI to a checkout whose requirements are installed. The browser tests need Playwright."""

import json
import os
import time
import urllib.request

import pytest
import torch
from media import ROOT, as_bytes, beep_time, difference, panning, read_clip, scene, write_clip
from real_host import editor, run_in_editor, serving

from artflow_nodes import Stylizer, load_pfn, read_picture, write_picture

pytestmark = pytest.mark.skipif("COMFYUI" not in os.environ, reason="set COMFYUI to run")
LOADS = {
    "pfn": ("ArtFlowLoadPFN", {"model": "fast.safetensors", "precision": "auto"}),
    "photo": ("LoadImage", {"image": "photo.png"}),
    "painting": ("LoadImage", {"image": "painting.png"}),
}
PFN = {"pfn": ("pfn", 0)}


@pytest.fixture(scope="module")
def server(tmp_path_factory, painting):
    with serving(os.environ["COMFYUI"], tmp_path_factory.mktemp("comfyui")) as running:
        write_picture(running.base / "input/photo.png", scene(61, 95))
        write_picture(running.base / "input/painting.png", painting)
        write_clip(running.base / "input/clip.mp4", panning(500, 96, 128), sound=["aac"])
        yield running


@pytest.fixture(scope="module")
def page(server):
    with editor(server) as opened:
        yield opened


def save(node):
    return "SaveImage", {"images": (node, 0), "filename_prefix": node}


@pytest.mark.parametrize("name", ["AdaIN", "WCT", "Decorator"])
def test_five_nodes(server, painting, name):
    graph = {
        "content": ("ArtFlowProject", {**PFN, "image": ("photo", 0)}),
        "style": ("ArtFlowProject", {**PFN, "image": ("painting", 0)}),
        "moved": (f"ArtFlow{name}Transfer", {"content": ("content", 0), "style": ("style", 0)}),
        "styled": ("ArtFlowReverse", {**PFN, "latent": ("moved", 0)}),
        "back": ("ArtFlowReverse", {**PFN, "latent": ("content", 0)}),
    }
    files = server.saved(server.queue({**LOADS, **graph, "a": save("styled"), "b": save("back")}))
    expected = Stylizer(load_pfn(device="cpu"), painting, name.lower())(scene(61, 95))
    assert difference(read_picture(files["a"][0]), expected) < 1
    assert torch.equal(read_picture(files["b"][0]), as_bytes(scene(61, 95)))


def test_style_files_directions_and_restorable_files(server):
    first = {
        "keep": ("ArtFlowSaveStyle", {**PFN, "image": ("painting", 0)}),
        "latent": ("ArtFlowProject", {**PFN, "image": ("photo", 0)}),
        "moved": ("ArtFlowLatentDirection", {"latent": ("latent", 0), "toward": ("painting", 0), "away": ("photo", 0)}),
        "styled": ("ArtFlowReverse", {**PFN, "latent": ("moved", 0)}),
        "key": ("ArtFlowSaveRestorable", {**PFN, "original": ("photo", 0), "styled": ("styled", 0)}),
    }
    (restorable,) = server.saved(server.queue({**LOADS, **first}))["key"]
    second = {
        "file": ("ArtFlowLoadRestorable", {"image": f"artflow/restorable/{restorable.name} [output]"}),
        "back": ("ArtFlowRestore", {**PFN, "files": ("file", 0)}),
        "look": ("ArtFlowLoadStyle", {"file": "style_00001_.artstyle"}),
        "again": ("ArtFlowStylize", {**PFN, "image": ("back", 0), "style": ("look", 0), "as_clip": True}),
    }
    files = server.saved(server.queue({**LOADS, **second, "a": save("back"), "b": save("again")}))
    assert (
        difference(read_picture(files["a"][0]), scene(61, 95))
        < 3
        < difference(read_picture(files["b"][0]), scene(61, 95))
    )


def video_graph(source):
    return {
        **LOADS,
        "clip": ("LoadVideo", {"file": "clip.mp4"}),
        "trim": ("Video Slice", {"video": ("clip", 0), "start_time": 0.2, "duration": 0.4, "strict_duration": False}),
        "parts": ("GetVideoComponents", {"video": ("trim", 0)}),
        "made": ("CreateVideo", {"images": ("parts", 0), "audio": ("parts", 1), "fps": 25}),
        "styled": ("ArtFlowStylizeVideo", {**PFN, "video": (source, 0), "style": ("painting", 0)}),
        "save": (
            "SaveVideo",
            {"video": ("styled", 0), "filename_prefix": "v", "format": "auto", "format.codec": "auto"},
        ),
    }


@pytest.mark.parametrize("source", ["trim", "made"])
def test_video_keeps_its_trim_and_sound(server, source):
    (output,) = server.saved(server.queue(video_graph(source)))["save"]
    assert len(read_clip(output)[0]) == 10
    assert beep_time(output) == pytest.approx(0.2, abs=0.04)


def test_cancel(server):
    job = server.queue(video_graph("clip"))
    while not list((server.base / "temp").glob(".artflow*")):
        time.sleep(0.01)
    server.call("/interrupt", {})
    assert server.wait(job)["status"]["messages"][-1][0] == "execution_interrupted"
    assert not list((server.base / "temp").glob(".artflow*"))


def test_help_and_templates_are_served(server):
    assert len(server.call("/workflow_templates")["ComfyUI-ArtFlow"]) == 6
    with urllib.request.urlopen(f"{server.url}/extensions/ComfyUI-ArtFlow/docs/ArtFlowStylize.md") as response:
        assert b"`strength`" in response.read()


@pytest.mark.parametrize("path", sorted((ROOT / "example_workflows").glob("*.json")), ids=lambda path: path.stem)
def test_example_workflows_run_in_a_browser(server, page, path):
    workflow = json.loads(path.read_text())
    files = [file for each in run_in_editor(server, page, workflow).values() for file in each if "output" in file.parts]
    assert files
    for file in files:
        assert (read_clip(file)[0] if file.suffix == ".mp4" else read_picture(file)).float().std() > 10
