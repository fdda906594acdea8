"""A web page that shows each result of a folder run beside its original and its painting."""

import base64
import html
import io
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

from torch import Tensor

from ..controls import ClipOptions
from ..disk import CLIP_SUFFIXES, STYLE_SUFFIX, is_picture
from ..errors import ArtFlowError
from ..pictures import read_picture, to_image, within
from ..styling.style_file import MomentsOnly, read_style_file
from .request import ClipTools, Outcome

_HEAD = """<!doctype html>
<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>ArtFlow gallery</title>
<style>
body { font: 14px system-ui; margin: 1em auto; padding: 0 1em; max-width: 1600px; overflow-wrap: anywhere }
section { display: flex; gap: 1em; margin-top: 2em }
figure { margin: 0; flex: 2; min-width: 0 }
figure.painting { flex: 1 }
img, video { display: block; width: 100%; height: 26vw; max-height: 420px; object-fit: contain; background: #eee }
</style>
"""
# Other files are shown by a small copy inside the page.
_BROWSER_PICTURES = {".jpg", ".jpeg", ".jfif", ".png", ".apng", ".webp", ".avif", ".gif", ".bmp"}
_BROWSER_VIDEOS = {".mp4", ".m4v", ".webm"}
_PREVIEW_SIDE = 480


def gallery_of(outcomes: Sequence[Outcome], folder: Path, clips: ClipTools) -> str:
    """As HTML, for a file in `folder`."""
    figure = cache(partial(_figure, folder, partial(_preview, clips)))
    parts = [_HEAD]
    for outcome in outcomes:
        if outcome.output and outcome.status != "failed":
            roles = [("original", outcome.source), *(("painting", each) for each in outcome.styles)]
            figures = "".join(figure(role, path) for role, path in [*roles, ("result", outcome.output)])
            parts.append(f"<section>{figures}</section>\n")
        parts += (f"<p>{outcome.status}: {html.escape(message)}</p>\n" for message in outcome.messages)
    return "".join(parts)


def _figure(folder: Path, preview: Callable[[Path], str], role: str, path: Path) -> str:
    link, suffix = html.escape(_link(path, folder)), path.suffix.lower()
    if suffix in _BROWSER_VIDEOS:
        media = f'<video src="{link}" controls preload="metadata"></video>'
    elif suffix in CLIP_SUFFIXES:
        media = f'<video src="{link}" poster="{preview(path)}" controls preload="none"></video>'
    else:
        shown = link if suffix in _BROWSER_PICTURES and path.is_file() else preview(path)
        media = f'<a href="{link}"><img src="{shown}" loading="lazy" alt=""></a>'
    return f'<figure class="{role}">{media}<figcaption>{role.title()}: {html.escape(path.name)}</figcaption></figure>'


def _link(path: Path, folder: Path) -> str:
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    if path.drive != folder.drive:  # On Windows, no relative path leads to another drive.
        return path.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(path, folder)).as_posix()))


def _first_picture(clips: ClipTools, path: Path) -> Tensor | None:
    if path.suffix.lower() == STYLE_SUFFIX:
        stored = read_style_file(path)
        return None if isinstance(stored, MomentsOnly) else stored[0]
    return read_picture(path) if is_picture(path) and path.is_file() else clips.first_frame(path, ClipOptions())


def _preview(clips: ClipTools, path: Path) -> str:
    """A data address, or nothing if the file holds no picture that can still be read."""
    try:
        pixels = _first_picture(clips, path)
    except ArtFlowError:
        pixels = None
    if pixels is None:
        return ""
    encoded = io.BytesIO()
    to_image(within(pixels, _PREVIEW_SIDE)).save(encoded, "WEBP")
    return "data:image/webp;base64," + base64.b64encode(encoded.getvalue()).decode()
