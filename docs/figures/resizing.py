"""Draw resizing.png: fine rings, shrunk without and with antialiasing.

Usage: python docs/figures/resizing.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import fastconv

SIDE, SHRUNK = 800, 160
OPTIONS = [{"mode": "nearest"}, {"mode": "bicubic"}, {"mode": "bicubic", "antialias": True}]


def zone_plate() -> np.ndarray:
    """Return rings that narrow outwards, to four pixels a period at the middle of each edge."""
    y, x = np.ogrid[:SIDE, :SIDE]
    squares = (x - SIDE / 2) ** 2 + (y - SIDE / 2) ** 2
    return np.rint(127.5 + 127.5 * np.cos(np.pi * squares / (2 * SIDE))).astype(np.uint8)


def main() -> None:
    rings = zone_plate()
    views = {"the source's top left corner": rings[:SHRUNK, :SHRUNK]}
    for options in OPTIONS:
        title = ", ".join(f"{name}={value!r}" for name, value in options.items())
        views[title.replace("'", '"')] = fastconv.interpolate(rings, (SHRUNK, SHRUNK), **options)
    figure, panels = plt.subplots(1, len(views), figsize=(11, 3), layout="tight")
    for panel, (title, view) in zip(panels, views.items()):
        panel.imshow(view, cmap="gray", vmin=0, vmax=255, interpolation="lanczos")
        panel.set_title(title, family="monospace", fontsize=9)
        panel.set_axis_off()
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=80)


if __name__ == "__main__":
    main()
