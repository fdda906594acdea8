"""What the commands share: options defined once, and one line for each error."""

import io
import signal
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm import tqdm

from ..controls import CODECS, CONTROLS, METHODS, PRECISIONS, ClipOptions, Control, Controls
from ..disk import DEFAULT_MODEL
from ..errors import ArtFlowError, describe

if TYPE_CHECKING:
    from ..jobs.look import Look

Settings = TypeVar("Settings")


def notify(message: str) -> None:
    """File names may hold control characters, which a terminal would obey."""
    tqdm.write("".join(c if c.isprintable() else ascii(c)[1:-1] for c in message), sys.stderr)


def run(parser: ArgumentParser, argv: list[str] | None) -> int:
    arguments = parser.parse_args(argv)
    # So that `kill` cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.filterwarnings("ignore", module="PIL")  # About odd metadata, or sizes that we check ourselves.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # File names need not be in the terminal's encoding.
    try:
        return arguments.run(arguments) or 0
    except ArtFlowError as error:
        notify(f"error: {error}")
    except OSError as error:
        notify(f"error: {error.filename or 'system'}: {describe(error)}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "memory" not in str(error):
            raise
        notify("error: out of memory")
    except KeyboardInterrupt:
        notify("interrupted")
        return 130
    return 1


def add_output(parser: ArgumentParser, help: str, required: bool = False) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=required, help=help)
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist (never an input)")


def add_device(parser: ArgumentParser, extra: str = "") -> None:
    parser.add_argument("--device", default="auto", help=f"auto (the default), cpu, mps, cuda or cuda:N{extra}")


def add_model(parser: ArgumentParser, device_extra: str = "") -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL, help="fast (the default), rich, or a model file")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="of the coupling networks")
    add_device(parser, device_extra)


def add_method(parser: ArgumentParser) -> None:
    _add_control(parser.add_argument, CONTROLS["method"])


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def seconds(text: str) -> float:
    """Also as 1:30 or 1:02:03."""
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _add_control(add: Callable[..., Any], control: Control) -> None:
    flag = "--" + control.name.replace("_", "-")
    flags = dict.fromkeys([flag, flag.replace("colour", "color")])
    if isinstance(control.default, bool):
        add(*flags, action="store_true", help=control.help)
    elif control.low is not None:
        limits = f"From {control.low:g} to {control.high:g}; {control.default:g} by default."
        add(*flags, type=float, default=control.default, metavar="X", help=f"{control.help} {limits}")
    else:
        parsing = {"method": {"choices": METHODS}, "weights": {"type": numbers, "metavar": "A,B"}}
        add(*flags, help=control.help, **parsing[control.name])  # type: ignore[arg-type]


def add_controls(add: Callable[..., Any], for_clips: bool) -> None:
    for control in CONTROLS.values():
        if control.clips_only == for_clips:
            _add_control(add, control)


def seconds_or_timecode(text: str) -> float | str:
    """Only the clip can say what a timecode means, so it stays text."""
    return text if text.count(":") + text.count(";") == 3 else seconds(text)


def add_styling(parser: ArgumentParser) -> None:
    add_model(parser, "; several with commas, or all")
    parser.set_defaults(model=None)  # A version 1 style file names its own.
    parser.add_argument("--ray", nargs="?", const="auto", metavar="ADDRESS", help="spread the work over a Ray cluster")
    add = parser.add_argument_group("look").add_argument
    add_controls(add, for_clips=False)
    add(
        "--mask",
        type=Path,
        action="append",
        dest="masks",
        metavar="FILE",
        default=[],
        help="white is painted; give one, or one a style",
    )
    add = parser.add_argument_group("latent edits, made before the transfer").add_argument
    add("--blend", type=Path, metavar="PICTURE", help="blend with this picture")
    add("--blend-amount", type=float, default=0.5, metavar="X", help="0 to 1 (default 0.5)")
    add("--toward", type=Path, metavar="FOLDER", help="move toward these examples...")
    add("--away", type=Path, metavar="FOLDER", help="...and away from these")
    add("--direction-amount", type=float, default=1.0, metavar="X", help="-4 to 4 (default 1)")
    add("--aligned", action="store_true", help="the examples line up with the input, as cropped faces do")
    add, clip = parser.add_argument_group("clips").add_argument, ClipOptions()
    add_controls(add, for_clips=True)
    add("--start", type=seconds_or_timecode, default=0.0, metavar="TIME", help="seconds, M:SS, or HH:MM:SS:FF")
    add("--duration", type=seconds, metavar="TIME", help="default: to the end")
    add("--max-size", type=int, metavar="PIXELS", help="shrink the longer side to this")
    add("--compare", action="store_true", help="put the input and the result side by side")
    add("--codec", choices=CODECS, help="default: vp9 for .webm, else h264")
    add("--quality", type=int, default=clip.quality, help="1 to 100 (default %(default)s)")
    add("--fps", type=float, default=clip.fps, help="of a picture sequence as input (default %(default)s)")


def gather(kind: type[Settings], arguments: Namespace) -> Settings:
    """The dataclass whose fields are named as the options are."""
    values: dict[str, Any] = {each.name: getattr(arguments, each.name) for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})


def look_of(arguments: Namespace) -> "Look":
    """With absolute paths if other machines will read them."""
    from ..jobs import Look
    from ..styling import model_named_by

    arguments.controls = gather(Controls, arguments)
    arguments.model = arguments.model or model_named_by(arguments.styles) or DEFAULT_MODEL
    if arguments.ray is not None:
        for name, value in vars(arguments).items():
            if isinstance(value, Path):
                setattr(arguments, name, value.absolute())
        arguments.styles, arguments.masks = (
            [path.absolute() for path in each] for each in (arguments.styles, arguments.masks)
        )
        arguments.model = str(Path(arguments.model).absolute()) if Path(arguments.model).is_file() else arguments.model
    return gather(Look, arguments)


def default_output(source: Path, styles: list[Path], suffix: str) -> Path:
    """Beside the input, named after the style."""
    source = source if source.name not in ("", "..") else source.resolve()
    stem = source.name if source.is_dir() else source.stem
    return source.with_name(f"{stem}_{styles[0].resolve().stem}{suffix}")


def single_output(arguments: Namespace, source: Path, suffix: str) -> Path:
    """What -o names. If that is a folder or nothing, the default name serves."""
    output, named = arguments.output, default_output(source, arguments.styles, suffix)
    return output / named.name if output and output.is_dir() else output or named


def run_clip(stylize_clip: Callable[..., None], arguments: Namespace, look: "Look", output: Path) -> None:
    with tqdm(unit=" frames", disable=None) as bar:

        def progress(done: int, total: int, _: object) -> None:
            bar.total = total
            bar.update(done - bar.n)

        stylize_clip(
            arguments.source, output, look, gather(ClipOptions, arguments), arguments.device, notify,
            ray=arguments.ray, overwrite=arguments.overwrite, progress=progress,
        )  # fmt: skip
