"""What the shipped models `atelier` and `studio` were trained for: clear skies, and 8-bit couplings."""

import os
import subprocess
import sys

import pytest
import torch
from media import PAINTING, PHOTO, ROOT

from artflow_nodes import Stylizer, load_pfn, read_picture
from artflow_nodes.engine.hardware import has_onednn
from artflow_nodes.pictures import to_bytes, to_float
from artflow_nodes.training import losses
from artflow_nodes.training.evaluation import psnr


@pytest.mark.parametrize("model", ["atelier", "studio"])
def test_skies_are_far_clearer_than_fasts(model):
    photo = to_float(read_picture(ROOT / "examples/photo_rocket.jpg"))[..., :384, 128:512]
    ours, fast = (Stylizer(load_pfn(name, "cpu"), PAINTING, "wct")(photo) for name in (model, "fast"))
    assert losses.calm(ours, photo) < 0.4 * losses.calm(fast, photo)
    assert losses.grid(ours, photo, 4) < 0.6 * losses.grid(fast, photo, 4)


@pytest.mark.skipif(not has_onednn(), reason="int8 needs an x86 CPU")
@pytest.mark.parametrize("model", ["atelier", "studio"])
def test_int8_is_close_repeats_and_leaves_round_trips_exact(model):
    photo, painting = read_picture(PHOTO)[..., :256, 100:420], read_picture(PAINTING)[..., :256, :256]
    pfn = load_pfn(model, "cpu")
    quick, full = (Stylizer(each, painting, "wct") for each in (pfn, load_pfn(model, "cpu", "fp32")))
    assert pfn.engine.steps[0].coupling.input_type == torch.uint8
    assert 40 < psnr(quick(photo), full(photo)) < 60
    assert torch.equal(quick(photo), quick(photo))
    assert torch.equal(to_bytes(pfn.reverse(pfn.project(photo))), photo)


@pytest.mark.skipif(not has_onednn(), reason="int8 needs an x86 CPU")
def test_int8_does_not_overflow_on_a_cpu_without_vnni():
    """The largest sums that there can be. oneDNN reads the limit once, so this needs a process of its own."""
    script = """
import torch
from artflow_nodes.engine.quantised import Int8Convolution
from artflow_nodes.flow.int8 import HIDDEN
total = Int8Convolution(torch.ones(4, 64, 3, 3), torch.zeros(4), HIDDEN, None)(torch.full((1, 64, 5, 5), 255).byte())
assert torch.allclose(total, torch.tensor(64 * 9 * HIDDEN.bounds[1])), total
"""
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
