"""Everything that decides what a training run learns. Imports no torch."""

from dataclasses import dataclass, fields

from ..errors import ArtFlowError, require_choice, require_range
from ..flow.architecture import Architecture

TRAINED_METHODS = ("adain", "wct", "both", "decorator")
_DEFAULT_ARCHITECTURE = Architecture(
    (2, 8), (32, 64), mixing="plain", padding="edge", dilations=(1, 2, 1, 1, 2, 1, 1, 1), int8=True
)
# With the method "both" or "decorator", one pair in this many is styled by AdaIN.
_ADAIN_PERIOD = 8


@dataclass(frozen=True)
class Recipe:
    """The default architecture and loss are those of the shipped model `studio`."""

    architecture: Architecture = _DEFAULT_ARCHITECTURE
    # "default" is ours, "paper" the ArtFlow authors', and "glow" is likelihood.
    objective: str = "default"
    method: str = "both"
    steps: int = 6000
    batch: int = 4
    crop: int = 144
    rate: float = 4e-3
    # The weight of each term of the loss, beside the style term's 1.
    covariance_weight: float = 0.5
    content_weight: float = 0.03
    structure_weight: float = 0.0
    calm_weight: float = 15.0
    grid_weight: float = 70.0
    range_weight: float = 10.0
    steady_weight: float = 3.0
    rounding_weight: float = 10.0
    reverse_weight: float = 5.0
    # How often each crop serves. Its loss targets are found once, which saves a third of a step.
    reuse: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("method", self.method, TRAINED_METHODS)
        if self.decorates and self.batch < 2:
            raise ArtFlowError("training for the decorator needs a batch of 2 or more")
        require_range("steps", self.steps, 1, 1e9)
        require_range("batch", self.batch, 1, 4096)
        require_range("crop", self.crop, 8 if self.objective == "glow" else 32, 1024)
        require_range("rate", self.rate, 1e-9, 1)
        require_range("reuse", self.reuse, 1, 64)
        require_range("seed", self.seed, 0, 2**31)
        for name in WEIGHTED_TERMS:
            require_range(f"the {name} weight", getattr(self, f"{name}_weight"), 0, 1e6)
        if self.crop % self.architecture.stride:
            raise ArtFlowError(f"crop must be a multiple of {self.architecture.stride}, not {self.crop}")

    @property
    def decorates(self) -> bool:
        return self.method == "decorator"

    @property
    def saved_method(self) -> str:
        """What the model file names as its default."""
        return "wct" if self.method == "both" else self.method

    def adain_pairs(self, step: int, count: int) -> list[bool]:
        """Which of a step's `count` pairs are styled by AdaIN. The others are by WCT."""
        if self.method in ("adain", "wct"):
            return [self.method == "adain"] * count
        # The turn moves on one place a step, so that every place in a batch gets it.
        return [(step + place) % _ADAIN_PERIOD == 0 for place in range(count)]


WEIGHTED_TERMS = tuple(each.name.removesuffix("_weight") for each in fields(Recipe) if each.name.endswith("_weight"))
RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        Architecture(), "paper", "adain", steps=160_000, batch=4, crop=256, rate=1e-4, content_weight=0.1, reuse=1
    ),
    "glow": Recipe(Architecture((8, 8, 8), (64, 64, 64), "affine"), "glow", steps=5000, batch=32, crop=32, rate=2e-3),
}
