"""Video files, animations and picture sequences, as timed frames."""

from .container import exact, packets_of, seconds, tag
from .opening import files_of, is_still, open_source, picture_header
from .patterns import has_placeholder, is_pattern, is_sequence, members, numbered
from .reader import VideoFile
from .sequences import Batch, PictureFiles
from .source import FOR_EVER, LONGEST_PRIMING, Source, Trim
from .timeline import Rising, Track, retimed
