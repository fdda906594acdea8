"""Picture files, and the `stylize` command on one of them."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import torch
from media import ROOT, as_bytes, difference, scene
from PIL import Image, ImageCms, ImageOps

from artflow_nodes import ArtFlowError, Stylizer, load_pfn, read_picture, write_picture
from artflow_nodes.pictures import read_mask, to_image


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_and_location_dropped(artflow, style_path, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x112], exif[0x8825] = orientation, {1: "N", 2: (51.0, 30.0, 0.0)}
    to_image(scene()).save(tmp_path / "a.JPG", exif=exif, quality=95)
    artflow("stylize", tmp_path / "a.JPG", style_path, "--strength", 0)
    result, shown = Image.open(tmp_path / "a_style.JPG"), ImageOps.exif_transpose(Image.open(tmp_path / "a.JPG"))
    assert np.abs(np.asarray(result, float) - np.asarray(shown)).mean() < 2
    assert not result.getexif()


@pytest.mark.parametrize(
    ("mode", "name"), [("CMYK", "JPEG"), ("L", "PNG"), ("P", "PNG"), ("1", "TIFF"), ("RGB", "AVIF"), ("RGB", "WEBP")]
)
def test_modes_and_formats_go_by_content(tmp_path, mode, name):
    image = to_image(scene()).convert(mode)
    image.save(tmp_path / "a.jpg", name)
    expected = torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1)[None]
    assert difference(read_picture(tmp_path / "a.jpg"), expected) < 4


def test_heic(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(to_image(scene())).save(tmp_path / "a.heic", quality=95)
    assert difference(read_picture(tmp_path / "a.heic"), scene()) < 4


def test_sixteen_bit_grey_is_scaled(tmp_path):
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").unique().tolist() == [100]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_profile_is_applied(tmp_path, mode):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    image = Image.new("RGBA", (4, 4), (204, 51, 0, 128)).convert(mode.replace("P", "RGB")).convert(mode)
    image.save(tmp_path / "a.png", icc_profile=swapped)
    assert read_picture(tmp_path / "a.png")[0, :, 0, 0].tolist() == pytest.approx(
        [0, 51, 204, 128][: max(3, len(mode))], abs=2
    )
    image.save(tmp_path / "broken.png", icc_profile=b"junk")
    assert read_picture(tmp_path / "broken.png")[0, 0, 0, 0] == 204


def test_transparency_is_kept_or_the_output_refused(artflow, style_path, tmp_path):
    image = to_image(scene()).quantize(8)
    image.save(tmp_path / "a.png", transparency=bytes([0, 128]))
    artflow("stylize", tmp_path / "a.png", style_path)
    assert read_picture(tmp_path / "a_style.png")[:, 3].unique().tolist() == [0, 128, 255]
    artflow("stylize", tmp_path / "a.png", style_path, "-o", tmp_path / "a.jpg", fails="transparency")


def test_a_mask_is_its_brightness_or_its_cut_out(tmp_path):
    shape = as_bytes(scene()[:, :1] > 0.5)
    grey = shape.expand(-1, 3, -1, -1)
    for index, pixels in enumerate([grey, *(torch.cat([x, shape], 1) for x in (grey * 0, grey, as_bytes(scene())))]):
        write_picture(tmp_path / f"{index}.png", pixels)
        assert torch.equal(read_mask(tmp_path / f"{index}.png"), shape)


def test_the_command_gives_what_the_library_does(artflow, style_path, tmp_path):
    picture, mask, other = as_bytes(scene(33, 47)), as_bytes(scene(9, 9, seed=2)), as_bytes(scene(seed=3))
    for name, pixels in (("a", picture), ("mask", mask), ("other", other)):
        write_picture(tmp_path / f"{name}.png", pixels)
    artflow("style", tmp_path / "other.png", "-o", tmp_path / "other.artstyle")
    styles = [style_path, tmp_path / "other.artstyle"]
    options = ["--weights", "3,1", "--method", "adain", "--strength", 0.8, "--stroke", 1.5, "--keep-colour"]
    artflow("stylize", tmp_path / "a.png", *styles, *options, "--mask", tmp_path / "mask.png")
    stylizer = Stylizer(
        load_pfn("atelier"), [style_path, other], "adain", 0.8, weights=[3, 1], stroke=1.5, keep_colour=True
    )
    assert torch.equal(read_picture(tmp_path / "a_style.png"), stylizer(picture, read_mask(tmp_path / "mask.png")))


def test_latent_edits_from_the_command(artflow, style_path, tmp_path):
    for name, pixels in (("a", scene() / 2), ("b", scene(seed=1) / 2), ("light/1", scene() / 2 + 0.3)):
        write_picture(tmp_path / f"{name}.png", pixels)
    edits = [
        "--blend",
        tmp_path / "b.png",
        "--blend-amount",
        1,
        "--toward",
        tmp_path / "light",
        "--away",
        tmp_path / "a.png",
    ]
    artflow("stylize", tmp_path / "a.png", style_path, "--strength", 0, *edits)
    assert difference(read_picture(tmp_path / "a_style.png"), scene(seed=1) / 2 + 0.3) < 12


def png_claiming(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(b"0" * 99))


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "PostScript is not supported"),
        (png_claiming(64, 64), "cannot be read"),
        (png_claiming(20_000, 20_000), "over the limit"),
        (png_claiming(60_000, 60_000), "over the limit"),
        (png_claiming(70_000, 1), "over the limit"),
    ],
    ids=range(6),
)
def test_bad_files_are_named_and_leave_nothing(artflow, style_path, tmp_path, data, cause):
    (tmp_path / "bad.png").write_bytes(data)
    assert "bad.png" in artflow("stylize", tmp_path / "bad.png", style_path, fails=cause)
    assert "bad.png" in artflow("stylize", style_path, tmp_path / "bad.png", "-o", tmp_path / "b.png", fails=cause)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.png"]


def test_a_200_megapixel_header_passes_the_limit(tmp_path):
    (tmp_path / "a.png").write_bytes(png_claiming(16_320, 12_240))
    with pytest.raises(ArtFlowError, match=r"truncated|decod|unrecognized"):
        read_picture(tmp_path / "a.png")


def test_nothing_is_overwritten_unasked_and_an_input_never(artflow, style_path, tmp_path):
    source, output = tmp_path / "a.png", tmp_path / "b.png"
    write_picture(source, scene())
    output.write_text("mine")
    artflow("stylize", source, style_path, "-o", output, fails="--overwrite")
    assert output.read_text() == "mine"
    artflow("stylize", source, style_path, "-o", output, "--overwrite")
    assert read_picture(output).shape == scene().shape
    (tmp_path / "link.png").symlink_to(source)
    for protected in (source, style_path, tmp_path / "link.png"):
        artflow("stylize", source, style_path, "-o", protected, "--overwrite", fails="is an input")


def test_an_interrupt_while_writing_leaves_nothing(artflow, style_path, tmp_path, monkeypatch):
    def interrupted(_, path, *__, **___):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(Image.Image, "save", interrupted)
    artflow("stylize", style_path, style_path, "-o", tmp_path / "a.png", fails="interrupted")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", [["artflow_nodes", "stylize"], ["artflow_nodes", "train"], ["video.stylize"]])
def test_help_imports_no_torch(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", *command, "--help"], cwd=ROOT, capture_output=True, text=True
    )
    assert "--overwrite" in done.stdout
    assert " torch" not in done.stderr
