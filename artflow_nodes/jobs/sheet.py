"""One picture under many looks, to choose from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor
from tqdm import tqdm

from ..controls import CONTROLS, METHODS, Control, Controls
from ..disk import check_size
from ..errors import ArtFlowError, blaming, require_choice
from ..pictures import Cell, SheetLayout, labelled_sheet, size_of, within
from .look import Look

_STEPS = 5
_SWITCH = {"off": False, "on": True}


def variations(text: str, controls: Controls) -> dict[str, Controls]:
    """By their labels. `text` is a control's name, and perhaps a range or a list of its values.

    >>> list(variations("strength=0.5..1.5", Controls()))
    ['strength 0.5', 'strength 0.75', 'strength 1', 'strength 1.25', 'strength 1.5']
    >>> list(variations("keep-colour", Controls()))
    ['keep-colour off', 'keep-colour on']
    """
    name, _, values = text.partition("=")
    variable = {each.name.replace("_", "-"): each for each in CONTROLS.values() if _can_vary(each)}
    name = name.replace("_", "-").replace("color", "colour")
    require_choice("--vary", name, variable)
    control = variable[name]
    if getattr(controls, control.name) != control.default:
        raise ArtFlowError(f"--{name} and --vary {name} do not go together")
    labelled = _values_of(control, values)
    return {f"{name} {label}": controls.changed(**{control.name: value}) for label, value in labelled.items()}


def _choices_of(control: Control) -> dict[str, Any]:
    if control.name == "method":
        return {name: name for name in METHODS}
    return _SWITCH if isinstance(control.default, bool) else {}


def _can_vary(control: Control) -> bool:
    means_something = not control.clips_only and control.name != "one_look"  # A sheet has only the one picture.
    return means_something and (control.low is not None or bool(_choices_of(control)))


def _values_of(control: Control, text: str) -> dict[str, Any]:
    if choices := _choices_of(control):
        labels = text.split(",") if text else list(choices)
        for label in labels:
            require_choice(control.name, label, choices)
        return {label: choices[label] for label in labels}
    with blaming(f"--vary {control.name}", "wants numbers, as in 0.5..1.5 or 1,2,4", ValueError):
        if text and ".." not in text:
            return {f"{value:g}": value for value in map(float, text.split(","))}
        low, high = map(float, text.split("..")) if text else (control.low, control.high)
    assert low is not None and high is not None
    control.check(low)
    control.check(high)
    # A size, which starts above 0, looks evenly stepped when each step multiplies it.
    values = np.geomspace(low, high, _STEPS) if control.low and low and high else np.linspace(low, high, _STEPS)
    return {f"{value:.3g}": float(f"{value:.3g}") for value in values}


def sheet_of(
    photo: Tensor, looks: Mapping[str, Look], changes: Mapping[str, Controls], side: int, device: str
) -> tuple[Tensor, list[str]]:
    """The sheet, and why any cell is empty. Looks and changes are by their labels; with many of both, a look is a row.

    Each cell is painted at the photo's own size and then shrunk, so that it shows what `stylize` will give.
    """
    original = Cell("Original", within(photo, side))
    assert original.pixels is not None
    by_rows = len(looks) > 1 and len(changes) > 1
    count = len(looks) * len(changes) + (len(looks) if by_rows else 1)
    layout = SheetLayout(size_of(original.pixels), side, count, 1 + len(changes) if by_rows else None)
    check_size("the sheet", *layout.sheet_size)
    cells: list[Cell] = []
    failures: list[str] = []
    for name, look in tqdm(looks.items(), unit=" styles", disable=None if len(looks) > 1 else True):
        if by_rows or not cells:
            cells.append(original)
        for change, controls in changes.items():
            label = ", ".join(filter(None, [name, change]))
            try:
                cells.append(_painted(label, photo, look, controls, side, device))
            except ArtFlowError as error:
                failures.append(str(error))
                cells.append(Cell(f"{label} (failed)"))
    if len(failures) == len(looks) * len(changes):
        raise ArtFlowError(failures[0])
    return labelled_sheet(cells, layout), list(dict.fromkeys(failures))


def _painted(label: str, photo: Tensor, look: Look, controls: Controls, side: int, device: str) -> Cell:
    stylizer = look.stylizer(device)
    paintings = [within(each, side) for batch in stylizer.styles for each in batch[0].paintings[:1]]
    return Cell(label, within(stylizer(photo, look.still_masks(), **vars(controls)), side).cpu(), paintings)
