"""Ordinary files of every kind read as other programs show them, and the rest are refused with their true cause."""

import io
import random
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from media import ROOT
from picture_files import (
    by_pillow,
    levels_off,
    light_in_srgb,
    photo,
    png,
    png_chunk,
    raw_exif,
    srgb_curve,
    tiff,
    values_of,
    whole,
)
from PIL import Image, ImageOps, TiffImagePlugin

from artflow_nodes import ArtFlowError, Picture, load_pages, load_picture, read_picture, write_pages, write_picture
from artflow_nodes.pictures import HLG, PQ, has_key, lossless_suffix, read_header, tone_mapped
from artflow_nodes.pictures.formats import pillow as pillow_format

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

RGB = photo()
GREY, ALPHA = RGB[..., :1], np.linspace(0.4, 1, RGB[..., :1].size).reshape(*RGB.shape[:2], 1)
RGBA, GREYS = np.dstack([RGB, ALPHA]), np.dstack([GREY] * 3)
BYTES = whole(RGB, 8)
INKS = np.dstack([1 - RGB, 1 - ALPHA])


def read(data):
    return values_of(load_picture(io.BytesIO(data)))


def with_tag(data, tag, value):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        opened.pages[0].tags[tag].overwrite(value)
    return file.getvalue()


@pytest.mark.parametrize("kind", [8, 16, 32, "f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("photometric", "stored", "extra", "shown"),
    [
        ("minisblack", GREY, None, GREYS),
        ("miniswhite", 1 - GREY, None, GREYS),
        ("minisblack", np.dstack([GREY, ALPHA]), "unassalpha", np.dstack([GREYS, ALPHA])),
        ("rgb", RGB, None, RGB),
        ("rgb", RGBA, "unassalpha", RGBA),
        ("rgb", np.dstack([RGB * ALPHA, ALPHA]), "assocalpha", RGBA),
        ("rgb", RGBA, "unspecified", RGB),
        ("separated", INKS, None, RGB * ALPHA),
        ("separated", np.dstack([INKS, ALPHA]), "unassalpha", np.dstack([RGB * ALPHA, ALPHA])),
    ],
    ids=range(9),
)
def test_tiffs_of_every_model_and_number(kind, photometric, stored, extra, shown):
    samples = (whole(stored, kind) if isinstance(kind, int) else stored.astype(kind)).squeeze()
    data = tiff(samples, photometric=photometric, extrasamples=extra and [extra])
    assert levels_off(read(data), shown) < {8: 2.5, "f2": 0.2}.get(kind, 0.02)


@pytest.mark.parametrize("bits", [1, 2, 4, 10, 12, 14])
@pytest.mark.parametrize("negative", [False, True])
def test_tiffs_of_packed_bits(bits, negative):
    values = whole(GREY[..., 0], bits)
    rows = np.packbits((values[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(values), -1).astype(bool), axis=1)
    data = tiff(rows, photometric="miniswhite" if negative else "minisblack")
    data = with_tag(with_tag(data, "BitsPerSample", bits), "ImageWidth", values.shape[1])
    shown = np.dstack([values / (2**bits - 1)] * 3)
    assert levels_off(read(data), 1 - shown if negative else shown) < 0.01


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": name} for name in ("lzw", "zlib", "packbits", "zstd", "lzma")),
        {"compression": "lzw", "predictor": True},
        {"tile": (16, 16)},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"planarconfig": "separate"},
    ],
    ids=str,
)
def test_tiffs_of_every_layout(options):
    samples = whole(RGB, 16).transpose(2, 0, 1) if "planarconfig" in options else whole(RGB, 16)
    assert levels_off(read(tiff(samples, **options)), RGB) < 0.01


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group3"), ("1", "group4"), ("P", "tiff_lzw"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("CMYK", "jpeg")],
)
def test_faxes_palettes_and_jpeg_in_tiff(mode, compression):
    data = by_pillow(Image.fromarray(BYTES).convert(mode), "TIFF", compression=compression)
    assert levels_off(read(data), np.asarray(Image.open(io.BytesIO(data)).convert("RGB")) / 255) < 1.1


def test_a_scan_of_fax_pages_and_photos(tmp_path):
    images = [
        Image.fromarray(whole(photo(16 + n, seed=n), 8)).convert(mode) for n, mode in enumerate(["1", "RGB", "1", "1"])
    ]
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for image in images:
            image.save(file, "TIFF", compression="group4" if image.mode == "1" else "tiff_lzw")
            file.newFrame()
    for page, image in zip(load_pages(tmp_path / "a.tif"), images, strict=True):
        assert levels_off(values_of(page), np.asarray(image.convert("RGB")) / 255) < 0.01


@pytest.mark.parametrize("bits", [8, 16])
def test_lab_tiffs(bits):
    # sRGB's red, green, blue and middle grey under D50.
    lab = np.array([[[54.29, 80.81, 69.89], [87.82, -79.27, 80.99], [29.57, 68.30, -112.03], [53.59, 0, 0]]])
    signed = np.rint(lab[..., 1:] * 2 ** (bits - 8)).astype(f"i{bits // 8}").view(f"u{bits // 8}")
    data = with_tag(tiff(np.dstack([whole(lab[..., :1] / 100, bits), signed])), "PhotometricInterpretation", 8)
    shown = np.array([[[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.502] * 3]])
    # As light, since the curve magnifies the least error in a channel that should be 0.
    assert np.abs(read(data) ** 2.2 - shown**2.2).max() < 0.02


def test_signed_grey_has_its_zero_in_the_middle():
    data = tiff(np.array([[-32768, 0, 32767]], np.int16), photometric="minisblack")
    assert read(data)[0, :, 0] == pytest.approx([0, 0.5, 1], abs=1e-4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["tiff", "deep tiff", "jpeg in tiff", "deep png"])
def test_orientation_in_every_reader(kind, orientation):
    exif, tags = Image.Exif(), [(274, "H", 1, orientation, False)]
    exif[274] = orientation
    data = {
        "tiff": lambda: tiff(BYTES, extratags=tags),
        "deep tiff": lambda: tiff(whole(RGB, 16), extratags=tags),
        "jpeg in tiff": lambda: by_pillow(BYTES, "TIFF", compression="jpeg", quality=100, exif=exif),
        "deep png": lambda: png(whole(RGB, 16), after=png_chunk(b"eXIf", exif.tobytes()[6:])),
    }[kind]()
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(by_pillow(BYTES, "PNG", exif=exif))))
    assert levels_off(read(data), np.asarray(shown) / 255) < 3


def test_every_page_of_a_tiff_is_read_and_written_but_no_preview(tmp_path):
    pages = [BYTES, whole(photo(9, 7, seed=1), 16), whole(RGBA, 8)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as out:
        for number, page in enumerate(pages, 1):
            out.write(page, photometric="rgb", resolution=(100 * number, 100), metadata=None)
            out.write(page[::2, ::2], photometric="rgb", subfiletype=1, metadata=None)
    header = read_header(tmp_path / "a.tif")
    assert (header.pages, header.depth, header.has_alpha) == (3, 16, True)
    write_pages(tmp_path / "b.tif", load_pages(tmp_path / "a.tif"))
    with tifffile.TiffFile(tmp_path / "b.tif") as written:
        assert [page.resolution[0] for page in written.pages] == [100, 200, 300]
        assert all(np.array_equal(a.asarray(), b) for a, b in zip(written.pages, pages, strict=True))
    with pytest.raises(ArtFlowError, match="cannot hold several pages"):
        write_pages(tmp_path / "b.png", load_pages(tmp_path / "a.tif"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tif", "b.tif"]


@pytest.mark.parametrize("writer", ["tifffile", "libtiff"])
def test_a_tiff_that_was_cut_never_just_has_fewer_pages(writer):
    others = [Image.fromarray(BYTES)] * 2
    data = (
        tiff(BYTES, BYTES, BYTES)
        if writer == "tifffile"
        else by_pillow(BYTES, "TIFF", compression="tiff_lzw", save_all=True, append_images=others)
    )
    assert len(list(load_pages(io.BytesIO(data)))) == 3
    for length in range(8, len(data) - 200, 97):
        with pytest.raises(ArtFlowError):
            list(load_pages(io.BytesIO(data[:length])))


def test_a_failure_while_making_a_page_is_not_blamed_on_the_file(tmp_path):
    def pages():
        yield Picture(torch.zeros(1, 3, 4, 4))
        raise RuntimeError("out of memory")

    with pytest.raises(RuntimeError, match="out of memory"):
        write_pages(tmp_path / "a.tif", pages())
    assert not list(tmp_path.iterdir())


JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"progressive": True, "restart_marker_rows": 1}]


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_without_its_end_marker_is_whole(mode, options):
    for seed in range(4):
        data = by_pillow(Image.fromarray(whole(photo(seed=seed), 8)).convert(mode), "JPEG", **options)
        assert all(np.array_equal(read(data[:-missing]), read(data)) for missing in (1, 2))


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
def test_a_jpeg_cut_anywhere_is_refused(options):
    # Whole blocks, so that no bytes describe only what lies past the edge.
    data = by_pillow(whole(photo(32, 48), 8), "JPEG", quality=90, **options)
    for length in range(3, len(data) - 4):
        with pytest.raises(ArtFlowError, match="cannot be read as JPEG"):
            read(data[:length])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_exif_tags_of_any_type_do_no_harm(format):
    turned = np.rot90(read(by_pillow(BYTES, format)), -1)
    tags = (0x11A, 0x11B, 0x128, 0x13B, 0x8298, 0x8769, 0x8825, 0x9003)
    for tag, kind, value in ((t, k, v) for t in tags for k in range(1, 13) for v in (b"72\0\0", b"\x08\0\0\0")):
        exif = raw_exif((0x112, 3, 1, b"\x06\0\0\0"), (tag, kind, 1 + (kind in (1, 2, 7)), value))
        assert np.array_equal(read(by_pillow(BYTES, format, exif=exif)), turned), (tag, kind)


@pytest.mark.parametrize(("kind", "value"), [(1, b"\x06"), (2, b"6"), (4, b"\x06"), (11, struct.pack("<f", 6))])
def test_the_orientation_itself_may_have_any_type(kind, value):
    assert read(by_pillow(BYTES, "JPEG", exif=raw_exif((0x112, kind, 1, value)))).shape == (40, 24, 3)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\xff\xff\0\0", b"Exif\0\0II*\0\x08\0\0\0\x09"])
def test_broken_exif_is_passed_over(format, exif):
    assert read(by_pillow(BYTES, format, exif=exif, xmp=b"<x:xmp")).shape == RGB.shape


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize(
    ("kind", "head"), [(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0"), (b"zTXt", b"workflow\0\0"), (b"iCCP", b"p\0\0")]
)
def test_a_png_with_megabytes_of_compressed_text(kind, head, place, bits):
    chunk = png_chunk(kind, head + zlib.compress(b"x" * 3_000_000))
    assert levels_off(read(png(whole(RGB, bits), **{place: chunk})), RGB) < 0.51


def test_png_text_has_a_limit(monkeypatch):
    monkeypatch.setattr(pillow_format, "MAX_TEXT_BYTES", 1000)
    monkeypatch.setattr(pillow_format.PngImagePlugin, "MAX_TEXT_CHUNK", 1000)
    with pytest.raises(ArtFlowError, match="text is over the limit"):
        read(png(BYTES, png_chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2000)))))


@pytest.mark.parametrize("bits", [8, 16])
def test_a_png_with_spoilt_optional_chunks(bits):
    spoilt = png_chunk(b"tEXt", b"a\0b")[:-1] + b"?"
    picture = load_picture(io.BytesIO(png(whole(RGB, bits), spoilt + png_chunk(b"tEXt", b"Author\0Ann") + spoilt)))
    assert levels_off(values_of(picture), RGB) < 0.51
    assert picture.metadata.author == "Ann"


@pytest.mark.parametrize(
    ("stored", "shown"),
    [(GREY, GREYS), (np.dstack([GREY, ALPHA]), np.dstack([GREYS, ALPHA])), (RGB, RGB), (RGBA, RGBA)],
)
def test_deep_pngs_and_avifs(stored, shown):
    assert levels_off(read(png(whole(stored, 16).squeeze())), shown) < 0.01
    avif = imagecodecs.avif_encode(whole(shown, 12), bitspersample=12, speed=10)
    assert levels_off(read(avif), shown) < 0.2


def test_a_png_of_linear_light():
    gamma = png_chunk(b"gAMA", struct.pack(">I", 100_000))
    assert levels_off(read(png(whole(RGB, 16), gamma)), srgb_curve(RGB)) < 0.1
    assert levels_off(read(png(whole(RGB, 16), gamma + png_chunk(b"sRGB", b"\0"))), RGB) < 0.1


def test_a_deep_png_with_one_clear_colour():
    samples = whole(RGB, 16)
    alpha = read(png(samples, png_chunk(b"tRNS", samples[0, 0].astype(">u2").tobytes())))[..., 3]
    assert (alpha[0, 0], alpha.sum()) == (0, alpha.size - 1)


def numbered(format, values, primaries, transfer):
    """A 10- or 16-bit file whose colour space is given by number."""
    if format == "PNG":
        return png(whole(values, 16), png_chunk(b"cICP", bytes([primaries, transfer, 0, 1])))
    if format == "AVIF":
        return imagecodecs.avif_encode(whole(values, 10), bitspersample=10, primaries=primaries, transfer=transfer)
    heif = pytest.importorskip("pillow_heif").from_bytes("RGB;16", values.shape[1::-1], whole(values, 16).tobytes())
    file, colour = io.BytesIO(), {"color_primaries": primaries, "transfer_characteristics": transfer}
    heif.save(file, quality=-1, chroma=444, matrix_coefficients=0, full_range_flag=1, **colour)
    return file.getvalue()


@pytest.mark.parametrize("format", ["AVIF", "HEIC", "PNG"])
@pytest.mark.parametrize(("transfer", "paper"), [(PQ, 0.58), (HLG, 0.75)])
def test_hdr_stills_are_tone_mapped_as_video_is(format, transfer, paper):
    signal = 0.3 + photo(32, 32) / 3
    signal[:4] = paper
    found = read(numbered(format, signal, 9, transfer))
    as_video = tone_mapped(torch.from_numpy(signal).permute(2, 0, 1)[None], transfer)[0].permute(1, 2, 0).numpy()
    assert 255 * np.abs(found - as_video).mean() < 0.5
    # BT.2408's paper white is three quarters of full light after the roll-off.
    assert found[0, 0] == pytest.approx([0.75 ** (1 / 2.4)] * 3, abs=0.01)


@pytest.mark.parametrize("format", ["AVIF", "HEIC", "PNG"])
@pytest.mark.parametrize(("number", "space"), [(1, "srgb"), (9, "bt2020"), (12, "p3")])
def test_colour_spaces_given_by_number(format, number, space):
    light = np.full((32, 32, 3), (0.2, 0.4, 0.15))
    picture = load_picture(io.BytesIO(numbered(format, srgb_curve(light), number, 13)))
    assert levels_off(values_of(picture), srgb_curve(light_in_srgb(light, space))) < 1
    assert (picture.gamut is not None) == (space != "srgb")


def test_one_hdr_colour_looks_the_same_in_any_primaries():
    def pq(nits):
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375

    nits = np.array([[[80.0, 40, 10]]])
    for number, space in ((1, "srgb"), (9, "bt2020"), (12, "p3")):
        own = nits @ np.linalg.inv(light_in_srgb(np.eye(3), space))
        assert levels_off(read(numbered("PNG", pq(own), number, PQ)), (nits / 203) ** (1 / 2.4)) < 0.2


def test_an_avifs_file_is_an_avif(tmp_path):
    write_picture(tmp_path / "a.avifs", load_picture(io.BytesIO(png(whole(RGBA, 8)))))
    assert lossless_suffix(read_header(tmp_path / "a.avifs"), ".avifs") == ".avifs"
    assert levels_off(values_of(load_picture(tmp_path / "a.avifs"))[..., 3:], ALPHA) < 4


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.jpg", b"8BPS\0\1" + bytes(40), "PSD is not supported"),
        ("a.jpg", b"%PDF-1.7\n", "PDF is not supported"),
        ("a.png", b'<?xml version="1.0"?>\n<!-- drawn -->\n<svg xmlns="">', "SVG is not supported"),
        ("a.jpg", b"<!DOCTYPE html><html><svg >", "HTML is not supported"),
        ("a.jpg", b"\xff\x0a" + bytes(40), "JPEG XL is not supported"),
        ("a.jpg", b"\0\0\0\x0cJXL \r\n\x87\n", "JPEG XL is not supported"),
        (
            "a.jpg",
            by_pillow(BYTES, "JPEG").replace(b"\xc0\0\x11\x08", b"\xc1\0\x11\x0c"),
            "12-bit JPEG is not supported",
        ),
        ("a.jpg", by_pillow(BYTES, "JPEG2000"), "JPEG 2000 is not supported"),
        ("a.png", by_pillow(BYTES, "ICO"), "ICO is not supported"),
        ("a.png", by_pillow(BYTES, "PPM"), "Netpbm is not supported"),
        ("a.tga", by_pillow(BYTES, "TGA"), "TGA is not supported"),
        ("a.tif", b"II*\0\x10\0\0\0CR\2\0", "RAW is not supported"),
        ("a.jpg", b"\0\0\0\x18ftypcrx " + bytes(40), "RAW is not supported"),
        ("a.NEF", tiff(BYTES), "RAW is not supported"),
        ("a.tif", tiff(BYTES, extratags=[(50706, "B", 4, b"\1\4\0\0", False)]), "RAW is not supported"),
        ("a.tif", with_tag(tiff(BYTES), "Compression", 32909), "compressed by PIXARLOG is not supported"),
        ("a.tif", with_tag(tiff(BYTES), "PhotometricInterpretation", 32845), "LOGLUV is not supported"),
        ("a.tif", with_tag(tiff(BYTES), "ImageWidth", 70_000), "over the limit"),
        ("a.jpg", b"\0\0\0\x18ftypisom" + bytes(40), "is video or sound"),
        ("a.jpg", b"a shopping list", "not a picture"),
    ],
    ids=range(20),
)
def test_what_we_cannot_read_gets_its_true_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    for reader in (read_header, read_picture):
        with pytest.raises(ArtFlowError, match=f"{name}: .*{cause}"):
            reader(tmp_path / name)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".bmp", ".gif", ".dpx", ".exr"])
def test_damage_gives_a_picture_or_one_line(tmp_path, suffix):
    write_picture(tmp_path / f"a{suffix}", load_picture(io.BytesIO(tiff(whole(RGB, 16), resolution=(300, 300)))))
    data, chance, causes = (tmp_path / f"a{suffix}").read_bytes(), random.Random(0), []
    for _ in range(40):
        damaged = bytearray(data)
        damaged[chance.randrange(min(1000, len(data)))] ^= 1 << chance.randrange(3)
        try:
            assert read_picture(io.BytesIO(damaged)).dtype == torch.uint8
        except ArtFlowError as error:
            causes.append(str(error))
    assert all(cause.startswith("the file object: ") and "\n" not in cause for cause in causes)
    with pytest.raises(ArtFlowError):
        read(data[: len(data) * 3 // 4])


def test_file_objects_are_read_and_left_open(tmp_path):
    class Pipe:
        read = io.BytesIO(png(BYTES)).read

    (tmp_path / "a.png").write_bytes(png(BYTES))
    with (tmp_path / "a.png").open("rb") as file:
        assert read_picture(file).equal(read_picture(Pipe()))
        assert not file.closed
    with (tmp_path / "a.png").open() as text:
        for wrong in (text, png(BYTES), None, 3):
            with pytest.raises(ArtFlowError, match="a path or a file opened in binary mode"):
                read_picture(wrong)


def test_a_key_is_found_without_decoding(tmp_path):
    write_picture(tmp_path / "key.png", torch.zeros(1, 3, 4, 4), b"key")
    write_picture(tmp_path / "plain.png", torch.zeros(1, 3, 4, 4))
    assert [has_key(tmp_path / f"{name}.png") for name in ("key", "plain", "missing")] == [True, False, False]


def test_only_comfyuis_own_packages_are_needed_for_jpeg_and_png(tmp_path):
    (tmp_path / "a.png").write_bytes(png(whole(RGB, 16)))
    (tmp_path / "a.tif").write_bytes(tiff(BYTES))
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    script = f"""if True:
        import sys
        sys.modules.update(tifffile=None, imagecodecs=None, pillow_heif=None)
        sys.path.insert(0, {str(ROOT)!r})
        from artflow_nodes import ArtFlowError, Stylizer, load_picture, write_picture
        for name in ("b.png", "b.jpg"):
            write_picture(name, load_picture("a.png"))
            print(load_picture(name).depth)
        for name in ("a.tif", "a.heic"):
            try:
                load_picture(name)
            except ArtFlowError as error:
                print(error)
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "16",
        "8",
        "a.tif: this TIFF needs `pip install tifffile imagecodecs`",
        "a.heic: this HEIC needs `pip install pillow-heif`",
    ], done.stderr
