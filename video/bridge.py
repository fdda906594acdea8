"""This package is top-level when installed, but a sibling of `artflow_nodes` inside a ComfyUI pack."""

from typing import TYPE_CHECKING

if TYPE_CHECKING or "." not in __package__:
    from artflow_nodes.for_video import *  # noqa: F403
else:
    from ..artflow_nodes.for_video import *  # noqa: F403
