"""Styling a whole clip: a file to a file, or a batch to a batch."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate
from pathlib import Path

import av
import torch
from torch import Tensor

from .bridge import (
    ArtFlowError,
    ClipOptions,
    Look,
    Stylizer,
    Workers,
    blaming,
    check_outputs,
    is_animated,
    is_picture,
    read_mask,
    stamp,
    take,
)
from .frames import Source, Window
from .pipeline import Job, Progress, Stretch
from .reading.reader import VideoFile
from .reading.sequences import Animation, Batch, NumberedFiles, is_pattern, members
from .steadying.shots import with_cuts
from .stream import Stream
from .writing.assemble import write_gif, write_numbered, write_video
from .writing.encoding import choose_encoding
from .writing.segments import WorkFolder
from .writing.tracks import Waveform


def files_of(path: Path) -> list[Path]:
    return members(path) if path.is_dir() or is_pattern(path) else [path]


def open_source(path: Path, options: ClipOptions) -> Source:
    if path.is_dir() or is_pattern(path):
        return NumberedFiles(path, options.fps, options.max_size)
    return Animation(path, options.max_size) if is_picture(path) else VideoFile(path, options.max_size)


def _window(options: ClipOptions, tick: Fraction) -> Window:
    def snapped(seconds: float) -> Fraction:
        return round(Fraction(seconds) / tick) * tick

    start = snapped(options.start)
    return Window(
        start, None if options.duration is None else max(start + tick, snapped(options.start + options.duration))
    )


def _render(job: Job, make_stylizer: Callable[[str], Stylizer], stretch: Stretch, device: str) -> int:
    job.render(make_stylizer(device), stretch)
    return max(0, (stretch.stop or job.survey.count) - stretch.first)


def write_clip(
    source: Source,
    output: Path,
    make_stylizer: Callable[[str], Stylizer],
    options: ClipOptions,
    *,
    masks: Sequence[Source | Tensor] = (),
    sound: Waveform | None = None,
    key: str = "",
    workers: Workers = Workers(),  # noqa: B008
    progress: Progress | None = None,
    notify: Callable[[str], None] = lambda _: None,
) -> None:
    """`make_stylizer` takes a device. A job that stops leaves its segments for another with the same `key`."""
    stylizer = None if workers.several else make_stylizer(workers.devices[0])
    size = source.size[0], source.size[1] * (1 + options.compare)
    on_cuda = stylizer is not None and stylizer.pfn.pixel_device.type == "cuda"
    encoding = choose_encoding(output, options, size, source.has_alpha, on_cuda)
    if source.has_alpha and not encoding.keeps_alpha:
        notify("transparency is flattened onto black; ProRes, GIF and PNG frames keep it")
    window = _window(options, source.tick)
    survey = source.survey(window)
    name = hashlib.sha256(output.name.encode(errors="replace")).hexdigest()[:12]
    work = WorkFolder(output.parent / f".artflow-work-{name}")
    work.claim(json.dumps([key, asdict(options), asdict(encoding), av.__version__]))
    job = Job(source, options, window, survey, masks, encoding, work)
    if done := sum(segment.count for segment in work.finished()):
        notify(f"resuming from frame {done}")
    try:
        with blaming(output, "cannot be written", av.FFmpegError, OSError):
            if stylizer:
                job.render(stylizer, Stretch(0, window.start), progress)
            else:
                for done in accumulate(workers.map(partial(_render, job, make_stylizer), job.stretches())):
                    if progress:
                        progress(done, max(done, survey.count), None)
            if not any(segment.is_last for segment in work.finished()):
                raise ArtFlowError(
                    f"{output}: segments are missing; every worker must see this folder at the same path"
                )
            if is_pattern(output):
                write_numbered(work, output, window.start, notify)
            elif output.suffix.lower() == ".gif":
                write_gif(work, output, window.start)
            else:
                write_video(work, output, source, window, sound, notify)
    except BaseException:
        if not key or not any(work.finished()):
            work.remove()
        raise
    work.remove()


def stylize_file(
    path: Path,
    output: Path,
    look: Look,
    options: ClipOptions,
    device: str,
    notify: Callable[[str], None],
    ray: str | None = None,
    overwrite: bool = True,
    progress: Progress | None = None,
) -> None:
    workers = Workers(device, ray)
    masks = [open_source(mask, ClipOptions()) if _moves(mask) else read_mask(mask) for mask in look.masks]
    source = open_source(path, options)
    inputs = [file for each in (path, *look.masks) for file in files_of(each)]
    check_outputs(members(output) if is_pattern(output) else [output], [*inputs, *look.inputs()], overwrite)
    key = json.dumps(
        [look.fingerprint(), str(path.resolve()), hashlib.sha256("".join(map(stamp, inputs)).encode()).hexdigest()]
    )
    write_clip(
        source,
        output,
        look.stylizer,
        options,
        masks=masks,
        key=key,
        workers=workers,
        progress=progress,
        notify=lambda message: notify(f"{path}: {message}"),
    )


def _moves(path: Path) -> bool:
    return not is_picture(path) or is_pattern(path) or is_animated(path)


def stylize_batch(
    stylizer: Stylizer,
    pictures: Tensor,
    options: ClipOptions,
    masks: Sequence[Tensor] = (),
    progress: Progress | None = None,
) -> Tensor:
    """(N, C, H, W) in 0..1, as the frames of a clip."""
    stream, result = Stream(stylizer), torch.empty_like(pictures, dtype=torch.float32)
    for index, frame in enumerate(with_cuts(Batch(pictures, options.fps).frames())):
        exact = replace(frame, pixels=pictures[index, None].float())
        own_masks = [take(mask, range(index, index + 1)) for mask in masks]
        controls = stylizer.controls.at(index / max(1, len(pictures) - 1), len(stylizer.styles))
        result[index] = stream.push(exact, controls, own_masks)[0]
        if progress:
            progress(index + 1, len(pictures), result[index, None])
    return result
