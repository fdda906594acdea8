"""Socket types, and the inputs that several nodes share."""

from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io

from ..controls import CONTROLS, METHODS, Control

PFN, LATENT, STYLES, RESTORABLE = (io.Custom(f"ARTFLOW_{name}") for name in ("PFN", "LATENT", "STYLES", "RESTORABLE"))
# What people type into the host's search box, which knows nothing of descriptions.
STYLING_WORDS = ("style transfer", "paint", "restyle")


def schema(
    title: str, description: str, inputs: list[Any], outputs: list[Any], found_by: Sequence[str] = (), **flags: Any
) -> Any:
    """The node's id, which saved workflows hold, is its title without spaces and without any word in brackets.

    Such a word is there because the host's search ranks titles far above `found_by`.
    """
    node_id = title.partition("(")[0].replace(" ", "")
    return io.Schema(
        node_id=f"ArtFlow{node_id}", display_name=f"ArtFlow {title}", category="ArtFlow",
        description=description, inputs=inputs, outputs=outputs, search_aliases=list(found_by), **flags,
    )  # fmt: skip


def number(name: str, default: float, low: float, high: float, tooltip: str) -> Any:
    """Optional, so that a workflow made by a program may leave it out."""
    return io.Float.Input(name, default=default, min=low, max=high, step=0.05, tooltip=tooltip, optional=True)


def switch(name: str, tooltip: str) -> Any:
    return io.Boolean.Input(name, default=False, tooltip=tooltip, optional=True)


def pfn(unwired: str | None = None) -> Any:
    """It is optional if `unwired` says what then happens."""
    return PFN.Input(
        "pfn", tooltip=f"The model, from ArtFlow Load PFN. {unwired or ''}".strip(), optional=bool(unwired)
    )


def style() -> Any:
    tooltip = "A picture, or the output of Add Style or Load Style."
    return io.MultiType.Input("style", [io.Image, STYLES], tooltip=tooltip)


def file_name(default: str) -> Any:
    return io.String.Input("name", default=default, tooltip="The file's name. A number is added.", optional=True)


def control(name: str) -> Any:
    """The widget for a field of `Controls`."""
    control = CONTROLS[name]
    if name == "method":
        return io.Combo.Input(name, ["auto", *METHODS], tooltip=control.help, optional=True)
    if name == "keyframes":
        return io.String.Input(name, default="", tooltip=control.help, optional=True)
    if control.low is None or control.high is None:
        return switch(name, control.help)
    if not control.or_zero:
        return number(name, control.default, control.low, control.high, control.help)
    return number(name, control.default, 0, control.high, f"{control.help} The next size up is {control.low:g}.")


def control_values(widgets: dict[str, Any]) -> dict[str, Any]:
    """Fields of `Controls`, from their widgets. A widget cannot skip the gap above 0, so that counts as the lowest."""

    def value_of(control: Control, value: Any) -> Any:
        if control.or_zero and control.low and value:
            return max(value, control.low)
        return None if value in ("auto", "") else value

    return {name: value_of(CONTROLS[name], value) for name, value in widgets.items()}


def look(subject: Any) -> list[Any]:
    """The input for what is to be painted, amid those that `styles.stylizer_for` takes."""
    return [
        pfn("Without one, the default model paints."),
        subject,
        style(),
        *map(control, ("method", "strength", "stroke", "keep_colour")),
        io.Mask.Input("mask", tooltip="1 is painted and 0 is left exactly as it is. Any size.", optional=True),
    ]


def with_other_controls(inputs: list[Any]) -> list[Any]:
    """Saved workflows hold their widgets' values by position, so a new control's widget goes last."""
    placed = {"weights", *(each.id for each in inputs)}  # Add Style has the weights.
    return [*inputs, *(control(name) for name in CONTROLS if name not in placed)]
