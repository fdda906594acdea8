"""What the folder command and the nodes cost over the library. These are sections of `speed`."""

import itertools
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from artflow_nodes import Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.__main__ import main as artflow
from artflow_nodes.disk import DEFAULT_MODEL

from .common import PAINTING, ROOT, in_turns, milliseconds, photo, race


def folders(options: Namespace, folder: Path) -> dict[str, Any]:
    """Milliseconds for all the files."""
    figures, stylizer, runs = {}, Stylizer(load_pfn(DEFAULT_MODEL, options.device), PAINTING), itertools.count()
    for count, size in ((60, (120, 160)), (12, (512, 512)), (4, (3024, 4032))):
        source = folder / str(count)
        for number in range(count):
            write_picture(source / f"{number}.jpg", photo(size).roll(number, 3))
        pictures = [read_picture(path) for path in source.iterdir()]
        runners: dict[str, Callable[[], object]] = {
            "command": lambda source=source: artflow(
                ["stylize", str(source), str(PAINTING), "-o", f"{source}-{next(runs)}", "--device", str(options.device)]
            ),
            "library": lambda pictures=pictures: list(map(stylizer, pictures)),
            "file coding": lambda source=source: [
                write_picture(folder / "a.jpg", read_picture(path)) for path in source.iterdir()
            ],
        }
        figures[f"{count} of {size[1]}x{size[0]}"] = race(runners, 3, warm=False)
    return figures


def nodes(options: Namespace, folder: Path) -> dict[str, Any]:
    """The five-node graph in a real host, with its loaders cached. Both sides keep the prepared style."""
    sys.path.insert(0, str(ROOT / "tests"))
    from real_host import serving

    figures, pfn, model = {}, load_pfn(DEFAULT_MODEL, "cpu"), {"pfn": ("pfn", 0)}
    strengths, style = itertools.count(0.9, 1e-4), read_picture(PAINTING) / 255
    stylizer = Stylizer(pfn, style)
    with serving(options.comfyui, folder / "host") as server:

        def graph(name: str, count: int) -> float:
            """Milliseconds, by the host's own clock."""
            steps = {
                "pfn": ("ArtFlowLoadPFN", {"model": f"{DEFAULT_MODEL}.safetensors", "precision": "auto"}),
                "photo": ("LoadImage", {"image": f"{name}.png"}),
                "batch": ("RepeatImageBatch", {"image": ("photo", 0), "amount": count}),
                "painting": ("ArtFlowPainting", {"image": f"{PAINTING.name} [temp]"}),
                "content": ("ArtFlowProject", {**model, "image": ("batch", 0)}),
                "style": ("ArtFlowProject", {**model, "image": ("painting", 0)}),
                "moved": (
                    "ArtFlowBrushTransfer",
                    {"content": ("content", 0), "style": ("style", 0), "strength": next(strengths)},
                ),
                "styled": ("ArtFlowReverse", {**model, "latent": ("moved", 0)}),
                "size": ("GetImageSize", {"image": ("styled", 0)}),
                "end": ("PreviewAny", {"source": ("size", 0)}),
            }
            status = server.wait(server.queue(steps))["status"]
            assert status["status_str"] == "success"
            return status["messages"][-1][1]["timestamp"] - status["messages"][0][1]["timestamp"]

        for count, size in ((1, (512, 512)), (8, (512, 512)), (4, (1080, 1920))):
            name = f"{size[1]}x{size[0]}"
            write_picture(server.base / f"input/{name}.png", photo(size))
            batch = photo(size).repeat(count, 1, 1, 1).contiguous(memory_format=torch.channels_last)
            timers = {"graph": partial(graph, name, count), "library": partial(milliseconds, partial(stylizer, batch))}
            figures[f"{count} of {name}"] = in_turns(timers, 7)
    return figures
