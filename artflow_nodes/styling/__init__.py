"""Styling a picture: the Stylizer, styles, the canvas, edits and undo."""

from .bars import Bars, find_bars, still_there
from .canvas import Canvas, working_size
from .edits import Blend, Direction
from .painter import Edit, canvas_for, checked_masks, need_network, paint, repaint
from .sets import MOST_STUDIED, SharedFit, study_set
from .style import Style
from .style_file import model_named_by
from .stylizer import Stylizer, Transfer, require_cube
from .undo import make_key, require_png, restore, restored_picture, save_restorable
