"""Finding the field: texture optimisation (Kwatra et al., 2005), searched as in PatchMatch (Barnes et al., 2009).

From an eighth of the size to full size, each cell takes the patch p of the painting with the least

    cost(p) = |descriptor(p) - query|^2 + price(p) - coherence * (share of its neighbours that p continues)

A cell's query is a mix of the guide and of what the field last rendered there. Prices rise on much-used patches,
so that the whole painting is used. Coherence makes whole strokes come over, and not only their fragments.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.layers import convolve
from ...pictures import Size, box_blur, size_of
from .carrying import TRUSTED, Carried, remember
from .field import corners, doubled, neighbours, per_cell, render
from .library import FORBIDDEN, Library


@dataclass(frozen=True)
class Stage:
    """Each is twice the size of the one before. `guidance` is the guide's share of a query where the photo is plain."""

    step: int
    rounds: int
    guidance: float
    jumps: tuple[int, ...]


STAGES = (Stage(2, 3, 0.5, (1,)), Stage(2, 2, 0.4, (2, 1)), Stage(4, 2, 0.25, (2, 1)), Stage(4, 1, 0.1, (2, 1)))
# Sides are multiples of this, so that every stage has a whole grid.
GRANULE = 16
_GUIDANCE_ON_DETAIL = 0.6
_COHERENCE = 0.25
_CROWDING = 0.01
# In a clip, the share of a query that is what the last frame showed there.
_MEMORY = 0.8
# The share of a frame's cells that is searched again. Brisk action leaves fewer than this in doubt.
_RENEWED = 0.25
# The rest of that share goes to broken strokes, to mend them. This is what a whole one counts for, beside trust.
_WHOLENESS = 0.3
# A cell that is being renewed follows the guide, as the coarser stages may still show what has gone.
_GUIDANCE_ON_RENEWAL = 0.85
# Blending patches loses contrast, so a query's components are amplified by up to this, to the painting's spread.
_MOST_RESTORED = 1.9
# In the first stage's pixels: how far a repeated patch may move.
_SCATTER = 4
_CELLS_AT_ONCE = 4096
# Of the first stage's prices: how soft the assignment is, how firmly it evens out use, and its size.
_SOFTNESS, _FIRMNESS, _SINKHORN_ROUNDS, _MOST_PRICED = 0.08, 0.8, 6, 1200
# Prices apply in full to a picture whose patches are this varied, beside the painting's.
_VARIED = 0.6
_CROWD_SIDE = 4
_GROUPS = 32


def stage_sizes(size: Size) -> list[Size]:
    return [(size[0] >> octaves, size[1] >> octaves) for octaves in reversed(range(len(STAGES)))]


def pyramid(picture: Tensor) -> list[Tensor]:
    """The picture at each stage's size."""
    levels = [picture]
    while len(levels) < len(STAGES):
        levels.insert(0, F.avg_pool2d(levels[0], 2))
    return levels


def _thinned(items: Tensor, most: int) -> Tensor:
    return items[:: -(-len(items) // most)]


def _balancing_prices(queries: Tensor, keys: Tensor) -> Tensor:
    """Unbalanced Sinkhorn (Chizat et al., 2018): prices under which each key is wanted about equally often."""
    cost = torch.addmm(keys.square().sum(1), queries, keys.T, alpha=-2)
    kernel = cost.sub_(cost.amin(1, keepdim=True)).div_(-_SOFTNESS).clamp_min_(-30).exp_()
    scaling = keys.new_ones(len(keys))
    for _ in range(_SINKHORN_ROUNDS):
        demand = (kernel @ scaling).reciprocal_() @ kernel
        scaling = (len(queries) / len(keys) / demand) ** _FIRMNESS
    return -_SOFTNESS * scaling.log()


def _scatter(descriptors: Tensor) -> Tensor:
    """Their typical distance from their mean, which a few unusual ones leave alone."""
    return (descriptors - descriptors.mean(0)).norm(dim=1).median()


def _least(costs: Tensor) -> Tensor:
    """The argmin of each row. torch's is slow, so the faster `amin` first finds which of a few groups holds it."""
    groups = F.pad(costs, (0, -costs.shape[1] % _GROUPS), value=torch.inf) if costs.shape[1] % _GROUPS else costs
    groups = groups.unflatten(1, (-1, _GROUPS))
    group = groups.amin(1).min(1)[1]
    member = groups.gather(2, group[:, None, None].expand(-1, groups.shape[1], 1))[:, :, 0].min(1)[1]
    return member * _GROUPS + group


class Search:
    """One stage's search. `numbers` (rows, columns) is the field so far, as the library numbers its patches.

    Only the cells in `open`, counted along the rows, are searched, and queries are for those alone.
    """

    def __init__(self, library: Library, stage: Stage, size: Size, offsets: Tensor | None) -> None:
        self.library, self.stage = library, stage
        self.corners = corners(size, stage.step, library.keys.device)
        self.numbers = library.numbers(self.corners.float() if offsets is None else self.corners + offsets)
        # Neighbours continue each other when their numbers less these are equal.
        self.own_numbers = self.corners[0] * library.width + self.corners[1]
        self.is_first = offsets is None
        self.open: Tensor | slice = slice(None)

    def of_open(self, grids: Tensor) -> Tensor:
        """From (..., rows, columns) to (..., open cells)."""
        return grids.flatten(-2)[..., self.open]

    def offsets(self) -> Tensor:
        return self.library.places(self.numbers) - self.corners

    def rendered(self) -> Tensor:
        return render(self.numbers, self.library.sheet, self.stage.step)

    def _squares(self, numbers: Tensor) -> Tensor:
        """Patches are priced by the small square of the painting that they start in."""
        width = self.library.width
        return numbers // (width * _CROWD_SIDE) * -(-width // _CROWD_SIDE) + numbers % width // _CROWD_SIDE

    def _crowding_prices(self) -> Tensor:
        """For each patch, by how much more than the average its surroundings are in use."""
        library = self.library
        shape = (-(-library.height // _CROWD_SIDE), -(-library.width // _CROWD_SIDE))
        squares = self._squares(self.numbers.flatten())
        uses = library.prices.new_zeros(shape[0] * shape[1]).index_add_(
            0, squares, library.prices.new_ones(len(squares))
        )
        crowding = box_blur(uses.view(1, 1, *shape)).mul_(_CROWDING * len(uses) / len(squares))
        return F.interpolate(crowding, scale_factor=_CROWD_SIDE)[0, 0, : library.height, : library.width].flatten()

    def _first_prices(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Only a thinned-out set of patches is on offer at first. Gives their numbers, and every patch's price."""
        offered = _thinned(self.library.usable, _MOST_PRICED).contiguous()
        prices = torch.full_like(self.library.prices, FORBIDDEN)
        queries, keys = _thinned(queries, _MOST_PRICED), self.library.keys[offered]
        # A picture that is mostly one plain area has no places for all the painting's things.
        variety = (_scatter(queries) / (_VARIED * _scatter(keys) + 1e-6)).clamp_max(1)
        balancing = variety.square() * _balancing_prices(queries, keys)
        nearest_offered = torch.searchsorted(offered, self.library.usable, right=True) - 1
        prices[self.library.usable] = balancing[nearest_offered]
        return offered, prices

    def _nearest(self, queries: Tensor, offered: Tensor, bias: Tensor) -> Tensor:
        """For each cell, the best of the patches on offer."""
        # As a 1x1 convolution the product is several times as fast.
        weights, bias = (-2 * self.library.keys[offered])[:, :, None, None], bias[offered]
        parts = (part[None, None].permute(0, 3, 1, 2) for part in queries.split(_CELLS_AT_ONCE // 4))
        best = [_least(convolve(part, weights, bias)[0, :, 0].T) for part in parts]
        return offered[torch.cat(best)]

    def _costs(self, candidates: Tensor, queries: Tensor, bias: Tensor) -> Tensor:
        """(cells, K), less each query's own squared length, which is the same for all its candidates."""
        costs = bias.take(candidates)
        for start in range(0, len(queries), _CELLS_AT_ONCE):
            cells = slice(start, start + _CELLS_AT_ONCE)
            keys = F.embedding(candidates[cells], self.library.keys)
            costs[cells].sub_(keys.mul_(queries[cells, None]).sum(2), alpha=2)
        return costs

    def _continuing(self, distance: int) -> Tensor:
        """(4, open cells): the patches that would continue those of the cells so far away on each side."""
        return self.of_open(neighbours(self.numbers - self.own_numbers, distance).add_(self.own_numbers))

    def wholeness(self) -> Tensor:
        """(open cells,): the share of its neighbours whose patches each continues."""
        return (self._continuing(1) == self.of_open(self.numbers)).float().mean(0)

    def _choose(self, others: Tensor, queries: Tensor, bias: Tensor, carried: Carried | None) -> None:
        """Each cell keeps its patch, or takes the best of its (K, open cells) `others`."""
        candidates = torch.cat([self.of_open(self.numbers)[None], others]).clamp_(0, len(bias) - 1)
        continuing = self._continuing(1)
        bonus = (candidates[:, None] == continuing).sum(1, dtype=torch.uint8) * (_COHERENCE / len(continuing))
        if carried:
            bonus += (candidates == self.of_open(carried.numbers)) * self.of_open(carried.loyalty)
        candidates = candidates.T.contiguous()
        best = self._costs(candidates, queries, bias).sub_(bonus.T).min(1, keepdim=True)[1]
        self.numbers.view(-1)[self.open] = candidates.gather(1, best)[:, 0]

    def improve(self, queries: Tensor, carried: Carried | None) -> None:
        """One round: the best of a sample from the whole painting, a pixel's nudge, then the neighbours' patches."""
        library = self.library
        if self.is_first:
            offered, prices = self._first_prices(queries)
        else:
            offered, prices = library.sample, self._crowding_prices().add_(library.prices)
        bias = prices.add_(library.lengths)
        nudged = [self.of_open(self.numbers) + move for move in (1, -1, library.width, -library.width)]
        others = [self._nearest(queries, offered, bias), *nudged, *([self.of_open(carried.numbers)] if carried else [])]
        self._choose(torch.stack(others), queries, bias, carried)
        for jump in self.stage.jumps:
            self._choose(self._continuing(jump), queries, bias, carried)

    def scatter_repeats(self) -> None:
        """The cells of a plain wall may all take one patch, which looks like wallpaper. Each moves to one near it."""
        library = self.library
        repeats = (neighbours(self.numbers) == self.numbers).sum(0) >= 2
        moved = library.numbers(library.places(self.numbers) + _random_moves(self.corners.shape, repeats.device))
        self.numbers = torch.where(repeats & (library.prices[moved] == 0), moved, self.numbers)


@lru_cache(8)
def _random_moves(shape: torch.Size, device: torch.device) -> Tensor:
    return torch.randint(-_SCATTER, _SCATTER + 1, shape, generator=torch.Generator().manual_seed(0)).to(device)


def _with_spread(queries: Tensor, spread: Tensor) -> Tensor:
    sample = _thinned(queries, _CELLS_AT_ONCE)
    centre = sample.mean(0)
    deviation = (sample - centre).square_().mean(0).sqrt_()
    gain = (spread / deviation.clamp_min(1e-6)).clamp_(1, _MOST_RESTORED)
    return torch.addcmul(centre * (1 - gain), queries, gain)


def _search_afresh(search: Search, wanted: Tensor, guidance: Tensor) -> None:
    library, step = search.library, search.stage.step
    for turn in range(search.stage.rounds):
        queries = wanted
        if turn or not search.is_first:
            queries = library.describe(search.rendered(), step).lerp_(wanted, guidance)
        search.improve(_with_spread(queries, library.spread), carried=None)
    if search.is_first:
        search.scatter_repeats()


def _search_again(search: Search, wanted: Tensor, guidance: Tensor, carried: Carried) -> None:
    """Most of a frame is the last one, moved, so one round over the most doubtful cells will do."""
    library, trust = search.library, carried.trust.view(-1, 1)
    search.numbers = torch.where(carried.trust > TRUSTED, carried.numbers, search.numbers)
    guidance = guidance.maximum(_GUIDANCE_ON_RENEWAL * (1 - trust))
    queries = library.describe(search.rendered(), search.stage.step)
    queries.lerp_(wanted, (1 - _MEMORY * trust) * (1 if search.is_first else guidance))
    if not search.is_first:
        soundness = trust[:, 0] + _WHOLENESS * search.wholeness()
        search.open = soundness.topk(math.ceil(len(trust) * _RENEWED), largest=False, sorted=False)[1]
    search.improve(_with_spread(queries, library.spread)[search.open], carried)


def find_fields(
    libraries: Sequence[Library], guide: Tensor, importance: Tensor, ways: Tensor, earlier: Sequence[Carried] = ()
) -> list[Tensor]:
    """The field of each stage, as `carrying.remember` gives it. `importance` and `ways` cover the guide, at any size.

    `earlier` is the last frame's fields, carried to this one.
    """
    fields: list[Tensor] = []
    for index, (stage, library, level) in enumerate(zip(STAGES, libraries, pyramid(guide), strict=True)):
        size, carried = size_of(level), earlier[index] if earlier else None
        start = doubled(fields[-1][:2], STAGES[index - 1].step, size, stage.step) if index else None
        search = Search(library, stage, size, start)
        wanted = library.describe(level, stage.step, ways)
        on_detail = per_cell(importance, size, stage.step).view(-1, 1).clamp_max(1)
        guidance = stage.guidance + (_GUIDANCE_ON_DETAIL - stage.guidance) * on_detail
        if carried:
            carried.doubt_where_worse(library.misfit(carried.numbers, wanted))
            _search_again(search, wanted, guidance, carried)
        else:
            _search_afresh(search, wanted, guidance)
        fields.append(remember(search.offsets(), search.numbers, library.misfit(search.numbers, wanted), carried))
    return fields
