"""Draws the README's chart from results/speed.json."""

import json

from matplotlib.figure import Figure

from .common import RESULTS, ROOT

_BARS = {
    "microast": ("MicroAST", "#b0b0b0"),
    "fast, every pixel": ("ArtFlow, every pixel", "#7fa6d9"),
    "fast": ("ArtFlow, default stroke", "#1f4e96"),
}


def main() -> None:
    times = json.loads((RESULTS / "speed.json").read_text())["library"]
    figure = Figure((9, 2.2), layout="constrained")
    for axes, (size, row) in zip(figure.subplots(1, len(times), sharey=True), times.items(), strict=True):
        labels, colours = zip(*_BARS.values(), strict=True)
        axes.bar_label(axes.barh(labels, [row[name] for name in _BARS], color=colours), fmt="%.0f", padding=3)
        axes.set(title=size, xticks=[], xlim=(0, 1.35 * row["microast"]), ylim=(2.6, -0.6))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Milliseconds a picture (shorter is faster; each size has its own scale)", size=10)
    figure.savefig(ROOT / "docs/images/speed.png", dpi=110)


if __name__ == "__main__":
    main()
