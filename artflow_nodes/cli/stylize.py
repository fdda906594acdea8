"""Repaint a picture, a clip or a folder of them."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..controls import ClipOptions
from ..disk import CLIP_SUFFIXES, STYLE_SUFFIX, check_outputs, is_picture, natural_order, require_file, walk
from ..errors import ArtFlowError
from .common import add_output, add_styling, default_output, gather, look_of, notify, run_clip, single_output

if TYPE_CHECKING:
    from ..jobs.look import Look
    from ..jobs.tasks import Task


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a picture, a clip or a folder")
    parser.add_argument(
        "styles",
        type=Path,
        nargs="+",
        metavar="STYLE",
        help="pictures or style files to blend, or a folder to try each of",
    )
    add_output(parser, "default: beside IN, named after the style")
    parser.add_argument(
        "--restorable", action="store_true", help="write PNGs that `restore` can undo; they reveal the original"
    )
    add_styling(parser)
    add = parser.add_argument_group("folders").add_argument
    add("--report", type=Path, metavar="FILE.json", help="write what happened to each file")
    add("--gallery", type=Path, metavar="FILE.html", help="write a page that shows the results")


def run(arguments: Namespace) -> int:
    look = look_of(arguments)
    if arguments.source.is_dir() or any(style.is_dir() for style in look.styles):
        return _run_many(arguments, look)
    if arguments.report or arguments.gallery:
        raise ArtFlowError("--report and --gallery need a folder as input or as style")
    from ..jobs.plan import added_suffix
    from ..jobs.tasks import PictureJob, Task
    from ..jobs.workers import Workers

    source = arguments.source
    require_file(source)
    if source.suffix.lower() in CLIP_SUFFIXES or is_picture(source):
        suffix = added_suffix(source, arguments.restorable) or source.suffix
    else:
        suffix = ".png"
    output = single_output(arguments, source, suffix)
    task = Task(source, output, look, gather(ClipOptions, arguments), arguments.restorable)
    if not task.is_clip:
        if task.clip != ClipOptions() or look.controls.morph:
            raise ArtFlowError(f"{source}: is a picture, and the options for clips do not apply to it")
        check_outputs([output], [source, *look.inputs()], arguments.overwrite)
        job = PictureJob(task, Workers(arguments.device).devices[0])
        job.run()
        for message in job.outcome.messages:
            notify(message)
    elif arguments.restorable:
        raise ArtFlowError(f"{source}: only still pictures can be restorable")
    else:
        run_clip(arguments.stylize_clip, arguments, look, output)
    print(output)
    return 0


def _looks(look: "Look") -> dict[str, "Look"]:
    """By the sub-folder that takes their results."""
    from ..jobs.plan import unique

    if not any(style.is_dir() for style in look.styles):
        return {"": look}
    if len(look.styles) > 1:
        raise ArtFlowError("a folder of styles must be the only STYLE; the `style` command pools a folder into one")
    found = [path for path in walk(look.styles[0]) if is_picture(path) or path.suffix.lower() == STYLE_SUFFIX]
    if not found:
        raise ArtFlowError(f"{look.styles[0]}: holds no style pictures")
    taken: set[str] = set()
    return {unique(path.stem, taken): replace(look, styles=(path,)) for path in found}


def _run_many(arguments: Namespace, look: "Look") -> int:
    from ..jobs.plan import added_suffix, planned
    from ..jobs.reports import write_gallery, write_report
    from ..jobs.run import run_tasks
    from ..jobs.tasks import Task
    from ..jobs.workers import Workers

    source, looks = arguments.source, _looks(look)
    folder = arguments.output or default_output(source, arguments.styles, "")
    if folder.exists() and (not folder.is_dir() or folder.samefile(source)):
        raise ArtFlowError(f"{folder}: the output must be a folder, and not the input")
    if source.is_dir():
        plan = list(planned(source, folder, arguments.restorable))
    else:
        require_file(source)
        plan = [(source, Path(source.name + added_suffix(source, arguments.restorable)))]
    if not plan:
        raise ArtFlowError(f"{source}: holds no pictures or clips")
    inputs = [*(path for path, _ in plan), *(path for each in looks.values() for path in each.inputs())]
    pages = {
        path: write for path, write in ((arguments.report, write_report), (arguments.gallery, write_gallery)) if path
    }
    check_outputs(pages, inputs, arguments.overwrite)
    workers, clip = Workers(arguments.device, arguments.ray), gather(ClipOptions, arguments)
    if len(looks) == 1:
        # What is wrong with the look would be wrong for every file.
        next(iter(looks.values())).stylizer("cpu" if workers.several else workers.devices[0])

    def tasks() -> Iterator["Task"]:
        for name, each in looks.items():
            yield from (Task(path, folder / name / place, each, clip, arguments.restorable) for path, place in plan)

    counts: Counter[str] = Counter()
    kept = []
    outcomes = run_tasks(tasks(), folder, inputs, workers, arguments.stylize_clip, arguments.overwrite)
    for outcome in tqdm(outcomes, total=len(plan) * len(looks), unit=" files", disable=None):
        counts[outcome.status] += 1
        kept += [outcome] * bool(pages)
        for message in outcome.messages:
            notify(f"failed: {message}" if outcome.status == "failed" else message)
    for path, write in pages.items():
        write(path, sorted(kept, key=lambda each: natural_order(str(each.task.output))))
    print(f"{folder}: {counts['done']} done, {counts['unchanged']} unchanged, {counts['failed']} failed")
    return int(counts["failed"] > 0)
