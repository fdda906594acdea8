"""The manual says what the code does."""

import re

import pytest
from media import ROOT

from artflow_nodes.controls import CONTROLS, METHODS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "weights" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def row_of(control):
    values = "" if control.low is None else f"{'0, or ' * control.or_zero}{control.low:g} to {control.high:g}"
    default = "" if control.default is None else "off" if control.default is False else f"{control.default:g}"
    return f"| `{control.name}` | {values} | {default} | {'Clips only. ' * control.clips_only}{control.help} |"


def test_the_tables_of_controls_and_methods_are_the_codes():
    page = (ROOT / "docs" / "controls.md").read_text("utf-8")
    assert "\n".join(map(row_of, CONTROLS.values())) in page
    for name, listing in METHODS.items():
        assert f"| `{name}` | {listing.summary} |" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], file


@pytest.mark.parametrize("name", ["jobs", "library", "tutorial"])
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{name}.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("".join(blocks), {})
