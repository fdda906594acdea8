"""The whole flow as a chain of generators, one a layer, through which strips of rows pass.

Each coupling runs one strip behind the layer before it, so it has the rows that it needs on both sides.
No row is computed twice but the rim of a hidden layer, and a strip stays in the cache from end to end.

>>> from artflow_nodes.flow.checkpoint import load_checkpoint
>>> network, picture = load_checkpoint("fast").network, torch.rand(1, 3, 16, 24)
>>> torch.allclose(Engine(network, torch.float32).project(picture), network(picture), atol=1e-3)
True
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import is_out_of_memory
from ..flow.pfn import PFN, Step
from ..pictures import to_float
from .hardware import exact_float32
from .layers import LAST, Convolution, FloatCoupling, StripCoupling
from .quantised import Int8Coupling
from .replays import replayed

# Values of the widest hidden layer in one strip: for each CPU thread, and for a whole GPU.
_CPU_STRIP = 1 << 21
_GPU_STRIP = 1 << 28
_MEMORY_BACK_OFF, _LEAST_MEMORY_SHARE = 4, 1e-3


class FrozenStep(nn.Module):
    """flow/pfn.py's step: y = coupling(M x + b), and x = M^-1 uncoupling(y) - loc. A block's first also squeezes."""

    def __init__(self, step: Step, squeezes: bool, coupling: StripCoupling) -> None:
        super().__init__()
        self.squeezes, self.coupling = squeezes, coupling
        (matrix, offset), (inverse, inverse_offset) = step.folded(), step.unfolded()
        # A squeeze and the 1x1 after it are one 2x2 convolution of stride 2.
        side = 2 if squeezes else 1
        self.mix = Convolution(matrix.reshape(len(matrix), -1, side, side), offset, torch.float32, stride=side)
        order = torch.arange(len(matrix))
        if squeezes:
            order = order.view(-1, 4).T.flatten()  # Channels last, so that unsqueezing moves whole runs.
        self.unmix = Convolution(inverse[order, :, None, None], inverse_offset[order], torch.float32)

    def _coupled(self, strips: Iterable[Tensor], sign: int) -> Iterator[Tensor]:
        above = None
        for strip, below in pairwise(chain(strips, [None])):
            assert strip is not None
            self.coupling(above, strip, below, sign)
            above = strip if below is None else strip[:, :, -self.coupling.halo :].clone()
            yield strip

    def project(self, strips: Iterable[Tensor]) -> Iterator[Tensor]:
        return self._coupled(map(self.mix, strips), 1)

    def reverse(self, strips: Iterable[Tensor]) -> Iterator[Tensor]:
        for strip in map(self.unmix, self._coupled(strips, -1)):
            if self.squeezes:
                count, _, height, width = strip.shape
                cells = strip.permute(0, 2, 3, 1).unflatten(3, (2, -1)).transpose(2, 3)
                strip = cells.reshape(count, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)
            yield strip


class Engine(nn.Module):
    """The state is float32 throughout. Only the coupling networks run in `dtype`."""

    @torch.no_grad()
    def __init__(self, network: PFN, dtype: torch.dtype, in_floats: type[FloatCoupling] = FloatCoupling) -> None:
        super().__init__()
        self.stride, self.channels = network.architecture.stride, network.architecture.channels
        frozen = Int8Coupling if dtype == torch.int8 else partial(in_floats, dtype=dtype)
        self.steps = [
            FrozenStep(step, step is block.steps[0], frozen(step.coupling))
            for block in network.levels
            for step in block.steps
        ]
        self.layers = nn.ModuleList(self.steps)
        self.least_rows = max(step.coupling.halo for step in self.steps)
        self.hidden_per_pixel = max(width / 4 ** (k + 1) for k, width in enumerate(network.architecture.hidden))
        # Falls each time the device runs out of memory.
        self.memory_share = 1.0

    @property
    def place(self) -> torch.device:
        return self.steps[0].mix.weight.device

    @property
    def strip_pixels(self) -> int:
        values = _CPU_STRIP * torch.get_num_threads() if self.place.type == "cpu" else _GPU_STRIP
        return int(values * self.memory_share / self.hidden_per_pixel)

    def _spans(self, count: int, rows: int, columns: int) -> list[tuple[int, int]]:
        """Even strips of a latent's rows, none thinner than a halo."""
        wanted = -(-count * rows * columns * self.stride**2 // max(1, self.strip_pixels))
        strips = max(1, min(wanted, rows // self.least_rows))
        return list(pairwise(rows * k // strips for k in range(strips + 1)))

    def _strip(self, pictures: Tensor, top: int, bottom: int) -> Tensor:
        strip = to_float(pictures[:, :, top * self.stride : bottom * self.stride].to(self.place))
        padding = (0, -strip.shape[3] % self.stride, 0, -strip.shape[2] % self.stride)
        return (F.pad(strip, padding, "replicate") if any(padding) else strip).contiguous(memory_format=LAST)

    @replayed
    def project(self, pictures: Tensor) -> Tensor:
        """From (N, 3, H, W) of any size, uint8 or 0..1, on any device."""
        rows, columns = (-(-side // self.stride) for side in pictures.shape[2:])
        spans = self._spans(len(pictures), rows, columns)
        with exact_float32(self.place):
            strips: Iterator[Tensor] = (self._strip(pictures, *span) for span in spans)
            for step in self.steps:
                strips = step.project(strips)
            if len(spans) == 1:
                return next(strips)
            latent = torch.empty(len(pictures), self.channels, rows, columns, device=self.place, memory_format=LAST)
            for (top, bottom), strip in zip(spans, strips, strict=True):
                latent[:, :, top:bottom] = strip
            return latent

    @replayed
    def reverse_in_place(self, latent: Tensor) -> Tensor:
        """The padded picture, written over the latent's spent rows so that a huge one is held once."""
        latent = latent.contiguous(memory_format=LAST)
        count, _, rows, columns = latent.shape
        spans = self._spans(count, rows, columns)
        with exact_float32(self.place):
            strips: Iterator[Tensor] = (latent[:, :, a:b].contiguous(memory_format=LAST) for a, b in spans)
            for step in reversed(self.steps):
                strips = step.reverse(strips)
            if len(spans) == 1:
                return next(strips)
            pictures = latent.permute(0, 2, 3, 1).view(count, rows * self.stride, -1, 3).permute(0, 3, 1, 2)
            for (top, bottom), strip in zip(spans, strips, strict=True):
                pictures[:, :, top * self.stride : bottom * self.stride] = strip
            return pictures

    def within_memory[Result](self, work: Callable[[], Result]) -> Result:
        """Run `work` again with thinner strips for as long as the device runs out of memory."""
        while True:
            try:
                with exact_float32(self.place):
                    return work()
            except RuntimeError as error:
                if not is_out_of_memory(error) or self.memory_share < _LEAST_MEMORY_SHARE:
                    raise
            self.memory_share /= _MEMORY_BACK_OFF
