"""Opt-in: set COMFYUI to a checkout whose requirements are installed. The browser tests need Playwright."""

import json
import os
import shutil
import time
import urllib.request

import pytest
import torch
from media import ROOT, as_bytes, beep_time, difference, panning, read_clip, scene, write_clip
from real_host import as_prompt, editor, run_in_editor, run_open_workflow, serving

from artflow_nodes import Stylizer, load_pfn, read_picture, save_restorable, write_picture
from artflow_nodes.controls import METHODS

pytestmark = pytest.mark.skipif("COMFYUI" not in os.environ, reason="set COMFYUI to run")
LOADS = {
    "pfn": ("ArtFlowLoadPFN", {"model": "fast.safetensors", "precision": "auto"}),
    "photo": ("LoadImage", {"image": "photo.png"}),
    "painting": ("LoadImage", {"image": "painting.png"}),
}
PFN = {"pfn": ("pfn", 0)}
TEMPLATES = sorted((ROOT / "example_workflows").glob("*.json"))
FIRST_RELEASE = sorted((ROOT / "tests/released/workflows_v1").glob("*.json"))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serving(os.environ["COMFYUI"], tmp_path_factory.mktemp("comfyui")) as server:
        yield server


@pytest.fixture
def new_server(running):
    """With nothing in its input folder."""
    for path in (running.base / "input").glob("*.*"):
        path.unlink()
    return running


@pytest.fixture
def server(running, painting):
    write_picture(running.base / "input/photo.png", scene(61, 95))
    write_picture(running.base / "input/painting.png", painting)
    return running


@pytest.fixture
def clip(server):
    write_clip(server.base / "input/clip.mp4", panning(500, 96, 128), sound=["aac"])


@pytest.fixture(scope="module")
def page(running):
    with editor(running) as opened:
        yield opened


def save(node):
    return "SaveImage", {"images": (node, 0), "filename_prefix": node}


@pytest.mark.parametrize("method", METHODS)
def test_five_nodes(server, painting, method):
    graph = {
        "content": ("ArtFlowProject", {**PFN, "image": ("photo", 0)}),
        "style": ("ArtFlowProject", {**PFN, "image": ("painting", 0)}),
        "moved": (f"ArtFlow{METHODS[method].title}Transfer", {"content": ("content", 0), "style": ("style", 0)}),
        "styled": ("ArtFlowReverse", {**PFN, "latent": ("moved", 0)}),
        "back": ("ArtFlowReverse", {**PFN, "latent": ("content", 0)}),
    }
    files = server.saved(server.queue({**LOADS, **graph, "a": save("styled"), "b": save("back")}))
    expected = Stylizer(load_pfn("fast", "cpu"), painting, method)(scene(61, 95))
    # In the host's process the latent differs in its last bits, which is enough for the brush to swap some strokes.
    assert difference(read_picture(files["a"][0]), expected) < (10 if method == "brush" else 1)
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
def test_video_keeps_its_trim_and_sound(server, clip, source):
    (output,) = server.saved(server.queue(video_graph(source)))["save"]
    assert len(read_clip(output)[0]) == 10
    assert beep_time(output) == pytest.approx(0.2, abs=0.04)


def test_cancel(server, clip):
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


def check_results(saved):
    files = [file for each in saved.values() for file in each if "output" in file.parts]
    assert files
    for file in files:
        assert (read_clip(file)[0] if file.suffix == ".mp4" else read_picture(file)).float().std() > 10


def open_graph(page, graph):
    page.evaluate("prompt => app.loadApiJson(prompt, 'test')", as_prompt(graph))


def of_node(page, kind, expression):
    return page.evaluate(f"kind => (node => {expression})(app.rootGraph.findNodesByType(kind)[0])", kind)


def wait_for_node(page, kind, condition):
    page.wait_for_function(f"kind => app.rootGraph.findNodesByType(kind).every(node => {condition})", arg=kind)


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_templates_run_from_an_empty_input_folder(new_server, page, path):
    page.evaluate("workflow => app.loadGraphData(workflow)", json.loads(path.read_text()))
    wait_for_node(page, "ArtFlowPainting", "node.imgs?.[0].naturalWidth")
    assert not page.get_by_text("missing").count()
    check_results(new_server.saved(run_open_workflow(new_server, page)))
    assert not list((new_server.base / "input").glob("*.*"))


@pytest.mark.parametrize("path", FIRST_RELEASE, ids=lambda path: path.stem)
def test_first_release_workflows_keep_their_values_and_wires(server, page, path):
    shutil.copytree(ROOT / "examples", server.base / "input", dirs_exist_ok=True)
    write_clip(server.base / "input/demo.mp4", panning(4))
    workflow = json.loads(path.read_text())
    check_results(run_in_editor(server, page, workflow))
    prompt, sources = page.evaluate("app.graphToPrompt()")["output"], {link[0]: link for link in workflow["links"]}
    for node in (each for each in workflow["nodes"] if each["type"].startswith("ArtFlow")):
        links = {each["name"]: sources[each["link"]] for each in node["inputs"] if each["link"]}
        saved = {name: [str(link[1]), link[2]] for name, link in links.items()} | node.get("widgets_values_named", {})
        assert {name: prompt[str(node["id"])]["inputs"][name] for name in saved} == saved


def test_the_page_says_what_to_do_with_an_unpainted_mask(server, page):
    inputs = {"image": ("photo", 0), "style": ("painting", 0), "mask": ("photo", 1)}
    open_graph(page, {**LOADS, "styled": ("ArtFlowStylize", inputs), "save": save("styled")})
    run_open_workflow(server, page)
    page.get_by_role("alert").get_by_text("or disconnect it").wait_for()


def test_saved_files_are_shown_and_then_listed(server, page):
    graph = {
        "keep": ("ArtFlowSaveStyle", {"image": ("painting", 0), "name": "../mine"}),
        "key": ("ArtFlowSaveRestorable", {"original": ("photo", 0), "styled": ("photo", 0), "name": "mine"}),
        "look": ("ArtFlowLoadStyle", {}),
        "file": ("ArtFlowLoadRestorable", {}),
    }
    open_graph(page, {**LOADS, **graph})
    server.saved(run_open_workflow(server, page))
    wait_for_node(page, "ArtFlowLoadStyle", "node.widgets[0].options.values.includes('__mine_00001_.artstyle')")
    wait_for_node(page, "ArtFlowLoadRestorable", "node.widgets[0].options.values.join().includes('mine_00001_')")
    assert of_node(page, "ArtFlowSaveStyle", "node.widgets[1].value") == "output/artflow/styles/__mine_00001_.artstyle"
    assert of_node(page, "ArtFlowSaveStyle", "node.serialize().widgets_values") == ["../mine"]


@pytest.mark.parametrize(("loader", "reported"), [("LoadImage", True), ("ArtFlowLoadRestorable", False)])
def test_a_restorable_file_from_before_a_restart_is_not_reported_missing(server, page, pfn, loader, reported):
    """The host's own loader shows what such a report looks like."""
    save_restorable(server.base / "output/artflow/restorable/old.png", pfn, scene(), 1 - scene())
    values = ["artflow/restorable/old.png [output]", "image"]
    node = {"id": 1, "type": loader, "pos": [200, 200], "size": [300, 300], "mode": 0, "widgets_values": values}
    page.evaluate("workflow => app.loadGraphData(workflow)", {"nodes": [node], "links": [], "version": 0.4})
    wait_for_node(page, loader, "node.imgs?.[0].naturalWidth")
    page.wait_for_timeout(3000)
    assert bool(page.get_by_text("missing").count()) == reported


@pytest.mark.parametrize(
    ("words", "title"),
    [("style transfer", "ArtFlow Stylize"), ("paint", "ArtFlow Stylize"), ("undo", "ArtFlow Restore")],
)
def test_searching_finds_the_nodes(page, words, title):
    open_graph(page, {"pfn": LOADS["pfn"]})
    page.evaluate("app.extensionManager.command.execute('Workspace.SearchBox.Toggle')")
    box = page.get_by_role("combobox", name="Add a node")
    box.fill(words)
    page.wait_for_timeout(2000)
    first = page.get_by_role("option").all_inner_texts()[:4]
    page.keyboard.press("Escape")
    box.wait_for(state="detached")
    assert any(title in each for each in first)
