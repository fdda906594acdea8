"""The measures of ArtFlow's section 5, on 8-bit results."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..engine.model import Model
from ..pictures import contact_sheet, cover, luma, to_bytes, to_float
from ..styling.stylizer import Stylizer
from ..transfer.affine import AffineMap
from ..transfer.moments import Moments
from ..transfer.spectral import floored_power
from .data import PictureSet
from .objectives import rms, style_distance
from .vgg import LossNetwork

_SHOWN = 8


def ssim(a: Tensor, b: Tensor) -> float:
    """Of brightness, over 7x7 windows with sample covariances (Wang et al., 2004)."""
    x, y = (luma(to_float(picture)).cpu().double() for picture in (a, b))
    mx, my, xx, yy, xy = F.avg_pool2d(torch.cat([x, y, x * x, y * y, x * y]), 7, 1)
    variances, covariance = (xx - mx**2 + yy - my**2) * 49 / 48, (xy - mx * my) * 49 / 48
    return float(
        ((2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx**2 + my**2 + 1e-4) * (variances + 9e-4))).mean()
    )


def psnr(a: Tensor, b: Tensor) -> float:
    return float(-20 * rms(to_float(a) - to_float(b)).log10().mean())


def pairs_of(photos: PictureSet, styles: PictureSet, most: int, side: int) -> Iterator[tuple[Tensor, Tensor]]:
    for index in range(min(most, max(len(photos.paths), len(styles.paths)))):
        content, style = (cover(each.read(index % len(each.paths)), (side, side)) for each in (photos, styles))
        yield content, style


@torch.no_grad()
def measure(
    repaint: Callable[[Tensor], Tensor], content: Tensor, style: Tensor, vgg: LossNetwork, rounds: int
) -> tuple[dict[str, float], Tensor, Tensor]:
    """Any method's scores, with its first and last rounds. `repaint` takes and gives uint8."""
    first = last = repaint(content)
    started = time.perf_counter()
    for _ in range(rounds - 1):
        last = repaint(last)
    seconds = (time.perf_counter() - started) / (rounds - 1)
    result, source, target = (vgg(to_float(picture).to(vgg.shift.device)) for picture in (first, content, style))
    scores = {
        "ssim": ssim(first, content),
        "content": float(rms(result.content - source.content)),
        "style": float(style_distance(result, target)),
        "gram": sum(float(rms(a - b)) for a, b in zip(result.grams, target.grams, strict=True)),
        "leak_ssim": ssim(last, first),
        "ms": 1000 * seconds,
    }
    return scores, first, last


def content_factor(pfn: Model, content: Tensor) -> Tensor:
    """The picture with its own style taken out: its latent whitened, and only its overall level and scale kept."""
    latent = pfn.project(content)
    moments = Moments.of(latent.values)
    variance = moments.covariance[0].diagonal().mean()
    matrix = floored_power(moments.covariance, -0.5, 1e-4 * float(variance) + 1e-9) * variance.sqrt() / 2
    grey = Moments.of(pfn.project(torch.full_like(content, 128)).values).mean
    whitening = AffineMap.about(matrix, moments.mean, grey)
    return to_bytes(pfn.reverse(replace(latent, values=whitening(latent.values))))


def evaluate(
    pfn: Model, method: str, pairs: Iterable[tuple[Tensor, Tensor]], vgg: LossNetwork, rounds: int
) -> tuple[dict[str, Any], Tensor]:
    """The sheet's columns: content, style, result, last round, reverse transfer, content factor."""
    rows, shown = [], []
    for content, style in pairs:
        scores, first, last = measure(Stylizer(pfn, style, method, stroke=0), content, style, vgg, rounds)
        back = Stylizer(pfn, content, method, stroke=0)(first)
        rows.append({**scores, "reverse_db": psnr(back, content)})
        if len(rows) <= _SHOWN:
            shown.append([content, style, first, last, back, content_factor(pfn, content)])
    return {
        "model": pfn.identity,
        "method": method,
        "rounds": rounds,
        "mean": mean_of(rows),
        "pairs": rows,
    }, contact_sheet(shown)


def mean_of(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def table(rows: dict[str, dict[str, float]]) -> str:
    """In Markdown."""
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(f"{row[each]:.3f}" if each in row else "" for each in columns)] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
