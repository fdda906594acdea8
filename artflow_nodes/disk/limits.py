"""The largest inputs we take. Each is checked on a file's claim, before its data is read."""

from ..errors import ArtFlowError

MAX_PIXELS = 256_000_000
MAX_FRAME_PIXELS = 8192 * 8192
MAX_SIDE = 65_535
MAX_SAMPLE_BYTES = 4 << 30
MAX_TEXT_BYTES = 128 << 20
MAX_PARAMETERS = 500_000_000
MAX_STYLE_BYTES = 256 << 20


def check_size(subject: object, width: int, height: int, most: int = MAX_PIXELS) -> None:
    if width * height > most or max(width, height) > MAX_SIDE:
        raise ArtFlowError(
            f"{subject}: {width}x{height} is over the limit of {most // 10**6} megapixels and {MAX_SIDE} pixels a side"
        )
