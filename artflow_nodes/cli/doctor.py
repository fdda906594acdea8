"""Check this computer, and print a report that can be sent with a question."""

import importlib.metadata
import platform
import statistics
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import __version__
from ..controls import METHODS
from ..errors import describe, require_range
from .common import add_model
from .devices import cpu_only_hint

if TYPE_CHECKING:
    from torch import Tensor

    from ..engine.model import Model

_PACKAGES = ("torch", "numpy", "safetensors", "av", "pillow", "tifffile", "pillow-heif", "triton", "ray")
_SOFTWARE_ENCODERS = ("libx264", "libx265", "libsvtav1", "libvpx-vp9", "prores_ks")
_CARD_ENCODERS = ("h264_nvenc", "hevc_nvenc")
_ENCODED_SIZE = (256, 256)
_SIDES = (64, 4096)
_TIMED_RUNS = 3
# Rounding moves single strokes, so results are compared as this many blocks a side.
_BLOCKS = 8
_MOST_LEVELS_OFF = 5


def configure(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--size", type=int, default=512, metavar="PIXELS", help="of the square test picture")


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _versions() -> Iterator[str]:
    yield f"ArtFlow {__version__}"
    yield f"Python {platform.python_version()} on {platform.platform()}"
    yield from (f"{package} {_version_of(package)}" for package in _PACKAGES)


def _devices() -> Iterator[str]:
    import torch

    yield f"cpu: {platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} thread(s)"
    for index in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(index)
        toolkit = f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
        memory = f"{card.total_memory / 2**30:.0f} GiB"
        yield f"cuda:{index}: {card.name}, {memory}, capability {card.major}.{card.minor}, {toolkit}"
    if torch.backends.mps.is_available():
        yield "mps: Apple's GPU"
    if hint := cpu_only_hint():
        yield hint


def _encoders() -> Iterator[str]:
    import av

    from ..pictures import encoder_opens

    works = {name: name in av.codecs_available for name in _SOFTWARE_ENCODERS}
    works |= {name: encoder_opens(name, "yuv420p", _ENCODED_SIZE, {}) for name in _CARD_ENCODERS}
    for name, does in works.items():
        yield f"{name}: {'yes' if does else 'no'}"


def _try_method(method: str, pfn: "Model", reference: "Model", photo: "Tensor", painting: "Tensor") -> tuple[bool, str]:
    """Whether it is right, and its line of the report."""
    from torch.nn.functional import adaptive_avg_pool2d

    from ..styling import Stylizer

    stylizer, seconds = Stylizer(pfn, painting, method), []
    try:
        for _ in range(1 + _TIMED_RUNS):
            start = time.perf_counter()
            result = stylizer(photo)  # It comes back to the CPU, so the device has finished.
            seconds.append(time.perf_counter() - start)
    except (RuntimeError, TypeError) as error:
        return False, f"FAILED ({describe(error)})"
    expected = Stylizer(reference, painting, method)(photo)
    levels_off = 255 * float(adaptive_avg_pool2d(result - expected, _BLOCKS).abs().mean())
    right = levels_off <= _MOST_LEVELS_OFF
    timing = f"{1000 * statistics.median(seconds[1:]):.0f} ms, after {1000 * seconds[0]:.0f} ms for the first"
    return right, f"{'ok' if right else 'WRONG'}, {levels_off:.2f} levels from float32 on the CPU, {timing}"


def run(arguments: Namespace) -> int:
    from ..engine.checking import made_up_picture
    from ..engine.model import load_pfn

    require_range("size", arguments.size, *_SIDES)
    for title, lines in (("Versions", _versions()), ("Devices", _devices()), ("Encoders", _encoders())):
        print(title, *lines, sep="\n  ", flush=True)
    pfn = load_pfn(arguments.model, arguments.device, arguments.precision)
    reference = load_pfn(arguments.model, "cpu", "fp32")
    photo, painting = made_up_picture(arguments.size), made_up_picture(arguments.size, seed=1).square()
    print(f"Methods, with {pfn.name} on {pfn.engine.place} in {pfn.precision}, at {arguments.size} pixels a side")
    if pfn.notice:
        print(f"  {pfn.notice}")
    all_right = True
    for method in METHODS:
        right, line = _try_method(method, pfn, reference, photo, painting)
        print(f"  {method}: {line}", flush=True)
        all_right &= right
    return 0 if all_right else 1
