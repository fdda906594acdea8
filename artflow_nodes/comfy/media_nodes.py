"""Loaders that offer the shipped examples beside the user's own files, so that the templates run at once."""

from typing import Any

import torch
from comfy import model_management
from comfy_api.latest import InputImpl, io
from torch import Tensor

from ..disk import stamp
from ..errors import ArtFlowError
from ..pictures import read_picture, to_float
from . import folders, host
from .sockets import schema

_TOOLTIP = "A shipped example, or a file of your own."


class PictureLoader(io.ComfyNode):
    """The host's mask editor and clipboard need the input to be called `image`."""

    @classmethod
    def validate_inputs(cls, image: str) -> bool | str:
        return folders.check_media(image)

    @classmethod
    def fingerprint_inputs(cls, image: str) -> str:
        return stamp(folders.media_path(image))


def _still(name: str) -> Tensor:
    path = folders.media_path(name)
    if not folders.is_still(path):
        raise ArtFlowError(f"{path.name} holds several pictures. Use Load Image, which gives them all as a batch.")
    return to_float(read_picture(path))


class Photo(PictureLoader):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [io.Combo.Input("image", folders.photos(), upload=io.UploadType.image, tooltip=_TOOLTIP)]
        outputs = [io.Image.Output("image"), io.Mask.Output("mask")]
        return schema("Photo", "Picks a picture to repaint.", inputs, outputs)

    @classmethod
    def execute(cls, image: str) -> Any:
        pixels = _still(image)
        # The mask editor saves what was painted as transparency.
        mask = 1 - pixels[:, 3] if pixels.shape[1] == 4 else torch.zeros_like(pixels[:, 0])
        return io.NodeOutput(host.to_host(pixels[:, :3]), mask.to(model_management.intermediate_device()))


class Painting(PictureLoader):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [io.Combo.Input("image", folders.paintings(), upload=io.UploadType.image, tooltip=_TOOLTIP)]
        description = "Picks a painting to take the look from."
        return schema("Painting", description, inputs, [io.Image.Output("image")], ("paint", "style image"))

    @classmethod
    def execute(cls, image: str) -> Any:
        return io.NodeOutput(host.to_host(_still(image)))


class Footage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [io.Combo.Input("file", folders.clips(), upload=io.UploadType.video, tooltip=_TOOLTIP)]
        return schema("Footage", "Picks a video to repaint.", inputs, [io.Video.Output("video")])

    @classmethod
    def validate_inputs(cls, file: str) -> bool | str:
        return folders.check_media(file)

    @classmethod
    def fingerprint_inputs(cls, file: str) -> str:
        return stamp(folders.media_path(file))

    @classmethod
    def execute(cls, file: str) -> Any:
        return io.NodeOutput(InputImpl.VideoFromFile(str(folders.media_path(file))))


NODES = [Photo, Painting, Footage]
