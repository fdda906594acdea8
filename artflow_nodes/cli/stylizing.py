"""The work of `stylize`: from its arguments to a request or a plan, and from their outcomes to the terminal."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from tqdm import tqdm

from ..controls import ClipOptions
from ..disk import (
    ANIMATION_SUFFIXES,
    VIDEO_SUFFIXES,
    check_outputs,
    locked,
    natural_order,
    write_text,
)
from ..errors import ArtFlowError
from ..jobs import (
    ClipTools,
    Input,
    Look,
    Outcome,
    Plan,
    Request,
    Workers,
    default_folder,
    fitted_to,
    gallery_of,
    output_suffix,
    plan_folder,
    report_of,
    run_folder,
    run_single,
    single_output,
    summary_of,
)
from ..styling import require_cube
from .common import notify, printable
from .devices import name_device, name_workers
from .idle import clip_flags, notices
from .options import gather, look_of
from .pipes import PIPE, Pipes


class Stylizing:
    def __init__(self, arguments: Namespace) -> None:
        self.arguments = arguments
        self.clips: ClipTools = arguments.clip_tools()
        self.look, self.options = look_of(arguments), gather(ClipOptions, arguments)
        self.workers = Workers(arguments.device, arguments.ray)
        # For the little that this process works out itself when workers do the painting.
        self.own_device = "cpu" if self.workers.several else self.workers.devices[0]

    def run(self) -> int:
        arguments = self.arguments
        if PIPE in (arguments.source, arguments.output):
            self._piped()
            return 0
        takes_files = arguments.source.is_dir() and not arguments.clips_only and not self._output_is_clip(moving=True)
        if takes_files or any(style.is_dir() for style in self.look.styles):
            return self._many()
        if arguments.report or arguments.gallery:
            raise ArtFlowError("--report and --gallery need a folder as input or as style")
        print(self._one(notify))
        return 0

    def _piped(self) -> None:
        arguments = self.arguments
        if arguments.report or arguments.gallery or any(style.is_dir() for style in self.look.styles):
            raise ArtFlowError("a pipe carries one clip, so it takes no folder of styles, report or gallery")
        with Pipes(arguments.source, arguments.output) as pipes:
            arguments.source, arguments.output, arguments.clips_only = pipes.source, pipes.output, True
            output = self._one(lambda message: notify(pipes.renamed(message)))
        if not pipes.writes:
            print(output)

    def _output_is_clip(self, moving: bool) -> bool:
        """Whether -o names a clip. Suffixes such as .png do if the input is `moving`."""
        output = self.arguments.output
        if output is None or output.is_dir():
            return False
        suffix = output.suffix.lower()
        return suffix in VIDEO_SUFFIXES or self.clips.is_sequence(output) or (moving and suffix in ANIMATION_SUFFIXES)

    def _request(self) -> Request:
        arguments, output = self.arguments, self.arguments.output
        input = Input.named(arguments.source, self.clips, arguments.clips_only or self._output_is_clip(moving=False))
        if output is None or output.is_dir():
            suffix = output_suffix(input, self.clips, self.options.codec, arguments.restorable)
            output = single_output(input, self.look.styles, suffix, output)
        elif input.header and not self._output_is_clip(moving=True):
            input = replace(input, is_clip=False)  # Of an animation, such an output takes the first frame.
        return Request(input, output, self.look, self.options, arguments.restorable)

    def _one(self, tell: Callable[[str], None]) -> Path:
        request = self._request()
        if not request.input.is_clip and (flags := clip_flags(self.arguments)):
            raise ArtFlowError(f"{request.input.path}: is styled as a picture, and only clips take {flags}")
        with self._fitted([self.look], [request.input]) as [look]:
            self._perform(replace(request, look=look), tell)
        self._mention_idle_options([request])
        return request.output

    def _perform(self, request: Request, tell: Callable[[str], None]) -> None:
        workers = self.workers
        # The device is named once the work is under way, so that bad input gets its one line and no more.
        alone = not request.input.is_clip and workers.ray is None
        announce = cache(partial(name_device, workers.devices[0]) if alone else partial(name_workers, workers))
        with tqdm(unit=" frames", disable=None if request.input.is_clip else True) as bar:

            def progress(done: int, total: int, _: object) -> None:
                announce()
                bar.total = total
                bar.update(done - bar.n)

            run_single(request, workers, self.clips, self.arguments.overwrite, tell, progress)
        announce()

    @contextmanager
    def _fitted(self, looks: list[Look], inputs: Sequence[Input]) -> Iterator[list[Look]]:
        """The looks under --one-look. With --lut, that is written if the block ends well."""
        lut, overwrite = self.arguments.lut, self.arguments.overwrite
        if lut:
            require_cube(lut)
            if len(looks) > 1 or self.look.masks:
                raise ArtFlowError("--lut holds one look for the whole picture: no --mask, and no folder of styles")
        with locked(lut) if lut else nullcontext():
            if lut:
                check_outputs([lut], [file for each in inputs for file in each.files], overwrite)
            if self.look.controls.one_look:
                looks = fitted_to(looks, inputs, self.options, self.clips, self.own_device)
            text = looks[0].stylizer(self.own_device).lut() if lut else ""
            yield looks
            if lut:
                write_text(lut, text, overwrite)

    def _many(self) -> int:
        arguments, source = self.arguments, self.arguments.source
        folder = arguments.output or default_folder(source, self.look.styles, self.clips)
        if folder.exists() and (not folder.is_dir() or folder.resolve() == source.resolve()):
            raise ArtFlowError(f"{folder}: the output must be a folder, and not the input")
        pages = self._pages()
        with ExitStack() as locks:
            locks.enter_context(locked(folder, is_folder=True))
            for path in pages:
                locks.enter_context(locked(path))
            plan = plan_folder(
                source, folder, self.look, self.options, arguments.restorable, self.clips, arguments.clips_only
            )
            if pages:
                check_outputs(pages, plan.files(), arguments.overwrite)
            self._check_options(plan)
            looks = locks.enter_context(self._fitted([*plan.looks.values()], [input for input, _ in plan.places]))
            plan.looks = dict(zip(plan.looks, looks, strict=True))
            name_workers(self.workers)
            with closing(run_folder(plan, self.workers, self.clips, arguments.overwrite)) as running:
                outcomes = [_told(each) for each in tqdm(running, total=len(plan), unit=" files", disable=None)]
            print(printable(f"{folder}: {summary_of(outcomes)}"))
            for path, page_of in pages.items():
                outcomes.sort(key=lambda each: (not each.output, natural_order(str(each.output or each.source))))
                write_text(path, page_of(outcomes), arguments.overwrite)
        return int(any(each.status == "failed" for each in outcomes))

    def _pages(self) -> dict[Path, Callable[[list[Outcome]], str]]:
        report, gallery = self.arguments.report, self.arguments.gallery
        if report and report == gallery:
            raise ArtFlowError(f"{report}: cannot be both the report and the gallery")
        pages = {report: report_of, gallery: lambda outcomes: gallery_of(outcomes, gallery.parent, self.clips)}
        return {path: page_of for path, page_of in pages.items() if path}

    def _check_options(self, plan: Plan) -> None:
        """What would be wrong for every file is refused. What a folder holds may change, so that gets only a notice."""
        inputs = [input for input, _ in plan.places]
        if self.options.fps != ClipOptions.fps and not any(input.is_sequence for input in inputs):
            raise ArtFlowError("--fps is for a sequence of frames; to make a clip of a folder, give -o NAME.mp4")
        first = next(plan.requests())
        if len(plan.looks) == 1:
            first.look.stylizer(self.own_device)
        if not any(input.is_clip for input in inputs) and (flags := clip_flags(self.arguments)):
            notify(f"there are no clips here, and only clips take {flags}")
        self._mention_idle_options(plan.requests())

    def _mention_idle_options(self, requests: Iterable[Request]) -> None:
        for notice in notices(self.arguments, self.look, requests):
            notify(notice)


def _told(outcome: Outcome) -> Outcome:
    for message in outcome.messages:
        notify(f"{outcome.status}: {message}" if outcome.status in ("failed", "skipped") else message)
    return outcome
