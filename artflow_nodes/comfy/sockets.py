"""Socket types, and the inputs that several nodes share."""

from typing import Any

from comfy_api.latest import io

from ..controls import CONTROLS, METHODS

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


def control(name: str) -> Any:
    """The widget for a field of `Controls`."""
    control = CONTROLS[name]
    if name == "method":
        return io.Combo.Input(name, ["auto", *METHODS], tooltip=control.help, optional=True)
    if control.low is None or control.high is None:
        return switch(name, control.help)
    return number(name, control.default, 0 if control.or_zero else control.low, control.high, control.help)


def look() -> list[Any]:
    """What `styles.stylizer_for` takes, after the model."""
    return [
        io.MultiType.Input("style", [io.Image, STYLES], tooltip="A picture, or the output of Add Style or Load Style."),
        *map(control, ("method", "strength", "stroke", "keep_colour")),
        io.Mask.Input("mask", tooltip="1 is painted and 0 is left exactly as it is. Any size.", optional=True),
    ]


def with_other_controls(inputs: list[Any]) -> list[Any]:
    """Saved workflows hold their widgets' values by position, so a new control's widget goes last."""
    placed = {"weights", *(each.id for each in inputs)}  # Add Style has the weights.
    return [*inputs, *(control(name) for name in CONTROLS if name not in placed)]
