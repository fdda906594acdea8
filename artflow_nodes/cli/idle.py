"""Options that were given but would do nothing. None is ignored in silence."""

from argparse import Namespace
from collections.abc import Iterable, Iterator

from ..controls import CONTROLS, METHODS, ClipOptions
from ..disk import VIDEO_SUFFIXES, WRITABLE_PICTURES
from ..jobs import Look, Request
from ..transfer import method_named
from .common import flag_of

_DEFAULTS = {
    **{name: getattr(ClipOptions, name) for name in ("start", "duration", "codec", "fps")},
    **{control.name: control.default for control in CONTROLS.values()},
}
_LOSSY_PICTURES = ("JPEG", "WEBP", "AVIF")


def clip_flags(arguments: Namespace) -> str:
    """Those that were given, of the options that only clips take."""
    return _given(arguments, (name for name in _DEFAULTS if name not in CONTROLS or CONTROLS[name].clips_only))


def _given(arguments: Namespace, names: Iterable[str]) -> str:
    return ", ".join(flag_of(name) for name in names if getattr(arguments, name) != _DEFAULTS[name])


def _has_quality(request: Request) -> bool:
    suffix = request.output.suffix.lower()
    is_lossy_video = suffix in VIDEO_SUFFIXES and request.options.codec != "prores"
    return is_lossy_video or WRITABLE_PICTURES.get(suffix) in _LOSSY_PICTURES


def notices(arguments: Namespace, look: Look, requests: Iterable[Request]) -> Iterator[str]:
    """About options that the outputs' formats, or the method, have no use for."""
    if arguments.quality is not None and not any(map(_has_quality, requests)):
        yield "--quality has no effect here; JPEG, WebP, AVIF, and video other than ProRes take it"
    particular = sorted({name for each in METHODS.values() for name in each.controls})
    if not _given(arguments, [*particular, "stroke"]):
        return  # Finding the method may mean reading the model again.
    method = look.method()
    unread = [name for name in particular if name not in METHODS[method].controls]
    if not method_named(method).uses_network and not look.has_edits:
        unread.append("stroke")
    if flags := _given(arguments, unread):
        yield f"the {method} method has no use for {flags}"
