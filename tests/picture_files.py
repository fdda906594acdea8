"""Picture files of many kinds, made without the code under test."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import tifffile
from media import scene
from PIL import Image

from artflow_nodes.pictures import to_float

PRIMARIES = {
    "srgb": (0.64, 0.33, 0.30, 0.60, 0.15, 0.06),
    "p3": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    "adobe": (0.64, 0.33, 0.21, 0.71, 0.15, 0.06),
    "bt2020": (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
}


def photo(height=24, width=40, seed=0):
    """(H, W, 3) in 0..1, with values between the 8-bit levels."""
    fine = np.random.default_rng(seed).uniform(-0.5, 0.5, (height, width, 3)) / 255
    return (scene(height, width, seed)[0].permute(1, 2, 0).numpy() + fine).clip(0, 1)


def whole(values, bits):
    return np.rint(values * (2.0**bits - 1)).astype(f"u{next(n for n in (1, 2, 4) if 8 * n >= bits)}")


def values_of(picture):
    return to_float(picture.pixels)[0].permute(1, 2, 0).numpy()


def levels_off(found, expected):
    """The worst difference, in 8-bit levels."""
    assert found.shape == expected.shape
    return 255 * np.abs(found - expected).max()


def profile(name, gamma=2.2):
    xy = np.reshape(PRIMARIES[name], (3, 2))
    primaries = np.column_stack([xy, np.ones(3)]).ravel().tolist()
    return imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, gamma=gamma)


def light_in_srgb(light, name):
    """Linear light in a space's primaries, as linear sRGB with no clipping."""

    def to_xyz(space):
        x, y = np.reshape(PRIMARIES[space], (3, 2)).T
        columns = np.array([x, y, 1 - x - y])
        return columns * np.linalg.solve(columns, np.array([0.3127, 0.329, 0.3583]) / 0.329)

    return light @ np.linalg.solve(to_xyz("srgb"), to_xyz(name)).T


def srgb_curve(light):
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def tiff(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(
        file, **{key: options.pop(key) for key in ("byteorder", "bigtiff") if key in options}
    ) as out:
        for page in pages:
            out.write(page, metadata=None, **{"photometric": "rgb", **options})
    return file.getvalue()


def by_pillow(samples, format, **options):
    file = io.BytesIO()
    (samples if isinstance(samples, Image.Image) else Image.fromarray(samples)).save(file, format, **options)
    return file.getvalue()


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(samples, before=b"", after=b""):
    """Of any depth, with more chunks before and after the pixels."""
    data, header_end, end_start = bytes(imagecodecs.png_encode(np.ascontiguousarray(samples))), 33, -12
    return data[:header_end] + before + data[header_end:end_start] + after + data[end_start:]


def raw_exif(*entries):
    """Each is a tag, a type, a count and at most four bytes, whatever the standard says."""
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + directory + bytes(4)
