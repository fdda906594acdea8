"""From styled frames to a finished file, with its other tracks."""

from .animations import write_animation
from .encoding import Encoding, choose_encoding, losses
from .numbered import write_numbered
from .output import Output, clip_suffix
from .segments import Encoded, Ending, SegmentWriter, closes
from .sound import Waveform
from .video_file import write_video
from .work import WorkFolder
