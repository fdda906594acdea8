"""Nodes that save a result with its restore key, and undo it."""

from pathlib import Path
from typing import Any

import torch
from comfy import model_management
from comfy_api.latest import io, ui
from torch import Tensor

from ..pictures import take, to_float
from ..styling import restore, save_restorable
from . import folders, host, models, sockets
from .media_nodes import PictureLoader
from .sockets import RESTORABLE, schema

_DEFAULT_NAME = "restorable"


class SaveRestorable(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn("Without one, the default model makes the key."),
            io.Image.Input("original", tooltip="What Restore will give back. Anyone with the file can see it."),
            io.Image.Input("styled", tooltip="What the file shows. The same size as the original."),
            sockets.file_name(_DEFAULT_NAME),
        ]
        description = f"Saves PNGs that Restore can undo, in output/{folders.RESTORABLES}."
        outputs = [RESTORABLE.Output("files")]
        return schema("Save Restorable (Undo)", description, inputs, outputs, is_output_node=True)

    @classmethod
    def execute(
        cls, original: Tensor, styled: Tensor, pfn: models.HostedModel | None = None, name: str = _DEFAULT_NAME
    ) -> Any:
        model, report, paths = (pfn or models.shipped()).ready(), host.progress(), []
        for index, result in enumerate(host.from_host(styled).split(1)):
            paths.append(folders.new_output(folders.RESTORABLES, name, ".png"))
            save_restorable(paths[-1], model, take(host.from_host(original), range(index, index + 1)), result)
            report(index + 1, len(styled))
        images = [ui.SavedResult(path.name, folders.RESTORABLES, io.FolderType.output) for path in paths]
        return io.NodeOutput(paths, ui={"images": images, "text": folders.shown(paths)})


class LoadRestorable(PictureLoader):
    @classmethod
    def define_schema(cls) -> Any:
        # web/artflow.js adds the upload button. Given the host's own, the page would report every file that
        # was saved before the last restart as missing.
        inputs = [io.Combo.Input("image", folders.restorables(), tooltip="A PNG that was saved as restorable.")]
        description = "Picks a restorable PNG. Load Image would drop its key."
        return schema("Load Restorable (Undo)", description, inputs, [RESTORABLE.Output("files")])

    @classmethod
    def execute(cls, image: str) -> Any:
        return io.NodeOutput([folders.media_path(image)])


class Restore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            sockets.pfn("Needed only if the file was not saved with a shipped model."),
            RESTORABLE.Input("files", tooltip="From Load Restorable or Save Restorable."),
        ]
        description = "Gives back the original of a restorable PNG."
        return schema("Restore (Undo)", description, inputs, [io.Image.Output("image")])

    @classmethod
    def execute(cls, files: list[Path], pfn: models.HostedModel | None = None) -> Any:
        model, report, originals = pfn.ready() if pfn else None, host.progress(), []
        for done, path in enumerate(files, 1):
            originals.append(to_float(restore(path, model, str(model_management.get_torch_device()))))
            report(done, len(files))
        channels = min(original.shape[1] for original in originals)
        return io.NodeOutput(host.to_host(torch.cat([original[:, :channels] for original in originals])))


NODES = [SaveRestorable, LoadRestorable, Restore]
