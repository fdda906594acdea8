"""What a folder run will style and what it passes over. Every file is one or the other."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from ..controls import ClipOptions
from ..disk import CLIP_SUFFIXES, STYLE_SUFFIX, Listener, is_picture, walk
from ..errors import ArtFlowError
from ..pictures import Unsupported, read_header
from .ledger import results_in
from .look import Look
from .naming import folder_for_style, name_in_folder, output_suffix
from .request import ClipTools, Input, Outcome, Request


@dataclass
class Plan:
    """Each input under each look. `looks` are by the sub-folder that takes their results, and `places` lie in that."""

    folder: Path
    options: ClipOptions
    restorable: bool
    looks: dict[str, Look] = field(default_factory=dict)
    places: list[tuple[Input, Path]] = field(default_factory=list)
    passed_over: list[Outcome] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.looks) * len(self.places) + len(self.passed_over)

    def requests(self) -> Iterator[Request]:
        for name, look in self.looks.items():
            for input, place in self.places:
                restorable = self.restorable and input.can_be_restorable
                yield Request(input, self.folder.joinpath(name, place), look, self.options, restorable)

    def look_files(self) -> list[Path]:
        return list(dict.fromkeys(file for look in self.looks.values() for file in look.inputs()))

    def files(self) -> list[Path]:
        """All that the run reads."""
        return [*self.look_files(), *(file for input, _ in self.places for file in input.files)]

    def skip(self, path: Path, reason: str) -> None:
        self.passed_over.append(Outcome(path, status="skipped", messages=[f"{path}: {reason}"]))

    def fail(self, path: Path, reason: str) -> None:
        self.passed_over.append(Outcome(path, status="failed", messages=[f"{path}: {reason}"]))


def plan_folder(
    source: Path, folder: Path, look: Look, options: ClipOptions, restorable: bool, clips: ClipTools, as_clip: bool
) -> Plan:
    """`source` is a folder, or one picture or clip to try under a folder of styles."""
    plan = Plan(folder, options, restorable)
    plan.looks = looks_of(look, plan.skip)

    def name_for(input: Input, taken: set[str]) -> str:
        return name_in_folder(input, output_suffix(input, clips, options.codec, restorable), taken)

    if as_clip or not source.is_dir():
        input = Input.named(source, clips, as_clip)
        plan.places.append((input, Path(name_for(input, set()))))
        return plan
    for parent, group in groupby(_media_in(source, plan), lambda path: path.parent):
        siblings, place = list(group), parent.relative_to(source)
        taken = {path.name.casefold() for path in siblings}
        inputs = [Input.at(path, clips) for path in siblings]
        plan.places += [(input, place / name_for(input, taken)) for input in inputs]
    if not plan.places:
        example = f" that can be styled ({plan.passed_over[0].messages[0]})" if plan.passed_over else ""
        raise ArtFlowError(f"{source}: holds no pictures or clips{example}")
    return plan


def looks_of(look: Look, skip: Listener) -> dict[str, Look]:
    """One for each in a folder of styles, by a name that can be a sub-folder's. Otherwise just `look`, with no name."""
    if not any(style.is_dir() for style in look.styles):
        return {"": look}
    if len(look.styles) > 1:
        raise ArtFlowError("a folder of styles must be the only STYLE; the `style` command pools a folder into one")
    taken: set[str] = set()
    styles = files_in(look.styles[0], skip, or_style_files=True)
    return {folder_for_style(style, taken): replace(look, styles=(style,)) for style in styles}


def files_in(path: Path, skip: Listener, or_style_files: bool = False) -> list[Path]:
    """The pictures under a folder, or the one file named."""
    if not path.is_dir():
        return [path]
    found = []
    for each in walk(path, skip):
        if is_picture(each) or (or_style_files and each.suffix.lower() == STYLE_SUFFIX):
            found.append(each)
        else:
            skip(each, _why_not(each, "a picture"))
    if not found:
        raise ArtFlowError(f"{path}: holds no pictures")
    return found


def _why_not(path: Path, wanted: str) -> str:
    """The reason for passing over a file whose suffix is not one of ours."""
    try:
        read_header(path)
    except Unsupported as error:
        return str(error).removeprefix(f"{path}: ")
    except ArtFlowError:
        pass
    return f"does not have the suffix of {wanted}"


def _media_in(source: Path, plan: Plan) -> Iterator[Path]:
    """The pictures and clips under `source`, less the results of earlier runs."""
    output = plan.folder.resolve()

    @cache
    def surroundings(folder: Path) -> tuple[bool, set[Path]]:
        """Whether this lies in the run's output, and the results that ledgers here and above know of."""
        if folder == source:
            return False, set()
        in_output, known = surroundings(folder.parent)
        here = results_in(folder)
        return in_output or folder.resolve() == output, known | here if here else known

    for path in walk(source, plan.skip, plan.fail):
        in_output, results = surroundings(path.parent)
        if in_output:
            if path not in results:
                plan.skip(path, "lies in the output folder")
        elif path in results:
            plan.skip(path, "is the result of an earlier run")
        elif is_picture(path) or path.suffix.lower() in CLIP_SUFFIXES:
            yield path
        else:
            plan.skip(path, _why_not(path, "a picture or a clip"))
