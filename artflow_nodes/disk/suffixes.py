"""Which suffix means what. Reading goes by content; suffixes only pick files from folders and name outputs."""

from pathlib import Path

from .tree import walk

WRITABLE_PICTURES = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".avif", ".avifs"), "AVIF"),
    **{".png": "PNG", ".webp": "WEBP", ".bmp": "BMP", ".gif": "GIF", ".dpx": "DPX", ".exr": "EXR"},
}
PICTURE_SUFFIXES = {*WRITABLE_PICTURES, ".heic", ".heif", ".hif", ".mpo", ".apng"}
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
ANIMATION_SUFFIXES = (".gif", ".png", ".apng", ".webp", ".avif", ".avifs")
CLIP_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob"),
    *(".wmv", ".flv", ".3gp", ".ogv", ".h264", ".264", ".hevc", ".mxf", ".dv"),
}
STYLE_SUFFIX = ".artstyle"
LUT_SUFFIX = ".cube"


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def pictures_at(path: Path) -> list[Path]:
    """Those under a folder, or the one named."""
    return list(filter(is_picture, walk(path))) if path.is_dir() else [path]
