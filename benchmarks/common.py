"""Timing, inputs and result files."""

import json
import platform
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import torch
from torch import Tensor

from artflow_nodes import read_picture
from artflow_nodes.engine.hardware import half_precision
from artflow_nodes.pictures import Size, cover

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"
PHOTO, PAINTING = ROOT / "examples/photo_coffee.jpg", ROOT / "examples/van_gogh_starry_night.jpg"


def photo(size: Size, path: Path = PHOTO) -> Tensor:
    return cover(read_picture(path), size).contiguous() / 255


class Timing(NamedTuple):
    """In milliseconds."""

    median: float
    least: float
    most: float

    @classmethod
    def of(cls, times: list[float]) -> "Timing":
        return cls(*(round(summary(times), 1) for summary in (statistics.median, min, max)))


def milliseconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - started)


def in_turns(timers: dict[str, Callable[[], float]], rounds: int, warm: bool = True) -> dict[str, Timing]:
    """Each gives its own milliseconds. They take turns, so that a change in the machine's load hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds + warm):
        for name, timer in timers.items():
            times[name].append(timer())
    return {name: Timing.of(each[warm:]) for name, each in times.items()}


def race(runners: dict[str, Callable[[], object]], rounds: int, warm: bool = True) -> dict[str, Timing]:
    return in_turns({name: partial(milliseconds, run) for name, run in runners.items()}, rounds, warm)


def machine(device: torch.device) -> dict[str, Any]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    half, threads = str(half_precision(device)), torch.get_num_threads()
    return {"device": name, "threads": threads, "half": half, "torch": torch.__version__, "av": av.__version__}


def record(path: Path, section: str, figures: object) -> None:
    print(section, json.dumps(figures), flush=True)
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps({**known, section: figures}, indent=1) + "\n")
