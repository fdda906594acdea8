"""Styling a picture: the Stylizer, styles, the canvas, edits and undo."""

from .edits import Blend, Direction
from .style import Style
from .stylizer import Stylizer
from .undo import restore, save_restorable
