"""Make a labelled sheet of one photo or frame under several styles, or over a range of one control."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..controls import ClipOptions
from ..disk import guarded
from ..errors import ArtFlowError, require_range
from .common import add_output, notify, notify_skipped
from .devices import name_device
from .options import add_look, gather, look_of, seconds_or_timecode


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IN", help="a picture or a clip")
    add("styles", type=Path, nargs="+", metavar="STYLE", help="a folder to try each of, or styles to blend")
    add_output(parser, "a picture; default: IN_STYLE_sheet.jpg")
    add("--vary", metavar="CONTROL", help="as in `strength`, `strength=0.5..1.5`, `stroke=1,2,4` or `method`")
    add("--cell", type=int, default=480, metavar="PIXELS", help="each picture's longer side (default %(default)s)")
    add("--start", type=seconds_or_timecode, default=0.0, metavar="TIME", help="which frame of a clip to take")
    add_look(parser)


def run(arguments: Namespace) -> int:
    from ..jobs import Input, looks_of, sheet_of, single_output, variations
    from ..pictures import picture_format, read_picture, write_picture

    require_range("--cell", arguments.cell, 64, 4096)
    clips, options, look = arguments.clip_tools(), gather(ClipOptions, arguments), look_of(arguments)
    input = Input.named(arguments.source, clips)
    if options.start and not input.is_clip:
        raise ArtFlowError(f"{input.path}: is a picture, and only clips take --start")
    if look.controls.one_look:
        raise ArtFlowError("--one-look is for a set of pictures, and a sheet has only one")
    changes = variations(arguments.vary, look.controls) if arguments.vary else {"": look.controls}
    looks = looks_of(look, notify_skipped)
    output = arguments.output
    if output is None or output.is_dir():
        output = single_output(input, look.styles, "_sheet.jpg", output)
    picture_format(output)
    inputs = [*input.files, *(file for each in looks.values() for file in each.inputs())]
    with guarded(output, inputs, arguments.overwrite) as partial:
        photo = clips.first_frame(input.path, options) if input.is_clip else read_picture(input.path)
        sheet, failures = sheet_of(photo, looks, changes, arguments.cell, arguments.device)
        write_picture(partial, sheet)
    name_device(arguments.device)
    for message in failures:
        notify(f"failed: {message}")
    print(output)
    return int(bool(failures))
