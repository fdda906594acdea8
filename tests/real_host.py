"""Starting a real ComfyUI on the loopback address, and driving it by HTTP and in a browser."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from media import ROOT


class Server:
    def __init__(self, base, port):
        self.base, self.url = base, f"http://127.0.0.1:{port}"

    def call(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.loads(response.read() or "null")

    def queue(self, graph):
        """`graph` maps a name to a class and its inputs. A tuple is a link."""
        reply = self.call("/prompt", {"prompt": as_prompt(graph)})
        assert not reply["node_errors"]
        return reply["prompt_id"]

    def wait(self, job):
        while not (history := self.call(f"/history/{job}")):
            time.sleep(0.25)
        return history[job]

    def saved(self, job):
        """The files that each output node wrote."""
        history = self.wait(job)
        assert history["status"]["status_str"] == "success", history["status"]["messages"][-1][1]["exception_message"]
        return {
            node: [self.base / each["type"] / each["subfolder"] / each["filename"] for each in output.get("images", [])]
            for node, output in history["outputs"].items()
        }


def as_prompt(graph):
    return {name: {"class_type": kind, "inputs": inputs} for name, (kind, inputs) in graph.items()}


@contextmanager
def serving(comfyui, base):
    """As after cloning the pack, with an empty input folder. It runs in ComfyUI's own `.venv`, if there is one."""
    (base / "custom_nodes").mkdir(parents=True)
    (base / "custom_nodes" / "ComfyUI-ArtFlow").symlink_to(ROOT)
    (base / "input").mkdir()
    python = shutil.which("python", path=Path(comfyui, ".venv", "bin")) or sys.executable
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Server(base, port := probe.getsockname()[1])
    options = f"--cpu --listen 127.0.0.1 --port {port} --disable-api-nodes --disable-auto-launch".split()
    command = [python, "main.py", *options, "--base-directory", base, "--database-url", "sqlite:///:memory:"]
    with (base / "log.txt").open("w") as log, subprocess.Popen(command, cwd=comfyui, stdout=log, stderr=log) as process:
        try:
            while True:
                assert process.poll() is None, (base / "log.txt").read_text()
                with suppress(OSError):
                    assert server.call("/object_info/ArtFlowStylize"), (base / "log.txt").read_text()
                    break
                time.sleep(0.5)
            yield server
        finally:
            process.kill()


@contextmanager
def editor(server, modern_nodes=False):
    """`modern_nodes` is the design that the desktop app starts with."""
    from playwright.sync_api import sync_playwright

    server.call("/api/settings", {"Comfy.TutorialCompleted": True, "Comfy.VueNodes.Enabled": modern_nodes})
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(server.url)
        page.wait_for_function(
            "() => !!window.app?.graph && !!window.LiteGraph?.registered_node_types.ArtFlowStylize", timeout=120_000
        )
        yield page
        browser.close()


def run_open_workflow(server, page):
    with page.expect_response(
        lambda response: response.url.endswith("/prompt") and response.request.method == "POST"
    ) as sent:
        page.evaluate("app.queuePrompt(0)")
    assert not sent.value.json()["node_errors"]
    return sent.value.json()["prompt_id"]


def run_in_editor(server, page, workflow):
    page.evaluate("workflow => app.loadGraphData(workflow)", workflow)
    return server.saved(run_open_workflow(server, page))
