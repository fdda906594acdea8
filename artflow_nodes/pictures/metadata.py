"""The few facts that pass from an input to its output."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metadata:
    dpi: tuple[float, float] | None = None
