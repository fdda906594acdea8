"""The node that writes a colour look as a LUT."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..disk import LUT_SUFFIX
from ..errors import ArtFlowError
from . import folders, host, sockets
from .styles import stylizer_for

_DEFAULT_NAME = "look"


class SaveLUT(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> Any:
        inputs = [
            io.Image.Input("image", tooltip="The pictures that the look is fitted to, all as one."),
            sockets.style(),
            *map(sockets.control, ("strength", "keep_colour")),
            sockets.file_name(_DEFAULT_NAME),
        ]
        description = f"Writes the colour method's look as a .cube file into output/{folders.SAVED_LUTS}."
        return sockets.schema("Save LUT", description, inputs, [], ("grade", "cube"), is_output_node=True)

    @classmethod
    def execute(cls, image: Tensor, name: str = _DEFAULT_NAME, **look: Any) -> Any:
        stylizer, masks = stylizer_for(method="colour", **look)
        if masks:
            raise ArtFlowError("a LUT treats a colour alike wherever it lies; disconnect the styles' masks")
        path = folders.new_output(folders.SAVED_LUTS, name, LUT_SUFFIX)
        stylizer.fitted_to(host.from_host(image)).save_lut(path)
        return io.NodeOutput(ui={"text": folders.shown([path])})


NODES = [SaveLUT]
