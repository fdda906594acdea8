"""Black bars, which are left as they are."""

from torch import Tensor

Bars = tuple[int, int]
_BLACK = 8
_THINNEST = 4


def _black_share(pixels: Tensor, dim: int) -> Tensor:
    """Of each row (dim 2) or column (dim 3), from a sample."""
    lines = pixels[0, :3] if dim == 2 else pixels[0, :3].mT
    sample = lines[:, :, :: max(1, lines.shape[2] // 64)]
    return (sample.amax(0) <= _BLACK).float().mean(1).cpu()


def _run(black: Tensor) -> int:
    return int((black > 0.95).cumprod(0).sum())


def find_bars(pixels: Tensor, dim: int, known: Bars) -> Bars:
    """The thickness at each end. Bars are mirrored and end in a straight edge; subtitles may lie on them."""
    black = _black_share(pixels, dim)
    ends = black, black.flip(0)
    if known[0] and all(end[:count].mean() > 0.8 for end, count in zip(ends, known, strict=True)):
        return known
    runs = _run(ends[0]), _run(ends[1])
    for side in sorted((0, 1), key=runs.__getitem__):
        run = runs[side]
        if (
            _THINNEST <= run < 0.45 * len(black)
            and ends[side][run : run + 3].min() < 0.7
            and ends[1 - side][:run].mean() > 0.8
        ):
            return runs if abs(runs[0] - runs[1]) <= 2 else (run, run)
    return 0, 0
