"""Clips: reading, steadying and writing them. docs/video.md describes these names; all others are private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .clips import stylize_clip
    from .stream import Stream

_MODULES = {"Stream": "stream", "stylize_clip": "clips"}
__all__ = ["Stream", "stylize_clip"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` does not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
