"""Draw pooling.png: where the windows of a signal lie, under each padding and ceil rule.

Usage: python docs/figures/pooling.py
"""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

import fastconv

SIGNAL = np.float32([3, 1, 4, 1, 5, 9, 2])
COLOURS = {"data": "#8ecae6", "padding": "#ffd166", "overhang": "#f4a6a6"}
# Each call's options, and the padding that they put before and after the data.
CASES = [
    ({"kernel_size": 3}, (0, 0)),
    ({"kernel_size": 3, "stride": 2, "padding": 1}, (1, 1)),
    ({"kernel_size": 4, "stride": 2, "padding": "same"}, (1, 2)),
    ({"kernel_size": 2, "stride": 1, "dilation": 3}, (0, 0)),
    ({"kernel_size": 3, "ceil_mode": True}, (0, 0)),
    ({"kernel_size": 4, "stride": 3, "padding": 1, "ceil_mode": True}, (1, 1)),
    ({"kernel_size": 3, "stride": 4, "padding": 1, "ceil_mode": True}, (1, 1)),
    ({"kernel_size": 3, "stride": 4, "padding": 1, "ceil_mode": "full"}, (1, 1)),
]
MAX_COLUMN, MEAN_COLUMN = 11, 12.6


def draw_cell(panel: Axes, place: int, row: float, end: int) -> None:
    """Draw one position of the signal, which has `end` cells of padding after it."""
    kind = "data" if 0 <= place < len(SIGNAL) else "padding"
    kind = "overhang" if place >= len(SIGNAL) + end else kind
    panel.add_patch(Rectangle((place - 0.5, row - 0.4), 1, 0.8, fc=COLOURS[kind], ec="white"))
    if kind == "data":
        panel.text(place, row, f"{SIGNAL[place]:g}", ha="center", va="center_baseline")


def draw_case(panel: Axes, options: dict[str, Any], begin: int, end: int) -> None:
    kernel, dilation = options["kernel_size"], options.get("dilation", 1)
    for place in range(-begin, len(SIGNAL) + end):
        draw_cell(panel, place, -1.3, end)
    panel.plot((-1.5, 13.2), (-0.65, -0.65), color="grey", linewidth=0.6)
    for column, name, pool in (
        (MAX_COLUMN, "max", fastconv.max_pool1d),
        (MEAN_COLUMN, "mean", fastconv.avg_pool1d),
    ):
        results = pool(SIGNAL, **options)
        panel.text(column, -1.3, name, ha="center", va="center_baseline", color="dimgrey")
        for row, result in enumerate(results):
            panel.text(column, row, f"{result:.3g}", ha="center", va="center_baseline")
    for row in range(len(results)):
        for tap in range(kernel):
            draw_cell(panel, row * options.get("stride", kernel) - begin + tap * dilation, row, end)
    title = ", ".join(f"{name}={value!r}" for name, value in options.items()).replace("'", '"')
    panel.set_title(title, loc="left", family="monospace", size=9)
    panel.set(xlim=(-1.6, 13.3), ylim=(3.6, -1.8))
    panel.axis("off")


def main() -> None:
    figure, panels = plt.subplots(4, 2, figsize=(10, 6.8), layout="constrained")
    for panel, (options, pads) in zip(panels.T.flat, CASES):
        draw_case(panel, options, *pads)
    keys = [Patch(color=colour, label=kind) for kind, colour in COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
