"""The options of the commands that paint, and the values that they are gathered into."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..controls import CODECS, CONTROLS, ClipOptions, Controls
from ..disk import DEFAULT_MODEL
from ..keyframes import seconds
from .common import add_control, add_model

if TYPE_CHECKING:
    from ..jobs import Look


def time_in_seconds(text: str) -> float:
    try:
        return seconds(text)
    except ValueError:
        raise ArgumentTypeError(f"{text} is not seconds, M:SS or H:MM:SS") from None


def seconds_or_timecode(text: str) -> float | str:
    """Only the clip can say what a timecode means, so it stays text."""
    return text if text.count(":") + text.count(";") == 3 else time_in_seconds(text)


def add_look(parser: ArgumentParser, device_extra: str = "") -> None:
    add_model(parser, device_extra)
    parser.set_defaults(model=None)  # A version 1 style file names its own.
    add = parser.add_argument_group("look").add_argument
    for control in CONTROLS.values():
        if not control.clips_only:
            add_control(add, control)
    masks_help = "white is painted; give one, or one a style"
    add("--mask", type=Path, action="append", dest="masks", metavar="FILE", default=[], help=masks_help)
    add = parser.add_argument_group("latent edits, made before the transfer").add_argument
    add("--blend", type=Path, metavar="PICTURE", help="blend with this picture")
    add("--blend-amount", type=float, default=0.5, metavar="X", help="0 to 1 (default 0.5)")
    add("--toward", type=Path, metavar="FOLDER", help="move toward these examples...")
    add("--away", type=Path, metavar="FOLDER", help="...and away from these")
    add("--direction-amount", type=float, default=1.0, metavar="X", help="-4 to 4 (default 1)")
    add("--aligned", action="store_true", help="the examples line up with the input, as cropped faces do")


def add_writing(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("writing").add_argument
    add("--max-size", type=int, metavar="PIXELS", help="shrink the longer side to this")
    add("--compare", action="store_true", help="put the input and the result side by side")
    add("--quality", type=int, metavar="N", help="1 to 100, for JPEG, WebP, AVIF and video; each has its own default")
    add("--strip", action="store_true", help="keep no metadata")


def add_clips(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("clips").add_argument
    for control in CONTROLS.values():
        if control.clips_only:
            add_control(add, control)
    add("--start", type=seconds_or_timecode, default=0.0, metavar="TIME", help="seconds, M:SS, or HH:MM:SS:FF")
    add("--duration", type=time_in_seconds, metavar="TIME", help="default: to the end")
    add("--codec", choices=CODECS, help="default: the usual one for the output's suffix")
    add("--fps", type=float, default=ClipOptions.fps, help="of a picture sequence as input (default %(default)s)")


def gather[Settings](kind: type[Settings], arguments: Namespace) -> Settings:
    """The dataclass whose fields are named as the options are. Those that the command lacks keep their defaults."""
    names = [each.name for each in fields(kind)]  # type: ignore[arg-type]
    values: dict[str, Any] = {name: getattr(arguments, name) for name in names if name in arguments}
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})


def look_of(arguments: Namespace) -> "Look":
    from ..jobs import Look
    from ..styling import model_named_by

    model = arguments.model or model_named_by(arguments.styles) or DEFAULT_MODEL
    return gather(Look, Namespace(**{**vars(arguments), "model": model, "controls": gather(Controls, arguments)}))


def make_paths_absolute(arguments: Namespace) -> None:
    """For workers on other machines, which start in other folders."""
    for name, value in vars(arguments).items():
        if isinstance(value, Path):
            setattr(arguments, name, value.absolute())
        elif isinstance(value, list):
            setattr(arguments, name, [each.absolute() if isinstance(each, Path) else each for each in value])
    if arguments.model and Path(arguments.model).is_file():
        arguments.model = str(Path(arguments.model).absolute())
