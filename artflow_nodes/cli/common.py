"""What all the commands share: one line for each error, and the options that most of them take."""

import io
import signal
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import __version__
from ..controls import CONTROLS, METHODS, PRECISIONS, Control
from ..disk import DEFAULT_MODEL, shipped_models
from ..errors import ArtFlowError, describe, is_out_of_memory
from .pipes import path_or_pipe

_INTERRUPTED = 130
# `kill`, a closed terminal, and Ctrl-Break on Windows. No system has all three.
_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


def printable(text: str) -> str:
    """File names may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def notify(message: str) -> None:
    tqdm.write(printable(message), sys.stderr)


def notify_skipped(path: Path, reason: str) -> None:
    notify(f"skipped: {path}: {reason}")


def run(parser: ArgumentParser, argv: list[str] | None) -> int:
    """Parses the arguments, calls the `run` that they name, and gives the exit status."""
    parser.add_argument("--version", action="version", version=f"ArtFlow {__version__}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names need not be in the console's encoding.
    arguments = parser.parse_args(argv)
    for each in _STOP_SIGNALS:
        if signal.getsignal(each) != signal.SIG_IGN:  # As under `nohup`.
            signal.signal(each, signal.default_int_handler)  # Cleans up as Ctrl-C does.
    warnings.filterwarnings("ignore", module="PIL")  # About odd metadata, or sizes that we check ourselves.
    try:
        return arguments.run(arguments) or 0
    except ArtFlowError as error:
        notify(f"error: {error}")
    except OSError as error:
        notify(f"error: {error.filename or 'system'}: {describe(error)}")
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error) and "memory" not in str(error):
            raise
        notify("error: out of memory")
    except KeyboardInterrupt:
        notify("interrupted")
        return _INTERRUPTED
    return 1


def add_output(parser: ArgumentParser, help: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", type=path_or_pipe, metavar="OUT", required=required, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist (never an input)")


def add_device(parser: ArgumentParser, extra: str = "") -> None:
    parser.add_argument("--device", default="auto", help=f"auto (the default), cpu, mps, cuda or cuda:N{extra}")


def add_model(parser: ArgumentParser, device_extra: str = "") -> None:
    names = ", ".join(shipped_models())
    parser.add_argument("--model", default=DEFAULT_MODEL, help=f"{names}, or a model file; {DEFAULT_MODEL} by default")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="of the coupling networks")
    add_device(parser, device_extra)


def add_method(parser: ArgumentParser) -> None:
    add_control(parser.add_argument, CONTROLS["method"])


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_control(add: Callable[..., Any], control: Control) -> None:
    flag = flag_of(control.name)
    flags = dict.fromkeys([flag, flag.replace("colour", "color")])
    if isinstance(control.default, bool):
        add(*flags, action="store_true", help=control.help)
    elif control.low is not None:
        limits = f"From {control.low:g} to {control.high:g}; {control.default:g} by default."
        add(*flags, type=float, default=control.default, metavar="X", help=f"{control.help} {limits}")
    else:
        parsing: dict[str, dict[str, Any]] = {
            "method": {"choices": METHODS, "type": lambda name: name.replace("color", "colour")},
            "weights": {"type": numbers, "metavar": "A,B"},
            "keyframes": {"metavar": "TEXT"},
        }
        add(*flags, help=control.help, **parsing[control.name])
