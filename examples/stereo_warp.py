"""Rebuild the left view of a stereo pair from the right view and the disparity.

The photo stays uint8 and (H, W, 3), and the disparity keeps the infinities that mark its holes.

Usage: python examples/stereo_warp.py
"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import fastconv

OUTPUT = Path("output/stereo_warp.png")


def main() -> None:
    left, right, disparity = data.stereo_motorcycle()

    # What the left view shows at column x, the right view shows at x - disparity.
    flow = np.stack([-disparity, np.zeros_like(disparity)], axis=-1)
    warped = fastconv.grid_sample(right, flow, units="flow", fill=(255, 0, 255), channels_last=True)

    width = disparity.shape[1]
    source = np.arange(width) - disparity
    seen = (source >= 0) & (source <= width - 1)
    before, after = (np.abs(view[seen].astype(int) - left[seen]).mean() for view in (right, warped))
    holes = np.isinf(disparity).sum()
    print(f"The disparity has {holes:,} holes, which come out magenta.")
    print(f"The mean difference from the left view falls from {before:.1f} to {after:.2f}.")
    assert (holes, round(before, 1), round(after, 2)) == (27_226, 39.5, 7.67)

    OUTPUT.parent.mkdir(exist_ok=True)
    Image.fromarray(np.hstack([right, warped, left])).save(OUTPUT)
    print(f"Wrote the right, warped and left views to {OUTPUT}.")


if __name__ == "__main__":
    main()
