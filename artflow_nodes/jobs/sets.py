"""Fitting a command's looks once, to all its inputs, for --one-look and --lut."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from ..controls import ClipOptions
from ..disk import short_name
from ..errors import ArtFlowError
from ..pictures import load_picture, within
from ..styling import MOST_STUDIED
from ..transfer import evenly
from .look import Look
from .request import ClipTools, Input


def fitted_to(
    looks: Sequence[Look], inputs: Sequence[Input], options: ClipOptions, clips: ClipTools, device: str
) -> list[Look]:
    """`looks` differ only in their styles. An input that cannot be read is left out, and fails in its own turn."""
    studied: list[str] = []

    def pictures() -> Iterator[Tensor]:
        errors = []
        for index in evenly(len(inputs), MOST_STUDIED).tolist():
            input = inputs[index]
            try:
                if input.is_clip:
                    yield from clips.sampled_frames(input.path, options)
                else:
                    yield within(load_picture(input.path).pixels, options.max_size)
                studied.append(input.digest)
            except ArtFlowError as error:
                errors.append(error)
        if not studied:
            raise errors[0]

    shared = looks[0].study(pictures(), device)
    set_digest = short_name(json.dumps([studied, options.start, options.duration, options.max_size]))
    return [replace(look, shared=shared, set_digest=set_digest) for look in looks]
