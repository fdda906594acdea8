"""Peak memory and time of whole commands on large jobs, each under a cap on its data. Needs Linux."""

import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import torch

from artflow_nodes import read_picture, write_picture
from artflow_nodes.pictures import cover, to_image

from .common import PAINTING, PHOTO, RESULTS, ROOT, photo, record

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


def write_pan(path: Path, count: int) -> None:
    wide = photo((180, 640))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, width=320, height=180)
        for number in range(count):
            left = abs(number % 640 - 320)
            frame = av.VideoFrame.from_image(to_image(wide[..., left : left + 320]))
            frame.pts, frame.time_base = number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for megapixels, size in ((25, (4330, 5774)), (100, (8660, 11547))):
            write_picture(folder / "large.jpg", cover(read_picture(PHOTO), size))
            measure(f"{megapixels} MP", folder / "large.jpg")
        measure("100 MP, restorable", folder / "large.jpg", "--restorable")
        measure("100 MP, WCT on every pixel", folder / "large.jpg", "--method", "wct", "--stroke", "0")
        for count in (60, 600):
            write_pan(folder / "pan.mp4", count)
            measure(f"{count} frames of 320x180", folder / "pan.mp4")
        small = photo((32, 48))
        for count in (200, 2000):
            for number in range(count):
                write_picture(folder / str(count) / f"{number}.jpg", torch.roll(small, number, 3))
            measure(f"{count} pictures of 48x32", folder / str(count))


if __name__ == "__main__":
    main()
