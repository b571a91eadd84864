"""Draw sampling.png: a small image sampled beyond its edges, in each alignment and padding mode.

Usage: python docs/figures/sampling.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle

import fastconv

PADDINGS = ("zeros", "border", "reflection", "circular")
SIDE = 4  # of the image, in pixels
REACH = 2.5  # each panel shows the coordinates from -REACH to REACH


def main() -> None:
    image = plt.get_cmap("viridis")(np.linspace(0.1, 1, SIDE * SIDE).reshape(SIDE, SIDE))[..., :3]
    figure, rows = plt.subplots(2, 4, figsize=(10, 5.4), sharex=True, sharey=True, layout="tight")
    for row, align_corners in zip(rows, (False, True)):
        centres = fastconv.affine_grid(np.eye(2, 3), (SIDE, SIDE), align_corners)
        row[0].set_ylabel(f"align_corners={align_corners}", family="monospace")
        for panel, padding in zip(row, PADDINGS):
            view = fastconv.affine_sample(
                image,
                REACH * np.eye(2, 3),
                (300, 300),
                mode="nearest",
                padding_mode=padding,
                align_corners=align_corners,
                channels_last=True,
            )
            panel.imshow(view, extent=(-REACH, REACH, REACH, -REACH))
            panel.add_patch(Rectangle((-1, -1), 2, 2, fill=False, color="red", linewidth=1.5))
            panel.scatter(*centres.T, s=14, c="white", edgecolors="black", linewidths=0.5, zorder=3)
            panel.set(xticks=(-1, 0, 1), yticks=(-1, 0, 1))
    for panel, padding in zip(rows[0], PADDINGS):
        panel.set_title(f'"{padding}"', family="monospace")
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)


if __name__ == "__main__":
    main()
