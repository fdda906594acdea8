"""Paint a webcam as it films, or a video file as if it were one, and record the result.

    python examples/webcam.py PAINTING /dev/video0 live.mp4 --format v4l2                       (Linux)
    python examples/webcam.py PAINTING 0 live.mp4 --format avfoundation                         (macOS)
    python examples/webcam.py PAINTING "video=Integrated Camera" live.mp4 --format dshow        (Windows)
    python examples/webcam.py PAINTING examples/demo.mp4 live.mp4

Ctrl+C ends the recording. To show the frames instead, loop over `painted_frames` and hand each to a window.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from time import monotonic

import av
import torch

from artflow_nodes import Stylizer, load_pfn
from video import Stream

MILLISECOND = Fraction(1, 1000)
# FFmpeg's number for the matrix by which it turns RGB into YUV unless told otherwise.
BT601 = 6
# macOS's default rate is one that most cameras refuse.
CAMERA_OPTIONS = {"framerate": "30"}


def fresh_frames(source: str, camera_format: str | None) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each with its time in seconds. A camera does not wait, so what it films during painting is skipped."""
    with av.open(source, format=camera_format, options=CAMERA_OPTIONS if camera_format else {}) as container:
        first_time, busy_until = None, 0.0
        for frame in container.decode(video=0):
            first_time = frame.time if first_time is None else first_time
            time = frame.time - first_time
            if not camera_format or time >= busy_until:
                started = monotonic()
                yield frame, time
                busy_until = time + monotonic() - started


def painted_frames(stylizer: Stylizer, source: str, camera_format: str | None, width: int) -> Iterator[av.VideoFrame]:
    stream, last_time = Stream(stylizer), 0.0
    for frame, time in fresh_frames(source, camera_format):
        height = 2 * round(width * frame.height / frame.width / 2)
        pixels = torch.from_numpy(frame.to_ndarray(width=width, height=height, format="rgb24"))
        result = stream.push(pixels.permute(2, 0, 1)[None], seconds=time - last_time)
        painted = av.VideoFrame.from_ndarray(result[0].permute(1, 2, 0).contiguous().numpy(), "rgb24")
        painted.pts, painted.time_base, last_time = round(time / MILLISECOND), MILLISECOND, time
        yield painted


def record(frames: Iterator[av.VideoFrame], path: str) -> None:
    # Mode "x" never replaces an earlier recording.
    with open(path, "xb") as file, av.open(file, "w") as container:
        track = container.add_stream("libx264", options={"preset": "veryfast"}, time_base=MILLISECOND)
        encoder = track.codec_context
        encoder.colorspace = BT601
        with suppress(KeyboardInterrupt):
            for frame in frames:
                if not encoder.is_open:
                    encoder.width, encoder.height = frame.width, frame.height
                container.mux(track.encode(frame))
        container.mux(track.encode(None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("painting")
    parser.add_argument("source", help="a camera, or a video file")
    parser.add_argument("output", help="a new .mp4 or .mkv file")
    parser.add_argument("--format", help="FFmpeg's name for the kind of camera; leave it out for a file")
    parser.add_argument("--width", type=int, default=640, help="an even number; less is faster")
    parser.add_argument("--model", default="fast")
    arguments = parser.parse_args()
    stylizer = Stylizer(load_pfn(arguments.model), arguments.painting)
    record(painted_frames(stylizer, arguments.source, arguments.format, arguments.width), arguments.output)


if __name__ == "__main__":
    main()
