"""A command's styling options as plain values, which can be sent to a worker and compared between runs."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from torch import Tensor

from ..controls import Controls
from ..disk import DEFAULT_MODEL, digest, pictures_at, resolve_model, stamp
from ..engine.model import Model, load_pfn
from ..errors import ArtFlowError
from ..flow.checkpoint import load_checkpoint
from ..pictures import read_mask, read_picture
from ..styling import Blend, Direction, Edit, SharedFit, Stylizer, study_set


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
    # What was found in a set of inputs, and a digest of those. See `sets.fitted_to`.
    shared: SharedFit | None = field(default=None, compare=False)
    set_digest: str = ""

    def __post_init__(self) -> None:
        if (self.toward is None) != (self.away is None):
            raise ArtFlowError("--toward and --away go together")
        if self.blend is None and self.blend_amount != Look.blend_amount:
            raise ArtFlowError("--blend-amount needs --blend")
        if self.toward is None and (self.aligned or self.direction_amount != Look.direction_amount):
            raise ArtFlowError("--direction-amount and --aligned need --toward and --away")
        if not self.masks and (self.controls.invert_mask or self.controls.feather):
            raise ArtFlowError("--invert-mask and --feather need --mask")
        self.controls.check_counts(len(self.styles), len(self.masks))

    @property
    def has_edits(self) -> bool:
        return bool(self.blend or self.toward)

    def method(self) -> str:
        return self.controls.method or load_checkpoint(self.model).method

    def inputs(self) -> list[Path]:
        named = [*self.styles, *self.masks, self.blend, self.toward, self.away]
        return [resolve_model(self.model), *(file for path in named if path for file in pictures_at(path))]

    @cached_property
    def fingerprint(self) -> str:
        """Differs with any setting, or any file that the settings name. It is taken once, and travels to workers."""
        files = [digest([path]) for path in self.inputs() if path.is_file()]
        settings = asdict(replace(self, shared=None))
        return hashlib.sha256(json.dumps([settings, files], default=lambda path: path.name).encode()).hexdigest()

    def stylizer(self, device: str) -> Stylizer:
        return _stylizer(self, device, self.fingerprint)

    def study(self, pictures: Iterable[Tensor], device: str) -> SharedFit:
        return study_set(self._pfn(device), pictures, self._edits(), self.controls)

    def _pfn(self, device: str) -> Model:
        return _model(self.model, device, self.precision, stamp(resolve_model(self.model)))

    def _edits(self) -> list[Edit]:
        edits: list[Edit] = [Blend(read_picture(self.blend), self.blend_amount)] if self.blend else []
        if self.toward and self.away:
            toward, away = (map(read_picture, pictures_at(path)) for path in (self.toward, self.away))
            edits.append(Direction(toward, away, self.direction_amount, self.aligned))
        return edits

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
    return Stylizer(look._pfn(device), look.styles, edits=look._edits(), **asdict(look.controls)).sharing(look.shared)
