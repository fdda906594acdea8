"""The faces of `artflow_nodes`' folders, for this package.

This package is top-level when installed, but a sibling of `artflow_nodes` inside a ComfyUI pack.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING or "." not in __package__:
    from artflow_nodes.controls import *
    from artflow_nodes.disk import *
    from artflow_nodes.disk.stored import *
    from artflow_nodes.engine.replays import *
    from artflow_nodes.errors import *
    from artflow_nodes.jobs import *
    from artflow_nodes.pictures import *
    from artflow_nodes.styling import *
    from artflow_nodes.transfer import *
else:
    from ..artflow_nodes.controls import *
    from ..artflow_nodes.disk import *
    from ..artflow_nodes.disk.stored import *
    from ..artflow_nodes.engine.replays import *
    from ..artflow_nodes.errors import *
    from ..artflow_nodes.jobs import *
    from ..artflow_nodes.pictures import *
    from ..artflow_nodes.styling import *
    from ..artflow_nodes.transfer import *
