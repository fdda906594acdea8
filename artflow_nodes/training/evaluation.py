"""The measures of ArtFlow's section 5, and the judge's, on 8-bit results. docs/training.md defines each."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ..engine.model import Model
from ..pictures import contact_sheet, cover, to_bytes, to_float
from ..styling.stylizer import Stylizer
from ..transfer import AffineMap, Moments
from ..transfer.spectral import floored_power
from . import losses
from .data import PictureSet
from .judge import Judge
from .vgg import LossNetwork

_PAIRS_SHOWN = 8
# In a content factor, a direction with less than this share of the mean variance is noise, and is not fully whitened.
_NOISE_SHARE, _LEAST_VARIANCE = 1e-4, 1e-9
# A content factor's contrast, as a share of its picture's. With more, the whitened detail clips.
_FACTOR_CONTRAST = 0.5
_MID_GREY = 128


def ssim(a: Tensor, b: Tensor) -> float:
    """The structural similarity of two pictures' brightness, as `losses.structure` defines it. 1 is the same."""
    return 1 - float(losses.structure(to_float(a).cpu().double(), to_float(b).cpu().double()))


def psnr(a: Tensor, b: Tensor) -> float:
    """-20 log10(rms(a - b)), in decibels."""
    return float(-20 * losses.rms(to_float(a) - to_float(b)).log10().mean())


def pairs_of(photos: PictureSet, styles: PictureSet, most: int, side: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Squares, paired in name order. The smaller set repeats."""
    for index in range(min(most, max(len(photos.paths), len(styles.paths)))):
        content, style = (cover(each.read(index % len(each.paths)), (side, side)) for each in (photos, styles))
        yield content, style


@torch.no_grad()
def measure(
    repaint: Callable[[Tensor], Tensor],
    content: Tensor,
    style: Tensor,
    vgg: LossNetwork,
    rounds: int,
    judge: Judge | None = None,
) -> tuple[dict[str, float], Tensor, Tensor]:
    """Any method's scores, with its first and last rounds. `repaint` takes and gives uint8."""
    first = last = repaint(content)
    started = time.perf_counter()
    for _ in range(rounds - 1):
        last = repaint(last)
    seconds = (time.perf_counter() - started) / (rounds - 1)
    result, source, target = (vgg(to_float(picture).to(vgg.shift.device)) for picture in (first, content, style))
    grams = zip(result.statistics.grams, target.statistics.grams, strict=True)
    scores = {
        **(judge(first, content, style) if judge else {}),
        "ssim": ssim(first, content),
        "content": float(losses.distance(result.content, source.content)),
        "style": float(losses.style(result.statistics, target.statistics)),
        "gram": sum(float(losses.distance(ours, theirs)) for ours, theirs in grams),
        "leak_ssim": ssim(last, first),
        "ms": 1000 * seconds,
    }
    return scores, first, last


def content_factor(pfn: Model, content: Tensor) -> Tensor:
    """The picture with its own style taken out: its latent whitened, and moved to a grey picture's mean."""
    latent = pfn.project(content)
    moments = Moments.of(latent.values)
    variance = float(moments.covariance[0].diagonal().mean())
    whitening = floored_power(moments.covariance, -0.5, _NOISE_SHARE * variance + _LEAST_VARIANCE)
    grey = Moments.of(pfn.project(torch.full_like(content, _MID_GREY)).values).mean
    move = AffineMap.about(whitening * variance**0.5 * _FACTOR_CONTRAST, moments.mean, grey)
    return to_bytes(pfn.reverse(replace(latent, values=move(latent.values))))


def evaluate(
    pfn: Model,
    method: str,
    pairs: Iterable[tuple[Tensor, Tensor]],
    vgg: LossNetwork,
    rounds: int,
    judge: Judge | None = None,
) -> tuple[dict[str, Any], Tensor]:
    """The scores, and a sheet whose columns are content, style, result, last round, reverse transfer and factor."""
    rows, shown = [], []
    for content, style in pairs:
        scores, first, last = measure(Stylizer(pfn, style, method, stroke=0), content, style, vgg, rounds, judge)
        back = Stylizer(pfn, content, method, stroke=0)(first)
        rows.append({**scores, "reverse_db": psnr(back, content)})
        if len(rows) <= _PAIRS_SHOWN:
            shown.append([content, style, first, last, back, content_factor(pfn, content)])
    report = {"model": pfn.identity, "method": method, "rounds": rounds, "mean": mean_of(rows), "pairs": rows}
    return report, contact_sheet(shown)


def mean_of(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


def table(rows: dict[str, dict[str, float]]) -> str:
    """In Markdown."""
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(f"{row[each]:.3f}" if each in row else "" for each in columns)] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
