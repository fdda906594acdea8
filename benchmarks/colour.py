"""The colour method against MKL, on pairs of photos. Needs `pip install color-matcher`."""

import argparse
import json
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artflow_nodes import Stylizer, load_pfn, read_picture
from artflow_nodes.disk import pictures_at
from artflow_nodes.engine.model import Model
from artflow_nodes.pictures import luma, resize, to_float, within

Grade = Callable[[Tensor], Tensor]
# Fits a grade that takes the first picture toward the second.
Matcher = Callable[[Tensor, Tensor], Grade]
_NOISE = 0.01


def _colours(picture: Tensor) -> Tensor:
    return to_float(picture)[0].flatten(1).T


def _affine(matrix: Tensor, before: Tensor, after: Tensor) -> Grade:
    def grade(picture: Tensor) -> Tensor:
        moved = (_colours(picture).double() - before) @ matrix + after
        return moved.T.reshape(picture.shape).float().clamp(0, 1)

    return grade


def mkl(content: Tensor, reference: Tensor) -> Grade:
    """By its formula, for the tests."""

    def power(matrix: Tensor, exponent: float) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        return vectors * values.clamp_min(1e-12) ** exponent @ vectors.T

    own, wanted = _colours(content).double(), _colours(reference).double()
    root, inverse_root = power(own.T.cov(), 0.5), power(own.T.cov(), -0.5)
    return _affine(inverse_root @ power(root @ wanted.T.cov() @ root, 0.5) @ inverse_root, own.mean(0), wanted.mean(0))


def _run_package(content: Tensor, reference: Tensor) -> object:
    from color_matcher import ColorMatcher

    matcher = ColorMatcher()
    arrays = (each[0].permute(1, 2, 0).numpy() for each in (content, reference))
    matcher.transfer(*arrays, method="mkl")
    return matcher


def package(content: Tensor, reference: Tensor) -> Grade:
    found = vars(_run_package(to_float(content).double(), to_float(reference).double()))
    matrix, before, after = (torch.tensor(np.real(found[name])) for name in ("transfer_mat", "mu_r", "mu_z"))
    return _affine(matrix.T, before[:, 0], after[:, 0])


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """Sliced Wasserstein distance between two pictures' sRGB colours."""
    directions = F.normalize(torch.randn(3, 32, generator=torch.manual_seed(0)), dim=0)
    ranked = ((_colours(each) @ directions).sort(0).values for each in (a, b))
    first, second = (each[torch.linspace(0, len(each) - 1, 1000).long()] for each in ranked)
    return (first - second).square().mean().sqrt()


def _lost_structure(before: Tensor, after: Tensor) -> Tensor:
    """1 less the contrast and structure terms of SSIM, on brightness."""
    x, y = luma(before), luma(after)
    mean_x, mean_y, xx, yy, xy = F.avg_pool2d(torch.cat([x, y, x * x, y * y, x * y]), 7, 4)
    return 1 - ((2 * (xy - mean_x * mean_y) + 0.03**2) / (xx - mean_x**2 + yy - mean_y**2 + 0.03**2)).mean()


def scores(grade: Grade, content: Tensor, reference: Tensor) -> dict[str, Tensor]:
    """Less is better. Banding is the step that one grey level in the input makes, at its 99th percentile."""
    content = to_float(content)
    result, noise = grade(content), _NOISE * torch.randn(content.shape, generator=torch.manual_seed(0))
    step = grade((content + 1 / 255).clamp(max=1)) - result
    return {
        "distance": _distance(result, reference),
        "noise": (grade((content + noise).clamp(0, 1)) - result).std(),
        "banding": step.abs().amax(1).quantile(0.99),
        "lost structure": _lost_structure(content, result),
    }


def ratios(pfn: Model, pairs: Sequence[tuple[Tensor, Tensor]], peer: Matcher) -> dict[str, float]:
    """Ours over the peer's, as geometric means."""
    logs = []
    for pair in pairs:
        ours, theirs = scores(Stylizer(pfn, pair[1], "colour").fitted_to(pair[0]), *pair), scores(peer(*pair), *pair)
        logs.append(torch.stack([(ours[name] / theirs[name]).log() for name in ours]))
    return dict(zip(ours, torch.stack(logs).mean(0).exp().tolist(), strict=True))


def _cpu_seconds(work: Callable[[], object]) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--pairs", type=int, default=40)
    options = parser.parse_args()
    paths, pfn = random.Random(0).sample(pictures_at(options.photos), 2 * options.pairs), load_pfn("fast", "cpu")
    photos = [within(read_picture(path)[:, :3], 256) for path in paths]
    figures = ratios(pfn, list(zip(photos[::2], photos[1::2], strict=True)), package)
    large = resize(photos[0], (3000, 4000))
    figures["our seconds"] = _cpu_seconds(lambda: Stylizer(pfn, photos[1], "colour")(large))
    figures["their seconds"] = _cpu_seconds(lambda: _run_package(large, photos[1]))
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}, indent=1))


if __name__ == "__main__":
    main()
