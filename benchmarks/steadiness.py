"""Flicker beside MicroAST's, and what steadying costs in style."""

from argparse import ArgumentParser
from itertools import islice
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import torch
from torch import Tensor

from artflow_nodes import Stylizer, load_pfn, read_picture
from artflow_nodes.controls import ClipOptions
from artflow_nodes.pictures import luma, to_bytes, to_float
from artflow_nodes.training import losses
from artflow_nodes.training.vgg import LossNetwork
from video.clips import stylize_batch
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


@torch.no_grad()
def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--microast", type=Path, required=True)
    parser.add_argument("--vgg", required=True, help="a file whose channels are already rescaled")
    parser.add_argument("--frames", type=int, default=40)
    options = parser.parse_args()
    style, vgg = to_float(read_picture(PAINTING)).contiguous(), LossNetwork.load(options.vgg)
    stylizer, peer, target = Stylizer(load_pfn(), style), peers.microast(options.microast, style), vgg(style)
    for path in options.clips:
        file = VideoFile(path, 960)
        source = torch.cat([frame.pixels for frame in islice(file.frames(), options.frames)])
        clips = {
            "source": source,
            "microast": torch.cat([to_bytes(peer(to_float(frame))) for frame in source.split(1)]),
            "frame by frame": stylizer(source),
            "default": to_bytes(stylize_batch(stylizer, to_float(source), ClipOptions(fps=float(file.rate)))),
        }
        figures = warp_errors(source, clips)
        steady, alone = (
            fmean(
                float(losses.style(vgg(to_float(frame)).statistics, target.statistics))
                for frame in clips[name][9::10].split(1)
            )
            for name in ("default", "frame by frame")
        )
        figures["excess over microast's"] = (figures["default"] - figures["source"]) / (
            figures["microast"] - figures["source"]
        )
        figures["style loss over frame by frame"] = steady / alone
        record(RESULTS / "steadiness.json", path.stem, {name: round(value, 3) for name, value in figures.items()})


if __name__ == "__main__":
    main()
