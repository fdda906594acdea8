"""One clip from an open source to its published output, by way of a work folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import accumulate
from pathlib import Path

import av
from torch import Tensor

from .bridge import ArtFlowError, ClipOptions, Stylizer, Watch, Workers, blaming, check_outputs, publish, short_name
from .notices import flaws
from .pipeline import Job, Progress
from .reading import Source
from .stretches import Stretch
from .writing import (
    Encoded,
    Output,
    Waveform,
    WorkFolder,
    choose_encoding,
    losses,
    write_animation,
    write_numbered,
    write_video,
)

Notify = Callable[[str], None]
# Takes a device. Workers in other processes each make their own.
MakeStylizer = Callable[[str], Stylizer]


def _render_stretch(job: Job, make_stylizer: MakeStylizer, stretch: Stretch, device: str) -> int:
    job.render(make_stylizer(device), stretch)
    return max(0, (stretch.stop or job.trim.count) - stretch.start.place.number)


def _render_here(job: Job, stylizer: Stylizer, progress: Progress | None, notify: Notify) -> None:
    if stretches := job.planned():
        notify("resuming a job that was spread over workers")
        for stretch in stretches:
            job.render(stylizer, stretch, progress)
    else:
        job.render(stylizer, job.whole(), progress, notify)


def _spread(job: Job, make_stylizer: MakeStylizer, workers: Workers, progress: Progress | None) -> None:
    stretches = job.planned() or job.plan(workers.count())
    for done in accumulate(workers.map(partial(_render_stretch, job, make_stylizer), stretches)):
        if progress:
            progress(done, max(done, job.trim.count), None)


def _assemble(
    job: Job, output: Output, options: ClipOptions, sound: Waveform | None, notify: Notify
) -> dict[Path, Path]:
    """Writes the output's files inside the work folder, and gives each with the name that it is to have."""
    segments = job.work.finished()
    if not segments or not segments[-1].is_last:
        raise ArtFlowError(
            f"{output.path}: part of the work in {job.work.path.name} is missing or damaged; run it again to redo "
            "that part, and see that any other machines have this folder at the same path"
        )
    for flaw in flaws(job.source, job.trim, (time for segment in segments for time in segment.damage)):
        notify(flaw)
    encoded = Encoded(job.work, segments, job.encoding, job.trim.start)
    if output.is_numbered:
        return write_numbered(output.path, encoded, job.source, job.trim, options)
    staged = job.work.path / f"output{output.suffix}"
    if output.is_video:
        write_video(staged, encoded, job.source, job.trim, sound, options.strip, notify)
    else:
        write_animation(staged, encoded, job.source.plays, options.quality)
    return {staged: output.path}


def _publish(files: dict[Path, Path], output: Output, overwrite: bool, notify: Notify) -> None:
    if output.is_numbered:  # One taken name must stop them all, or the sequence would be part new and part old.
        check_outputs(files.values(), [], overwrite)
    for staged, path in files.items():
        publish(staged, path, overwrite)
    if others := len(output.existing()) - len(files):
        notify(f"{others} older pictures also fit {output.path}, and are left as they were")


def write_clip(
    source: Source,
    output: Output,
    make_stylizer: MakeStylizer,
    options: ClipOptions,
    *,
    masks: Sequence[Source | Tensor] = (),
    sound: Waveform | None = None,
    key: str = "",
    watch: Watch | None = None,
    overwrite: bool = False,
    workers: Workers = Workers(),  # noqa: B008
    progress: Progress | None = None,
    notify: Notify = lambda _: None,
) -> None:
    """A job that stops leaves its segments for another with the same `key`. `watch` holds the files that it reads."""
    watch = watch or Watch([])
    stylizer = None if workers.several else make_stylizer(workers.devices[0])
    on_cuda = stylizer is not None and stylizer.pfn.pixel_device.type == "cuda"
    encoding = choose_encoding(output, source, options, on_cuda)
    trim = source.trim(options.start, options.duration)
    if stylizer and stylizer.controls.one_look and not stylizer.shared:
        stylizer = stylizer.fitted_to(source.sampled(trim))
    for loss in losses(encoding, source, options):
        notify(loss)
    work = WorkFolder(output.path.parent / f".artflow-work-{short_name(output.path.name)}")
    work.claim(json.dumps([key, asdict(options), asdict(encoding), av.__version__]))
    job = Job(source, trim, masks, options.compare, encoding, work)
    try:
        with blaming(output.path, "cannot be written", av.FFmpegError, OSError):
            if stylizer:
                _render_here(job, stylizer, progress, notify)
            else:
                _spread(job, make_stylizer, workers, progress)
            files = _assemble(job, output, options, sound, notify)
            watch.check()
            _publish(files, output, overwrite, notify)
    except BaseException:
        if not key or not work.has_segments() or watch.changed():
            work.remove()
        watch.check()  # An input that was replaced is the true cause of whatever else went wrong.
        raise
    work.remove()
