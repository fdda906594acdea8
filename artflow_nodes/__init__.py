"""Reversible style transfer. docs/library.md describes these names; all others are private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .controls import Controls
    from .engine.model import load_pfn
    from .errors import ArtFlowError
    from .pictures import Picture, load_pages, load_picture, read_picture, write_pages, write_picture
    from .styling.edits import Blend, Direction
    from .styling.style import Style
    from .styling.stylizer import Stylizer
    from .styling.undo import restore, save_restorable

__version__ = "0.3.0"
__all__ = [
    "ArtFlowError",
    "Blend",
    "Controls",
    "Direction",
    "Picture",
    "Style",
    "Stylizer",
    "load_pages",
    "load_pfn",
    "load_picture",
    "read_picture",
    "restore",
    "save_restorable",
    "write_pages",
    "write_picture",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (
        import_module(f".{each}", __name__) for each in ("errors", "controls", "pictures", "engine.model", "styling")
    )
    return next(getattr(module, name) for module in modules if hasattr(module, name))
