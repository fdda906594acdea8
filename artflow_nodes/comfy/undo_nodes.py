"""Nodes that save a result with its restore key, and undo it."""

from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy_api.latest import io, ui
from torch import Tensor

from ..disk import stamp
from ..pictures import take, to_float
from ..styling.undo import restore, save_restorable
from . import host, sockets
from .sockets import RESTORABLE, schema


class SaveRestorable(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn(),
            io.Image.Input("original", tooltip="What Restore will give back. Anyone with the file can see it."),
            io.Image.Input("styled", tooltip="What the file shows. The same size as the original."),
        ]
        description = f"Saves PNGs that Restore can undo, in output/{host.RESTORABLES}."
        return schema(
            "SaveRestorable", "Save Restorable", description, inputs, [RESTORABLE.Output("files")], is_output_node=True
        )

    @classmethod
    def execute(cls, pfn: host.HostedModel, original: Tensor, styled: Tensor) -> Any:
        model, report, paths = pfn.ready(), host.progress(), []
        for index, result in enumerate(host.from_host(styled).split(1)):
            paths.append(host.new_output(host.RESTORABLES, "restorable", ".png"))
            save_restorable(paths[-1], model, take(host.from_host(original), range(index, index + 1)), result)
            report(index + 1, len(styled))
        shown = [ui.SavedResult(path.name, host.RESTORABLES, io.FolderType.output) for path in paths]
        return io.NodeOutput(paths, ui=ui.SavedImages(shown))


class LoadRestorable(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        uploaded = [
            path.name for path in Path(folder_paths.get_input_directory()).glob("*") if path.suffix.lower() == ".png"
        ]
        saved = Path(folder_paths.get_output_directory(), host.RESTORABLES).glob("*.png")
        names = [*sorted(uploaded), *sorted(f"{host.RESTORABLES}/{path.name} [output]" for path in saved)]
        inputs = [
            io.Combo.Input("image", names, upload=io.UploadType.image, tooltip="A PNG that was saved as restorable.")
        ]
        description = "Picks a restorable PNG. Load Image would drop its key."
        return schema("LoadRestorable", "Load Restorable", description, inputs, [RESTORABLE.Output("files")])

    @classmethod
    def fingerprint_inputs(cls, image: str) -> str:
        return stamp(Path(folder_paths.get_annotated_filepath(image)))

    @classmethod
    def execute(cls, image: str) -> Any:
        return io.NodeOutput([Path(folder_paths.get_annotated_filepath(image))])


class Restore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [sockets.pfn(), RESTORABLE.Input("files", tooltip="From Load Restorable or Save Restorable.")]
        return schema(
            "Restore", "Restore", "Gives back the original of a restorable PNG.", inputs, [io.Image.Output("image")]
        )

    @classmethod
    def execute(cls, pfn: host.HostedModel, files: list[Path]) -> Any:
        model, report, originals = pfn.ready(), host.progress(), []
        for done, path in enumerate(files, 1):
            originals.append(to_float(restore(path, model)))
            report(done, len(files))
        channels = min(original.shape[1] for original in originals)
        return io.NodeOutput(host.to_host(torch.cat([original[:, :channels] for original in originals])))


NODES = [SaveRestorable, LoadRestorable, Restore]
