"""Socket types, and the inputs that several nodes share."""

from typing import Any

from comfy_api.latest import io

from ..controls import MAX_STRENGTH, MAX_STROKE, METHODS, ClipOptions

PFN, LATENT, STYLES, RESTORABLE = (io.Custom(f"ARTFLOW_{name}") for name in ("PFN", "LATENT", "STYLES", "RESTORABLE"))


def schema(name: str, title: str, description: str, inputs: list[Any], outputs: list[Any], **flags: Any) -> Any:
    return io.Schema(
        node_id=f"ArtFlow{name}", display_name=f"ArtFlow {title}", category="ArtFlow",
        description=description, inputs=inputs, outputs=outputs, **flags,
    )  # fmt: skip


def number(name: str, default: float, low: float, high: float, tooltip: str) -> Any:
    """Optional, so that a workflow made by a program may leave it out."""
    return io.Float.Input(name, default=default, min=low, max=high, step=0.05, tooltip=tooltip, optional=True)


def switch(name: str, tooltip: str) -> Any:
    return io.Boolean.Input(name, default=False, tooltip=tooltip, optional=True)


def pfn() -> Any:
    return PFN.Input("pfn", tooltip="The model, from ArtFlow Load PFN.")


def strength() -> Any:
    return number("strength", 1.0, 0, MAX_STRENGTH, "0 is the input and 1 is the style. Above 1 exaggerates it.")


def stroke() -> Any:
    return number("stroke", 1.0, 0, MAX_STROKE, "Stroke size, from 0.1. 0 paints at the picture's own pixels.")


def keep_colour() -> Any:
    return switch("keep_colour", "Take the style's texture, but keep the picture's own hues.")


def look() -> list[Any]:
    """What `styles.stylizer_for` takes, after the model."""
    return [
        io.MultiType.Input("style", [io.Image, STYLES], tooltip="A picture, or the output of Add Style or Load Style."),
        io.Combo.Input(
            "method", ["auto", *METHODS], tooltip="auto is the one the model was trained for.", optional=True
        ),
        strength(),
        stroke(),
        keep_colour(),
        io.Mask.Input("mask", tooltip="1 is painted and 0 is left exactly as it is. Any size.", optional=True),
    ]


def steadying() -> list[Any]:
    return [
        number("steadiness", ClipOptions.steadiness, 0, 1, "0 styles each frame alone, and 1 is the calmest."),
        switch("morph", "Change from each style to the next over the clip, in place of blending them."),
    ]
