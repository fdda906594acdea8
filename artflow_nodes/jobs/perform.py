"""Carrying out one request."""

from collections.abc import Callable
from dataclasses import replace

from ..disk import guarded
from ..errors import ArtFlowError
from ..pictures import Picture, load_pages, picture_format, side_by_side, within, write_pages, write_picture
from ..styling import make_key, require_png
from .request import ClipTools, Outcome, Request
from .workers import Workers


class PictureJob:
    """Three stages, which a folder run gives to different threads. `run` does them all."""

    def __init__(self, request: Request, device: str) -> None:
        self.request, self.device = request, device
        self.pages: list[Picture] = []
        self.key: bytes | None = None

    def read(self) -> None:
        self.pages = [self._prepared(page) for page in load_pages(self.request.input.path)]

    def paint(self) -> None:
        self.pages = [self._painted(page) for page in self.pages]

    def write(self) -> None:
        if self.key:
            write_picture(self.request.output, self.pages[0], self.key)
        else:
            write_pages(self.request.output, self.pages, self.request.options.quality)

    def run(self) -> None:
        request = self.request
        if request.restorable:
            require_png(request.output)
            self.read()
            self.paint()
            self.write()
        else:  # Page by page, so that a long TIFF needs the memory of only one.
            pages = map(self._painted, map(self._prepared, load_pages(request.input.path)))
            write_pages(request.output, pages, request.options.quality)

    def _prepared(self, page: Picture) -> Picture:
        options = self.request.options
        page = page.stripped() if options.strip else page
        return page.with_pixels(within(page.pixels, options.max_size))

    def _painted(self, page: Picture) -> Picture:
        look = self.request.look
        stylizer = look.stylizer(self.device)
        styled = stylizer(page.pixels, look.still_masks())
        if self.request.restorable:
            self.key = make_key(stylizer.pfn, page.pixels, styled, stylizer.controls.method, stylizer.controls.stroke)
        return side_by_side(page, styled) if self.request.options.compare else page.with_pixels(styled)


def _run_picture(request: Request, device: str) -> None:
    PictureJob(request, device).run()


def perform(clips: ClipTools, request: Request, device: str) -> Outcome:
    """One request of a folder run, which guards the files itself. An error becomes part of the outcome."""
    outcome = Outcome.of(request)
    with outcome.attempting():
        if request.input.is_clip:
            notify = outcome.messages.append
            clips.stylize(request.input.path, request.output, request.look, request.options, device, notify)
        else:
            _run_picture(request, device)
    return outcome


def run_single(
    request: Request,
    workers: Workers,
    clips: ClipTools,
    overwrite: bool,
    notify: Callable[[str], None],
    progress: Callable[..., None],
) -> None:
    """A request that is the whole of a command."""
    source, header = request.input.path, request.input.header
    if request.restorable and not request.input.can_be_restorable:
        raise ArtFlowError(f"{source}: only still pictures of one page can be restorable")
    if request.input.is_clip:
        details = {"ray": workers.ray, "overwrite": overwrite, "progress": progress}
        clips.stylize(source, request.output, request.look, request.options, workers.device, notify, **details)
        return
    picture_format(request.output)
    with guarded(request.output, [source, *request.look.inputs()], overwrite) as partial:
        hidden = replace(request, output=partial)
        if workers.ray is None:
            _run_picture(hidden, workers.devices[0])
        else:
            list(workers.map(_run_picture, [hidden]))
    if header and header.animated:
        notify(f"{source}: only the first frame is styled, as {request.output.suffix} holds no animation")
