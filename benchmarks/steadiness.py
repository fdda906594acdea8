"""Flicker beside MicroAST's, and whether strokes wear away over a long shot."""

import math
from argparse import ArgumentParser
from collections.abc import Callable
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

# For a frame's number, each pixel's place in the frame before, and whether that can be trusted.
Origins = Callable[[int], tuple[np.ndarray, np.ndarray]]
# A made-up pan: pixels a frame as (x, y), and the sensor's noise in levels.
_PAN, _NOISE = (1.3, 0.4), 2.0


def _places(source: Tensor) -> np.ndarray:
    return np.dstack(np.indices(source.shape[2:], np.float32)[::-1])


def _moved(array: np.ndarray, origins: np.ndarray) -> np.ndarray:
    return cv2.remap(array, origins, None, cv2.INTER_LINEAR, borderValue=[np.nan] * 4)


def by_dis(source: Tensor) -> Origins:
    """OpenCV's optical flow. It is not trusted where the way there and the way back disagree, as at occlusions."""
    solver = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    greys = to_bytes(luma(to_float(source)))[:, 0].numpy()

    def origins_of(now: int) -> tuple[np.ndarray, np.ndarray]:
        backward, forward = (solver.calc(greys[a], greys[b], None) for a, b in ((now, now - 1), (now - 1, now)))
        origins = _places(source) + backward
        return origins, np.hypot(*(backward + _moved(forward, origins)).transpose(2, 0, 1)) < 1

    return origins_of


def warp_errors(clips: dict[str, Tensor], origins_of: Origins) -> dict[str, float]:
    """The RMS change, in levels, that motion does not explain. A share is its excess over the source, by MicroAST's."""
    found: dict[str, list[float]] = {name: [] for name in clips}
    for now in range(1, len(clips["source"])):
        origins, trusted = origins_of(now)
        for name, clip in clips.items() if trusted.mean() >= 0.5 else ():
            before, after = clip[now - 1 : now + 1].permute(0, 2, 3, 1).contiguous().float().numpy()
            found[name].append(float(np.nanmean(np.square(_moved(before, origins) - after)[trusted])) ** 0.5)
    errors = {name: fmean(each) for name, each in found.items()}
    excess = {name: error - errors["source"] for name, error in errors.items() if name != "source"}
    peers_excess = excess.pop("microast")
    return errors | {f"{name}, share": each / peers_excess for name, each in excess.items()}


def _styled(source: Tensor, rate: float, stylizer: Stylizer, peer: peers.Repaint) -> dict[str, Tensor]:
    clips = {"source": source, "microast": torch.cat([to_bytes(peer(to_float(frame))) for frame in source.split(1)])}
    for method in ("brush", "wct"):
        stream = Stream(stylizer, rate)
        clips[method] = torch.cat([stream.push(frame, method=method) for frame in source.split(1)])
    return clips


def flicker(path: Path, count: int, stylizer: Stylizer, peer: peers.Repaint) -> dict[str, float]:
    file = VideoFile(path, 960)
    source = torch.cat([frame.pixels for frame in islice(file.frames(), count)])
    return warp_errors(_styled(source, float(file.rate), stylizer, peer), by_dis(source))


def _panned(picture: Tensor, count: int) -> Tensor:
    rows = picture[0].permute(1, 2, 0).float().numpy()
    places = _places(picture)[: -math.ceil(count * _PAN[1]), : -math.ceil(count * _PAN[0])]
    frames = [
        cv2.remap(rows, places + np.float32(_PAN) * number, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
        for number in range(count)
    ]
    return torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 255


def known_motion(path: Path, count: int, stylizer: Stylizer, peer: peers.Repaint) -> dict[str, float]:
    """A noisy pan over a clip's first frame, judged by its true motion and by DIS.

    "Ideal" is that frame painted once, and then panned. It has no flicker at all, so it shows each measure's floor.
    """
    first = next(VideoFile(path, 960).frames()).pixels
    clean = _panned(first, count)
    source = to_bytes(clean + torch.randn(clean.shape, generator=torch.manual_seed(0)) * (_NOISE / 255))
    clips = _styled(source, 30, stylizer, peer) | {"ideal": to_bytes(_panned(stylizer(first), count))}
    truth = _places(source) + np.float32(_PAN), np.ones(source.shape[2:], bool)
    measures = {"true motion": lambda _: truth, "DIS": by_dis(source)}
    return {
        f"{name} by {measure}": value
        for measure, origins_of in measures.items()
        for name, value in warp_errors(clips, origins_of).items()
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
    parser.add_argument("--long", type=Path, nargs="*", default=[], help="clips for wear and for a made-up pan")
    parser.add_argument("--microast", type=Path, required=True)
    parser.add_argument("--frames", type=int, default=30)
    options = parser.parse_args()
    painting = read_picture(PAINTING)
    stylizer = Stylizer(load_pfn(DEFAULT_MODEL), painting)
    peer = peers.microast(options.microast, to_float(painting).contiguous())
    jobs = {path.stem: partial(flicker, path, options.frames, stylizer, peer) for path in options.clips}
    jobs |= {f"{path.stem}, pan": partial(known_motion, path, options.frames, stylizer, peer) for path in options.long}
    jobs |= {f"{path.stem}, hand": partial(wear, path, stylizer, painting) for path in options.long}
    for name, job in jobs.items():
        record(RESULTS / "steadiness.json", name, {key: round(value, 3) for key, value in job().items()})


if __name__ == "__main__":
    main()
