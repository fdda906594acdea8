"""The wheel, and the files that users keep."""

import subprocess
import sys
import zipfile

import pytest
from media import PAINTING, ROOT, difference, panning, read_clip, write_clip

from artflow_nodes import Stylizer, load_pfn, read_picture, restore

RELEASED = ROOT / "tests" / "released"


def test_a_wheel_runs_away_from_the_checkout(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    zipfile.ZipFile(next(builder.build(directory=str(tmp_path)))).extractall(tmp_path / "site")
    write_clip(tmp_path / "a.mp4", panning(2))
    script = (
        "import sys; sys.path.insert(0, 'site'); from artflow_nodes import __main__, disk;"
        "assert 'site' in disk.WEIGHTS.parts; sys.exit(__main__.main())"
    )
    subprocess.run(
        [sys.executable, "-I", "-c", script, "stylize", "a.mp4", PAINTING, "-o", "b.mp4"], cwd=tmp_path, check=True
    )
    assert len(read_clip(tmp_path / "b.mp4")[0]) == 2


def test_files_of_version_1_still_mean_the_same():
    pfn, original = (
        load_pfn(RELEASED / "model_v1.safetensors", precision="fp32"),
        read_picture(RELEASED / "original.png"),
    )
    styled = Stylizer(pfn, RELEASED / "style_v1.artstyle")(original)
    assert difference(styled, read_picture(RELEASED / "restorable_v1.png")) < 0.1
    assert (restore(RELEASED / "restorable_v1.png", pfn).int() - original).abs().max() <= 5


@pytest.mark.parametrize(
    ("name", "identity"),
    [
        ("fast", "c7039b8923cb"),
        ("rich", "5befae267de0"),
        ("studio", "e45ebfc3ca8c"),
        ("plain", "fc38a4e37edb"),
        ("atelier", "8ca0afb518bb"),
    ],
)
def test_shipped_models_never_change(name, identity):
    """Style files and restore keys name them. A better model gets a new name."""
    assert load_pfn(name).identity.startswith(identity)
