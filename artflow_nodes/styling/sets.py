"""One look across a set: the method studies all the pictures, and then treats each as it would the whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from ..controls import Controls
from ..engine.model import Model
from ..errors import ArtFlowError
from ..pictures import checked
from ..transfer import Memory, Method, Scene, evenly, method_named
from .painter import Edit, canvas_for, paint

# Of a larger set, this many are studied, evenly chosen.
MOST_STUDIED = 48


@dataclass(frozen=True, eq=False)
class SharedFit:
    """What `method` found in a set of pictures. It does not depend on the style."""

    method: str
    memory: Memory


class _Study(Edit):
    """Stands where the transfer would, so that it sees the same scene."""

    spares_bars = True

    def __init__(self, method: Method) -> None:
        self.method, self.most_pixels, self.uses_network = method, method.most_pixels, method.uses_network
        self.found: list[Memory] = []

    def __call__(self, scene: Scene) -> None:
        self.found.append(self.method.study(scene))


def study_set(pfn: Model, batches: Iterable[Tensor], edits: Sequence[Edit], controls: Controls) -> SharedFit:
    """Each picture counts the same, whatever its size."""
    name = controls.method or pfn.method
    study = _Study(method_named(name))
    steps = [*edits, study]
    for batch in map(checked, batches):
        for number in evenly(len(batch), MOST_STUDIED).tolist():
            canvas = canvas_for(pfn, batch[number, None], [], steps, controls)
            paint([canvas.scene(pfn, number)], steps)
    if not study.found:
        raise ArtFlowError("one look needs at least one picture to be fitted to")
    return SharedFit(name, study.method.pooled(study.found))
