"""The numbers that fix a network's shape, checked before anything is allocated."""

from dataclasses import dataclass

from ..errors import ArtFlowError, require_choice, require_range

MAX_BLOCKS = 5
MAX_FLOWS = 64
MAX_HIDDEN = 4096
MAX_DILATION = 16


@dataclass(frozen=True)
class Architecture:
    """`flows` and `hidden` have one entry a block. The defaults are the paper's Flow8-Block2."""

    flows: tuple[int, ...] = (8, 8)
    hidden: tuple[int, ...] = (512, 512)
    coupling: str = "additive"
    mixing: str = "lu"
    padding: str = "glow"
    # The steps of each block cycle through these, which widens strokes at no cost in arithmetic.
    dilations: tuple[int, ...] = (1,)
    # Whether the couplings keep to the ranges of 8-bit arithmetic: see int8.py.
    int8: bool = False

    def __post_init__(self) -> None:
        for name, most, limit in (
            ("flows", MAX_BLOCKS, MAX_FLOWS),
            ("hidden", MAX_BLOCKS, MAX_HIDDEN),
            ("dilations", MAX_FLOWS, MAX_DILATION),
        ):
            values = tuple(getattr(self, name))
            object.__setattr__(self, name, values)
            require_range(f"the number of entries in {name}", len(values), 1, most)
            for value in values:
                if not isinstance(value, int):
                    raise ArtFlowError(f"{name} must be whole numbers, not {value!r}")
                require_range(name, value, 1, limit)
        if len(self.flows) != len(self.hidden):
            raise ArtFlowError("flows and hidden need one entry for each block")
        require_choice("coupling", self.coupling, ("additive", "affine"))
        require_choice("mixing", self.mixing, ("lu", "plain", "reverse", "shuffle"))
        require_choice("padding", self.padding, ("glow", "edge"))
        if self.int8 and (self.coupling, self.padding) != ("additive", "edge"):
            raise ArtFlowError("an int8 model needs additive couplings and edge padding")

    @property
    def stride(self) -> int:
        """The side of the square of pixels that one latent position holds."""
        return 1 << len(self.flows)

    @property
    def channels(self) -> int:
        return 3 * self.stride**2

    def parameters(self, splits: bool = False) -> int:
        """No more than the network holds. `splits` is for Glow, which halves the channels after a block."""
        total = 0
        for index, (flows, hidden) in enumerate(zip(self.flows, self.hidden, strict=True)):
            channels = 12 * (2 if splits else 4) ** index
            total += flows * (channels**2 + 9 * channels * hidden + hidden**2)
        return total
