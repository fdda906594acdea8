"""Peak memory and time of whole commands on large jobs, each under a cap on its data. Needs Linux."""

import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from fractions import Fraction
from pathlib import Path

import av
import torch

from artflow_nodes import read_picture, write_picture
from artflow_nodes.pictures import Size, cover, to_image

from .common import PAINTING, PHOTO, RESULTS, ROOT, photo, record

# Pixels that a pan covers before it turns back.
_PAN = 320
# The child reports its own peak, as the figure that a parent gets starts from the parent's.
_CAPPED = """
import resource, runpy, sys
resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
try:
    runpy.run_module("artflow_nodes", run_name="__main__")
finally:
    print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def measure(name: str, source: Path, *options: str) -> None:
    started = time.perf_counter()
    command = [
        sys.executable,
        "-c",
        _CAPPED,
        "stylize",
        str(source),
        str(PAINTING),
        "--overwrite",
        "--device",
        "cpu",
        *options,
    ]
    peak = int(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.split()[-1])
    record(
        RESULTS / "memory.json",
        name,
        {"seconds": round(time.perf_counter() - started, 1), "MB": round(peak * 1.024e-3)},
    )


def write_pan(path: Path, count: int, size: Size) -> None:
    height, width = size
    wide = cover(read_picture(PHOTO), (height, width + _PAN))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"}, width=width, height=height)
        for number in range(count):
            left = abs(number % (2 * _PAN) - _PAN)
            frame = av.VideoFrame.from_image(to_image(wide[..., left : left + width]))
            frame.pts, frame.time_base = number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def pictures(folder: Path) -> None:
    for megapixels, size in ((10, (2739, 3651)), (25, (4330, 5774)), (100, (8660, 11547))):
        write_picture(folder / "large.jpg", cover(read_picture(PHOTO), size))
        measure(f"{megapixels} MP", folder / "large.jpg")
    measure("100 MP, restorable", folder / "large.jpg", "--restorable")
    measure("100 MP, WCT on every pixel", folder / "large.jpg", "--method", "wct", "--stroke", "0")


def clips(folder: Path) -> None:
    """Ten times the frames, and then ten times the pixels. The 8K clip is long enough to fill every queue."""
    for count, size in ((60, (180, 320)), (600, (180, 320)), (40, (1366, 2428)), (40, (4320, 7680))):
        write_pan(folder / "pan.mp4", count, size)
        measure(f"{count} frames of {size[1]}x{size[0]}", folder / "pan.mp4")


def folders(folder: Path) -> None:
    small = photo((32, 48))
    for count in (200, 2000):
        for number in range(count):
            write_picture(folder / str(count) / f"{number}.jpg", torch.roll(small, number, 3))
        measure(f"{count} pictures of 48x32", folder / str(count))


def main() -> None:
    sections = {each.__name__: each for each in (pictures, clips, folders)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Path(folder))


if __name__ == "__main__":
    main()
