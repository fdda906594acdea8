"""A command's styling options as plain values, which can be sent to a worker and compared between runs."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from torch import Tensor

from ..controls import Controls
from ..disk import DEFAULT_MODEL, digest, pictures_at, resolve_model, stamp
from ..engine.model import Model, load_pfn
from ..errors import ArtFlowError
from ..pictures import read_mask, read_picture
from ..styling import Blend, Direction, Edit, Stylizer


@dataclass(frozen=True)
class Look:
    """What to paint with. Its fields are named as the options are."""

    styles: tuple[Path, ...]
    model: str = DEFAULT_MODEL
    precision: str = "auto"
    controls: Controls = Controls()  # noqa: RUF009
    masks: tuple[Path, ...] = ()
    blend: Path | None = None
    blend_amount: float = 0.5
    toward: Path | None = None
    away: Path | None = None
    direction_amount: float = 1.0
    aligned: bool = False

    def __post_init__(self) -> None:
        if (self.toward is None) != (self.away is None):
            raise ArtFlowError("--toward and --away go together")
        if self.blend is None and self.blend_amount != Look.blend_amount:
            raise ArtFlowError("--blend-amount needs --blend")
        if self.toward is None and (self.aligned or self.direction_amount != Look.direction_amount):
            raise ArtFlowError("--direction-amount and --aligned need --toward and --away")
        self.controls.check_counts(len(self.styles), len(self.masks))

    def inputs(self) -> list[Path]:
        named = [*self.styles, *self.masks, self.blend, self.toward, self.away]
        return [resolve_model(self.model), *(file for path in named if path for file in pictures_at(path))]

    def fingerprint(self) -> str:
        """Differs with any setting, or any file that the settings name. It is taken once, and travels to workers."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        files = [digest([path]) for path in self.inputs() if path.is_file()]
        return hashlib.sha256(json.dumps([asdict(self), files], default=lambda path: path.name).encode()).hexdigest()

    def stylizer(self, device: str) -> Stylizer:
        return _stylizer(self, device, self.fingerprint())

    def still_masks(self) -> list[Tensor]:
        return [_mask(path, stamp(path) if path.exists() else "") for path in self.masks]


# The last argument of each is only a key: a long-lived worker must notice when a file changes.
@lru_cache(1)
def _model(model: str, device: str, precision: str, _: str) -> Model:
    return load_pfn(model, device, precision)


@lru_cache(8)
def _mask(path: Path, _: str) -> Tensor:
    return read_mask(path)


@lru_cache(2)
def _stylizer(look: Look, device: str, _: str) -> Stylizer:
    pfn = _model(look.model, device, look.precision, stamp(resolve_model(look.model)))
    edits: list[Edit] = [Blend(read_picture(look.blend), look.blend_amount)] if look.blend else []
    if look.toward and look.away:
        toward, away = (map(read_picture, pictures_at(path)) for path in (look.toward, look.away))
        edits.append(Direction(toward, away, look.direction_amount, look.aligned))
    return Stylizer(pfn, look.styles, edits=edits, **asdict(look.controls))
