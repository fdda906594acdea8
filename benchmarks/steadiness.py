"""Flicker beside MicroAST's, and whether strokes wear away over a long shot."""

import math
from argparse import ArgumentParser
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import torch
from torch import Tensor

from artflow_nodes import Stylizer, load_pfn, read_picture
from artflow_nodes.disk import DEFAULT_MODEL
from artflow_nodes.pictures import luma, resize_sharply, to_bytes, to_float
from artflow_nodes.training.judge import Judge
from video import Stream
from video.reading.reader import VideoFile

from . import peers
from .common import PAINTING, RESULTS, record


def warp_errors(source: Tensor, clips: dict[str, Tensor]) -> dict[str, float]:
    """The RMS change, in levels, that the source's optical flow does not explain. Occlusions and cuts are left out."""
    solver = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = to_bytes(luma(to_float(source)))[:, 0].numpy()
    places = np.dstack(np.indices(greys.shape[1:], np.float32)[::-1])
    errors: dict[str, list[float]] = {name: [] for name in clips}
    for now in range(1, len(source)):
        backward, forward = (solver.calc(greys[a], greys[b], None) for a, b in ((now, now - 1), (now - 1, now)))

        def moved(array: np.ndarray, origins: np.ndarray = places + backward) -> np.ndarray:
            return cv2.remap(array, origins, None, cv2.INTER_LINEAR, borderValue=[np.nan] * 4)

        trusted = np.hypot(*(backward + moved(forward)).transpose(2, 0, 1)) < 1
        for name, clip in clips.items() if trusted.mean() >= 0.5 else ():
            before, after = clip[now - 1 : now + 1].permute(0, 2, 3, 1).contiguous().float().numpy()
            errors[name].append(float(np.nanmean(np.square(moved(before) - after)[trusted])) ** 0.5)
    return {name: fmean(each) for name, each in errors.items()}


def flicker(path: Path, count: int, stylizer: Stylizer, peer: peers.Repaint) -> dict[str, float]:
    file = VideoFile(path, 960)
    source = torch.cat([frame.pixels for frame in islice(file.frames(), count)])
    clips = {"source": source, "microast": torch.cat([to_bytes(peer(to_float(frame))) for frame in source.split(1)])}
    for method in ("brush", "wct"):
        stream = Stream(stylizer, float(file.rate))
        clips[method] = torch.cat([stream.push(frame, method=method) for frame in source.split(1)])
    errors = warp_errors(source, clips)
    peers_excess = errors["microast"] - errors["source"]
    return errors | {
        f"{method}, share": (errors[method] - errors["source"]) / peers_excess for method in ("brush", "wct")
    }


def wear(path: Path, stylizer: Stylizer, painting: Tensor) -> dict[str, float]:
    """Hand at the start and after 200 frames. The clip runs there and back, so that both show the same picture."""
    file, judge = VideoFile(path, 640), Judge.load()
    frames = [frame.pixels for frame in islice(file.frames(), 51)]
    stream = Stream(stylizer, float(file.rate))
    first = last = stream.push(frames[0])
    for frame in 2 * [*frames[1:], *frames[-2::-1]]:
        last = stream.push(frame)
    scale = math.sqrt(frames[0].numel() / painting.numel())
    as_used = resize_sharply(painting, (round(painting.shape[2] * scale), round(painting.shape[3] * scale)))
    return {name: judge(each, frames[0], as_used)["hand"] for name, each in (("first", first), ("last", last))}


@torch.no_grad()
def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="*")
    parser.add_argument("--long", type=Path, nargs="*", default=[], help="clips on which to measure wear")
    parser.add_argument("--microast", type=Path, required=True)
    parser.add_argument("--frames", type=int, default=30)
    options = parser.parse_args()
    painting = read_picture(PAINTING)
    stylizer = Stylizer(load_pfn(DEFAULT_MODEL), painting)
    peer = peers.microast(options.microast, to_float(painting).contiguous())
    jobs = {path.stem: partial(flicker, path, options.frames, stylizer, peer) for path in options.clips}
    jobs |= {f"{path.stem}, hand": partial(wear, path, stylizer, painting) for path in options.long}
    for name, job in jobs.items():
        record(RESULTS / "steadiness.json", name, {key: round(value, 3) for key, value in job().items()})


if __name__ == "__main__":
    main()
