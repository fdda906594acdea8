"""Files: safe writing, suffixes, limits and shipped models. `stored` needs torch, so it is imported by name."""

from .files import (
    check_outputs,
    digest,
    identity,
    publish,
    replacing,
    require_file,
    stamp,
    whole_file,
    write_text,
)
from .guards import Watch, guarded, locked, short_name
from .limits import (
    MAX_FRAME_PIXELS,
    MAX_PARAMETERS,
    MAX_PIXELS,
    MAX_SAMPLE_BYTES,
    MAX_STYLE_BYTES,
    MAX_TEXT_BYTES,
    check_size,
)
from .shipped import DEFAULT_MODEL, WEIGHTS, resolve_model, shipped_models
from .suffixes import (
    ANIMATION_SUFFIXES,
    CLIP_SUFFIXES,
    LUT_SUFFIX,
    STYLE_SUFFIX,
    VIDEO_SUFFIXES,
    WRITABLE_PICTURES,
    is_picture,
    pictures_at,
)
from .tree import Listener, natural_order, walk
