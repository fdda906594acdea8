"""The examples in docstrings run. pytest's own collection would import the pack as ComfyUI does, under another name."""

import doctest
from importlib import import_module

import pytest
import torch
from media import ROOT

WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in ("artflow_nodes", "video")
    for path in sorted((ROOT / package).rglob("*.py"))
    if ">>>" in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, monkeypatch):
    monkeypatch.chdir(ROOT)
    torch.manual_seed(0)
    results = doctest.testmod(import_module(module))
    assert results.attempted
    assert not results.failed
