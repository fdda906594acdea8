"""An output is as good a file as its input: depth, gamut and credits are kept, and nothing private is."""

import io
import struct
import zlib
from datetime import datetime, timedelta, timezone

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from picture_files import (
    by_pillow,
    levels_off,
    light_in_srgb,
    photo,
    png,
    png_chunk,
    profile,
    srgb_curve,
    tiff,
    values_of,
    whole,
)
from PIL import Image, ImageCms
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from artflow_nodes import ArtFlowError, Picture, load_picture, read_picture, restore, save_restorable, write_picture
from artflow_nodes.pictures import Header, Metadata, lossless_suffix, read_key, resize, to_bytes

RGB = photo()
RGBA = np.dstack([RGB, photo(seed=1)[..., :1] / 2 + 0.5])
BYTES = whole(RGB, 8)
TAGGED = [".jpg", ".png", ".tif", ".webp", ".avif"]


def load(data):
    return load_picture(io.BytesIO(data))


def stored(path):
    return tifffile.imread(path) if path.suffix == ".tif" else imagecodecs.png_decode(path.read_bytes())


def by_ffmpeg(path, pixel_format):
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
        return frame.format.components[0].bits, frame.to_ndarray(format=pixel_format)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("make", [png, tiff])
@pytest.mark.parametrize("channels", [3, 4])
def test_all_sixteen_bits_come_back(tmp_path, suffix, make, channels):
    samples = np.random.default_rng(0).integers(0, 65536, (33, 47, channels), np.uint16)
    write_picture(tmp_path / f"a{suffix}", load(make(samples)))
    assert np.array_equal(stored(tmp_path / f"a{suffix}"), samples)


def test_styling_has_no_eight_bit_step(stylizer, tmp_path):
    write_picture(tmp_path / "a.png", stylizer(load(tiff(whole(photo(64, 64), 16)))))
    assert len(np.unique(stored(tmp_path / "a.png")[..., 1])) > 2000


def test_a_tensor_is_eight_bit_in_and_out(tmp_path):
    assert read_picture(io.BytesIO(png(whole(RGB, 16)))).dtype == torch.uint8
    write_picture(tmp_path / "a.png", torch.rand(1, 3, 4, 4))
    assert stored(tmp_path / "a.png").dtype == np.uint8


@pytest.mark.parametrize(("depth", "values"), [(8, RGB), (10, RGB), (12, RGB), (16, RGB), (8, RGBA), (16, RGBA)])
def test_dpx_keeps_its_depth(tmp_path, depth, values):
    write_picture(tmp_path / "a.dpx", Picture(load(png(whole(values, 16))).pixels, depth))
    bits, found = by_ffmpeg(tmp_path / "a.dpx", "rgba64le" if values is RGBA else "rgb48le")
    assert bits == depth
    assert (tmp_path / "a.dpx").read_bytes()[801:803] == bytes([6, 6]), "tagged BT.709"
    assert levels_off(found / 65535, values) < 2.1 * 255 / 2**depth
    back = load_picture(tmp_path / "a.dpx")
    assert back.depth == depth
    assert levels_off(values_of(back), values) < 0.51 * 256 / 2**depth + 0.005


@pytest.mark.parametrize("values", [RGB, RGBA], ids=["opaque", "clear"])
def test_a_deep_avif_has_ten_bits_and_keeps_its_credits(tmp_path, values):
    credits = Metadata((300, 300), "Ann", "Mine")
    write_picture(tmp_path / "a.avif", Picture(load(png(whole(values, 16))).pixels, 16, credits), quality=100)
    back = load_picture(tmp_path / "a.avif")
    assert (back.depth, back.metadata) == (10, credits)
    assert 255 * np.abs(values_of(back) - values).mean() < 0.25, "closer than rounding to 8 bits"


def test_a_stripped_deep_avif_is_plain_srgb(tmp_path):
    write_picture(tmp_path / "a.avif", load(png(whole(RGB, 16))).stripped(), quality=100)
    with Image.open(tmp_path / "a.avif") as image:
        assert not {"icc_profile", "xmp", "exif"} & image.info.keys()
    assert 255 * np.abs(values_of(load_picture(tmp_path / "a.avif")) - RGB).mean() < 1


@pytest.mark.parametrize(
    ("suffix", "field"), [(".dpx", b"\x56\x34\x12\x23"), (".exr", b"timeCode\0timecode\0\x08\0\0\0\x56\x34\x12\x23")]
)
def test_a_timecode_is_stored_as_the_standard_says_and_moves_no_pixel(tmp_path, suffix, field):
    pixels, paths = load(png(whole(RGB, 16))).pixels, [tmp_path / f"{name}{suffix}" for name in "ab"]
    for path, timecode in zip(paths, ("23:12:34;16", ""), strict=True):
        write_picture(path, Picture(pixels, 16, Metadata(timecode=timecode)))
        assert load_picture(path).metadata.timecode == timecode
    assert paths[0].read_bytes().index(field) == {".dpx": 1920, ".exr": 8}[suffix]
    assert load_picture(paths[0]).pixels.equal(load_picture(paths[1]).pixels)


@pytest.mark.parametrize("field", [b"\xff" * 4, bytes(4)])
def test_an_unfilled_dpx_field_is_no_timecode(tmp_path, field):
    write_picture(tmp_path / "a.dpx", Picture(torch.rand(1, 3, 8, 8), 10, Metadata(timecode="01:00:00:00")))
    data = (tmp_path / "a.dpx").read_bytes()
    assert load(data[:1920] + field + data[1924:]).metadata.timecode == ""


def exr(light, form):
    encoder = av.CodecContext.create("exr", "w")
    frame = av.VideoFrame.from_ndarray(light.astype(np.float32), "gbrapf32le" if light.shape[2] == 4 else "gbrpf32le")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
    encoder.options = {"format": form}
    return bytes(encoder.encode(frame)[0])


@pytest.mark.parametrize(("form", "depth"), [("half", 16), ("float", 32)])
def test_exr_is_linear_and_premultiplied(form, depth):
    alpha = RGBA[..., 3:]
    picture = load(exr(np.dstack([RGB * alpha, alpha]), form))
    assert picture.depth == depth
    assert levels_off(values_of(picture), np.dstack([srgb_curve(RGB), alpha])) < 0.3


@pytest.mark.parametrize("values", [RGB, RGBA], ids=["opaque", "clear"])
def test_exr_keeps_light_beyond_white(tmp_path, values):
    light = np.dstack([values[..., :3] ** 4 * 20, values[..., 3:]])
    write_picture(tmp_path / "a.exr", load(exr(light, "float")))
    bits, found = by_ffmpeg(tmp_path / "a.exr", "gbrapf32le" if values is RGBA else "gbrpf32le")
    assert bits == 32
    assert np.allclose(found, light, rtol=1e-3, atol=1e-6)


def test_a_deep_restorable_picture_reads_back_as_the_pixels_its_key_checks(tmp_path):
    ties = ((torch.arange(255) + 0.5) / 255).expand(1, 3, 9, 255) + torch.arange(-4, 5)[:, None] * 3e-8
    wide = load(tiff(whole(RGB, 16), iccprofile=profile("p3")))
    write_picture(tmp_path / "a.png", wide.with_pixels(ties), b"key")
    picture, key = read_key(tmp_path / "a.png")
    assert (key, picture.depth) == (b"key", 16)
    assert to_bytes(picture.pixels).equal(to_bytes(ties))


def test_a_deep_picture_restores(stylizer, tmp_path):
    picture = load(tiff(whole(RGB, 16), resolution=(300, 300)))
    save_restorable(tmp_path / "a.png", stylizer.pfn, picture, stylizer(picture))
    saved = load_picture(tmp_path / "a.png")
    assert (saved.depth, saved.metadata.dpi) == (16, (300, 300))
    assert (restore(tmp_path / "a.png", stylizer.pfn).int() - to_bytes(picture.pixels)).abs().max() <= 4


@pytest.mark.parametrize("suffix", TAGGED)
@pytest.mark.parametrize("depth", [8, 16])
def test_outputs_are_tagged_as_srgb(tmp_path, suffix, depth):
    write_picture(tmp_path / f"a{suffix}", Picture(torch.rand(1, 3, 8, 8), depth))
    with Image.open(tmp_path / f"a{suffix}") as image:
        assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(image.info["icc_profile"]))


def vivid(bits, space):
    """Many of its colours are beyond sRGB."""
    values = np.random.default_rng(0).uniform(size=(24, 40, 3))
    assert (light_in_srgb(values**2.2, space) < -0.01).any(2).mean() > 0.2
    return values, load(tiff(whole(values, bits), iccprofile=profile(space)))


@pytest.mark.parametrize("space", ["p3", "adobe", "bt2020"])
@pytest.mark.parametrize("bits", [8, 16])
def test_a_wide_photo_is_styled_in_srgb_and_not_clipped_to_it(tmp_path, space, bits):
    values, picture = vivid(bits, space)
    shown = srgb_curve(light_in_srgb((whole(values, bits) / (2**bits - 1)) ** 2.2, space))
    assert 255 * np.abs(values_of(picture) - shown).mean() < 0.4
    write_picture(tmp_path / "a.tif", picture)
    with tifffile.TiffFile(tmp_path / "a.tif") as written:
        assert written.pages[0].iccprofile[128:] == profile(space)[128:]
    # A plain gamma has levels near black that sRGB's 8 bits cannot tell apart.
    assert (
        np.percentile(np.abs(stored(tmp_path / "a.tif") / (2**bits - 1) - values), 99) * 255 < {8: 2.5, 16: 0.02}[bits]
    )


@pytest.mark.parametrize("suffix", [*TAGGED, ".bmp", ".dpx", ".exr"])
@pytest.mark.parametrize("paint", [(0.4, 0.4, 0.4), (0.7, 0.55, 0.3)])
def test_paint_over_a_wide_photo_looks_as_it_does_over_any_other(tmp_path, suffix, paint):
    reds = np.full((16, 16, 3), (0.95, 0.05, 0.1))
    picture = load(tiff(whole(reds, 16), iccprofile=profile("bt2020")))
    write_picture(tmp_path / f"a{suffix}", picture.with_pixels(torch.tensor(paint)[:, None, None].expand(1, 3, 16, 16)))
    result = values_of(load_picture(tmp_path / f"a{suffix}"))
    assert levels_off(result, np.full_like(reds, paint)) < (3 if paint[0] == paint[1] else 25)


def test_a_wide_photo_stays_wide_when_made_smaller(tmp_path):
    picture = load(tiff(whole(np.full((16, 16, 3), (0, 1.0, 0)), 8), iccprofile=profile("p3")))
    write_picture(tmp_path / "a.png", picture.with_pixels(resize(picture.pixels, (5, 7))))
    assert np.array_equal(stored(tmp_path / "a.png"), np.full((5, 7, 3), (0, 255, 0)))


@pytest.mark.parametrize("bits", [8, 16])
def test_linear_and_grey_profiles_are_applied(bits):
    light = whole(RGB, bits)
    expected = srgb_curve(light / (2**bits - 1))
    picture = load(tiff(light, iccprofile=profile("srgb", gamma=1.0)))
    assert picture.gamut is None
    assert levels_off(values_of(picture), expected) < 1
    grey = load(tiff(light[..., 0], photometric="minisblack", iccprofile=imagecodecs.cms_profile("gray", gamma=1.0)))
    assert levels_off(values_of(grey), np.dstack([expected[..., 0]] * 3)) < 1


def camera_file(format="JPEG"):
    exif = Image.Exif()
    exif.update({Tag.Artist: "Zoë <山田>".encode(), Tag.Copyright: "© A & B".encode(), Tag.Model: "SECRET camera"})
    exif[IFD.Exif] = {
        Tag.DateTimeOriginal: "2020:05:06 07:08:09",
        Tag.OffsetTimeOriginal: "+02:00",
        Tag.BodySerialNumber: "SECRET serial",
        Tag.MakerNote: b"SECRET" + by_pillow(BYTES, "JPEG"),
    }
    exif[IFD.GPSInfo] = {1: "N", 2: (51.0, 30.0, 0.0), 18: "SECRET datum"}
    xmp = packet('exif:GPSLatitude="SECRET"', "")
    data = by_pillow(BYTES, format, exif=exif.tobytes(), xmp=xmp, dpi=(300, 240), icc_profile=profile("p3"))
    # Pillow's TIFF writer turns all but ASCII into question marks.
    return data.replace(b"Zo?? <??????>", exif[Tag.Artist]).replace(b"?? A & B", exif[Tag.Copyright])


def packet(attributes, elements):
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <r:Description xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
        {attributes}>{elements}</r:Description></r:RDF></x:xmpmeta>""".encode()


@pytest.mark.parametrize("suffix", TAGGED)
@pytest.mark.parametrize(("format", "depth"), [("JPEG", 8), ("PNG", 16), ("TIFF", 16)])
def test_credits_are_kept_and_nothing_private_is(tmp_path, format, depth, suffix):
    source, path = load(camera_file(format)), tmp_path / f"a{suffix}"
    write_picture(path, Picture(source.pixels, depth, source.metadata))
    with Image.open(path) as image:
        exif = image.getexif()
        assert exif[Tag.Artist].encode("latin-1").decode() == "Zoë <山田>"
        assert exif[Tag.Copyright].encode("latin-1").decode() == "© A & B"
        assert (exif[Tag.XResolution], exif[Tag.YResolution], exif[Tag.ResolutionUnit]) == (300, 240, 2)
        assert image.info.get("dpi", (300, 240)) == pytest.approx((300, 240), abs=0.1)
        camera = exif.get_ifd(IFD.Exif)
        assert (camera[Tag.DateTimeOriginal], camera[Tag.OffsetTimeOriginal]) == ("2020:05:06 07:08:09", "+02:00")
        assert len(camera) == 3
        assert IFD.GPSInfo not in exif
        assert "Zoë &lt;山田&gt;".encode() in image.info["xmp"]
    assert b"SECRET" not in path.read_bytes()
    assert load_picture(path).metadata == source.metadata


@pytest.mark.parametrize("suffix", TAGGED)
def test_stripping_leaves_plain_srgb(tmp_path, suffix):
    source, path = load(camera_file()), tmp_path / f"a{suffix}"
    write_picture(path, source.stripped(), quality=100)
    with Image.open(path) as image:
        assert not {"icc_profile", "xmp", "exif"} & image.info.keys()
        assert not {Tag.Artist, Tag.Copyright, IFD.Exif} & image.getexif().keys()
        assert 255 * np.abs(np.asarray(image) / 255 - values_of(source)).mean() < 2.5


def iptc_jpeg():
    fields = {80: "Zoë".encode("latin-1"), 116: b"Mine", 55: b"20200506", 60: b"070809+0200"}
    block = b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(text)) + text for number, text in fields.items())
    segment = b"Photoshop 3.0\x008BIM\4\4\0\0" + struct.pack(">I", len(block)) + block
    return by_pillow(BYTES, "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(segment) + 2) + segment)


XMP = packet(
    'exif:DateTimeOriginal="2020-05-06T07:08:09.25+02:00"',
    """<d:source><r:Description d:rights="Another file's"/></d:source>
    <d:creator><r:Seq><r:li>Zo&#235;</r:li></r:Seq></d:creator><d:rights><r:Alt><r:li>Mine</r:li></r:Alt></d:rights>""",
)
PNG_TEXTS = (b"Author\0Zo\xeb", b"Copyright\0Mine", b"Creation Time\x002020:05:06 07:08:09+02:00")


@pytest.mark.parametrize(
    "data",
    [
        iptc_jpeg(),
        by_pillow(BYTES, "WEBP", xmp=XMP),
        tiff(BYTES, extratags=[(700, "B", len(XMP), XMP, False)]),
        png(whole(RGB, 16), after=b"".join(png_chunk(b"tEXt", text) for text in PNG_TEXTS)),
        png(BYTES, png_chunk(b"zTXt", b"Raw profile type xmp\0\0" + zlib.compress(b"\nxmp\n9\n" + XMP.hex().encode()))),
    ],
    ids=["iptc", "xmp", "xmp in tiff", "png text", "raw profile"],
)
def test_credits_are_found_wherever_editors_put_them(data):
    found = load(data).metadata
    assert (found.author, found.copyright, found.dpi) == ("Zoë", "Mine", None)
    assert found.captured == datetime(2020, 5, 6, 7, 8, 9, tzinfo=timezone(timedelta(hours=2)))


@pytest.mark.parametrize(
    ("own", "tags", "expected"),
    [
        ((0, 0), {Tag.Artist: "Ann"}, None),
        ((72, 72), {Tag.XResolution: 300, Tag.YResolution: 300}, (300, 300)),
        ((300, 300), {Tag.XResolution: 72, Tag.YResolution: 72}, (300, 300)),
        ((0, 0), {Tag.XResolution: 100, Tag.YResolution: 100, Tag.ResolutionUnit: 3}, (254, 254)),
        ((200, 100), {Tag.Orientation: 6}, (100, 200)),
    ],
)
def test_resolution(own, tags, expected):
    exif = Image.Exif()
    exif.update(tags)
    assert load(by_pillow(BYTES, "JPEG", dpi=own, exif=exif)).metadata.dpi == expected


def test_an_endless_credit_still_fits_a_jpeg(tmp_path):
    texts = b"".join(png_chunk(b"tEXt", key + b"\0" + b"&" * 100_000) for key in (b"Author", b"Copyright"))
    write_picture(tmp_path / "a.jpg", load(png(BYTES, texts)))
    assert load_picture(tmp_path / "a.jpg").metadata.author.startswith("&&&")


@pytest.mark.parametrize(
    ("header", "suffix", "expected"),
    [
        (Header("JPEG", 9, 9), ".JPG", ".JPG"),
        (Header("HEIC", 9, 9), ".heic", ".jpg"),
        (Header("HEIC", 9, 9, depth=10), ".heic", ".png"),
        (Header("HEIC", 9, 9, has_alpha=True), ".heic", ".png"),
        (Header("PNG", 9, 9, depth=16), ".jpg", ".png"),
        (Header("TIFF", 9, 9, pages=2), ".png", ".tif"),
        (Header("EXR", 9, 9, depth=16, has_alpha=True), ".exr", ".exr"),
    ],
)
def test_the_default_output_loses_nothing(header, suffix, expected):
    assert lossless_suffix(header, suffix) == expected


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif"])
def test_quality(tmp_path, suffix):
    paths = [tmp_path / f"{quality}{suffix}" for quality in (20, 90)]
    for path in paths:
        write_picture(path, load(png(BYTES)), quality=int(path.stem))
    assert paths[0].stat().st_size < paths[1].stat().st_size
    with pytest.raises(ArtFlowError, match="quality must be from 1 to 100"):
        write_picture(paths[0], load(png(BYTES)), quality=0)


@pytest.mark.parametrize("as_folder", [False, True])
def test_the_command_keeps_pages_depth_gamut_and_credits(artflow, style_path, tmp_path, as_folder):
    pages = [whole(np.random.default_rng(seed).uniform(size=(24, 40, 3)), 16) for seed in range(2)]
    tags = {"iccprofile": profile("adobe"), "resolution": (300, 300), "extratags": [(315, "s", 0, "Ann", False)]}
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.tif").write_bytes(tiff(*pages, **tags))
    place = "" if as_folder else "a.tif"
    command = ["stylize", tmp_path / "in" / place, style_path, "--model", "fast", "--strength", 0]
    artflow(*command, "-o", tmp_path / "kept" / place)
    artflow(*command, "-o", tmp_path / "bare" / place, "--strip")
    with tifffile.TiffFile(tmp_path / "kept/a.tif") as kept, tifffile.TiffFile(tmp_path / "bare/a.tif") as bare:
        for samples, page, stripped in zip(pages, kept.pages, bare.pages, strict=True):
            assert levels_off(page.asarray() / 65535, samples / 65535) < 0.3
            assert (page.iccprofile, page.resolution, page.tags[315].value) == (tags["iccprofile"], (300, 300), "Ann")
            assert (stripped.dtype, stripped.iccprofile, 315 in stripped.tags) == (np.uint16, None, False)
