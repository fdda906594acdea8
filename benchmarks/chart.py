"""Draws the README's chart from results/speed.json."""

import json

from matplotlib.figure import Figure

from .common import RESULTS, ROOT

_BARS = {
    "microast": ("MicroAST, as released", "#d0d0d0"),
    "microast, tuned": ("MicroAST, tuned as we are", "#909090"),
    "wct, every pixel": ("ArtFlow WCT, every pixel", "#7fa6d9"),
    "brush": ("ArtFlow brush (default)", "#1f4e96"),
}


def main() -> None:
    times = json.loads((RESULTS / "speed.json").read_text())["library"]
    figure = Figure((11, 2.4), layout="constrained")
    for axes, (size, row) in zip(figure.subplots(1, len(times), sharey=True), times.items(), strict=True):
        labels, colours = zip(*_BARS.values(), strict=True)
        axes.bar_label(axes.barh(labels, [row[name][0] for name in _BARS], color=colours), fmt="%.0f", padding=3)
        axes.set(title=size, xticks=[], xlim=(0, 1.35 * max(row[name][0] for name in _BARS)), ylim=(3.6, -0.6))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Milliseconds a picture (shorter is faster; each size has its own scale)", size=10)
    figure.savefig(ROOT / "docs/images/speed.png", dpi=110)


if __name__ == "__main__":
    main()
