"""Styling a whole clip: a file for a program, a file for a command, or a batch of tensors."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .bridge import (
    ArtFlowError,
    ClipOptions,
    Look,
    Stylizer,
    Watch,
    Workers,
    check_outputs,
    checked_masks,
    locked,
    read_mask,
    require_choice,
    stamp,
    take,
)
from .pipeline import Progress
from .reading import Batch, Source, files_of, has_placeholder, is_pattern, is_sequence, is_still, open_source
from .rendering import MakeStylizer, Notify, write_clip
from .steadying.shots import with_cuts
from .stream import Stream
from .writing import Output

PathLike = str | os.PathLike[str]


def _output_for(path: Path, inputs: Sequence[Path]) -> Output:
    """An output that is named after an input such as `50%d.gif` is no pattern, though it looks like one."""
    is_namesake = any(has_placeholder(each.stem) and each.stem in path.name for each in inputs if each.exists())
    return Output(path, is_pattern(path) and not is_namesake)


def _open_mask(mask: Path | Tensor) -> Source | Tensor:
    if isinstance(mask, Tensor):
        return mask
    return read_mask(mask) if is_still(mask) else open_source(mask, ClipOptions())


def _style_file(
    path: Path,
    output_path: Path,
    make_stylizer: MakeStylizer,
    options: ClipOptions,
    masks: Sequence[Path | Tensor],
    overwrite: bool,
    look: Look | None = None,
    **details: Any,
) -> None:
    """Guards the files around `write_clip`. Only a `look` can be recognised later, so only then can a job resume."""
    if options.fps != ClipOptions.fps and not is_sequence(path) and not is_still(path):
        raise ArtFlowError(f"{path}: has its own frame rate; fps is for a sequence of pictures")
    named = [path, *(mask for mask in masks if isinstance(mask, Path))]
    inputs = [file for each in named for file in files_of(each)]
    look_inputs = look.inputs() if look else []
    output = _output_for(output_path, [*named, *look_inputs])
    with locked(output.path):
        watch = Watch([*inputs, *look_inputs])
        source, opened_masks = open_source(path, options), [_open_mask(mask) for mask in masks]
        check_outputs(output.existing(), [*inputs, *look_inputs], overwrite)
        stamps = hashlib.sha256("".join(map(stamp, inputs)).encode()).hexdigest()
        key = json.dumps([look.fingerprint, str(path.resolve()), stamps]) if look else ""
        guards: dict[str, Any] = {"key": key, "watch": watch, "overwrite": overwrite}
        write_clip(source, output, make_stylizer, options, masks=opened_masks, **guards, **details)


def stylize_clip(
    source: PathLike,
    output: PathLike,
    stylizer: Stylizer,
    *,
    mask: PathLike | Tensor | Sequence[PathLike | Tensor] = (),
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> list[str]:
    """Repaints a clip steadily, keeping its timing and sound, and returns any notices about it.

    Args:
        source: A video, an animation, a folder of frames, or a pattern such as `frames/%04d.png`.
        output: A video, an animation or a pattern. It appears whole or not at all.
        stylizer: Gives the style and the controls, `steadiness` and `morph` among them.
        mask: One mask, or one for each style: a picture file, a clip that moves with the source, or a tensor.
        overwrite: Whether an output that exists may be replaced. The source and the masks never are.
        progress: Called after each frame with the number done and the number expected. It may raise to stop the job.
        options: Any of `start`, `duration`, `max_size`, `compare`, `codec`, `quality`, `fps` and `strip`, which mean
            what the command's options of those names do.

    Raises:
        ArtFlowError: With one line that names the bad file or value and the cause.

    >>> import tempfile
    >>> from artflow_nodes import Stylizer, load_pfn
    >>> stylizer = Stylizer(load_pfn("fast"), "examples/hokusai_great_wave.jpg", steadiness=0.8)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     stylize_clip("examples/demo.mp4", f"{folder}/wave.mp4", stylizer, duration=0.1, max_size=160)
    []
    """
    if not isinstance(stylizer, Stylizer):
        raise ArtFlowError(f"stylizer must be a Stylizer, not a {type(stylizer).__name__}")
    for name in options:
        require_choice("an option", name, [field.name for field in fields(ClipOptions)])
    given: list[Any] = list(mask) if isinstance(mask, list | tuple) else [mask]
    masks = [checked_masks(each)[0] if isinstance(each, Tensor) else _path("mask", each) for each in given]
    stylizer.controls.check_counts(len(stylizer.styles), len(masks))
    notices: list[str] = []
    _style_file(
        _path("source", source),
        _path("output", output),
        lambda _: stylizer,
        ClipOptions(**options),
        masks,
        overwrite,
        progress=(lambda done, total, _: progress(done, total)) if progress else None,
        notify=notices.append,
    )
    return notices


def _path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ArtFlowError(f"{name} must be a path, not a {type(value).__name__}")
    return Path(value)


def stylize_file(
    path: Path,
    output: Path,
    look: Look,
    options: ClipOptions,
    device: str,
    notify: Notify,
    ray: str | None = None,
    overwrite: bool = True,
    progress: Progress | None = None,
) -> None:
    """For the commands: the job can be spread over workers, and resumes if it is stopped."""
    _style_file(
        path,
        output,
        look.stylizer,
        options,
        look.masks,
        overwrite,
        look,
        workers=Workers(device, ray),
        progress=progress,
        notify=lambda message: notify(f"{path}: {message}"),
    )


def first_frame(path: Path, options: ClipOptions) -> Tensor:
    """The frame that shows at `options.start`."""
    source = open_source(path, options)
    return next(source.sampled(source.trim(options.start, float(1 / source.rate))))


def sampled_frames(path: Path, options: ClipOptions) -> Iterator[Tensor]:
    source = open_source(path, options)
    return source.sampled(source.trim(options.start, options.duration))


def stylize_batch(
    stylizer: Stylizer,
    pictures: Tensor,
    options: ClipOptions,
    masks: Sequence[Tensor] = (),
    progress: Progress | None = None,
) -> Tensor:
    """(N, C, H, W) in 0..1, as the frames of a clip."""
    if stylizer.controls.one_look and not stylizer.shared:
        stylizer = stylizer.fitted_to(pictures)
    length = (len(pictures) - 1) / options.fps
    stream, result = Stream(stylizer), torch.empty_like(pictures, dtype=torch.float32)
    for index, frame in enumerate(with_cuts(Batch(pictures, options.fps).frames())):
        exact = replace(frame, pixels=pictures[index, None].float())
        own_masks = [take(mask, range(index, index + 1)) for mask in masks]
        controls = stylizer.controls.at(index / max(1, len(pictures) - 1), len(stylizer.styles), length)
        result[index] = stream.push(exact, controls, own_masks)[0]
        if progress:
            progress(index + 1, len(pictures), result[index, None])
    return result
