"""Register the two photos of a stereo pair, by gradient descent on a field of displacements.

The descent goes from coarse to fine. Its steps are smoothed, which keeps the field regular. The
pair comes with a measured disparity, which is used only to judge the result.

Usage: python examples/registration.py
"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import fastconv

OUTPUT = Path("output/registration.png")
SHRINKS = (32, 16, 8, 4, 2)
STEPS = 60  # at each size
RATE = 1.2  # the longest step, in pixels
SMOOTHING = 2.0  # pixels
SOFTNESS = 4.0  # grey levels: a smaller difference counts by its square
WARP = {"units": "flow", "padding_mode": "border", "channels_last": True}


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    options = {"mode": "bilinear", "antialias": True, "channels_last": True}
    return fastconv.interpolate(image, size, dtype=np.float32, **options)


def rescaled(flow: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The same displacements, in the pixels of another size."""
    return resized(flow, size) * np.float32(np.divide(size, flow.shape[:2])[::-1])


def smoothed(field: np.ndarray, sigma: float) -> np.ndarray:
    return fastconv.gaussian_blur2d(field, sigma, channels_last=True)


def descend(moving: np.ndarray, fixed: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Lower a soft absolute difference between the warped image and the fixed one."""
    losses = []
    for step in range(STEPS):
        difference = fastconv.grid_sample(moving, flow, **WARP) - fixed
        distance = np.sqrt(difference**2 + SOFTNESS**2)
        losses.append(distance.mean() - SOFTNESS)
        gradient = fastconv.grad.grid_sample(
            difference / distance, moving, flow, wrt="grid", **WARP
        )
        # Dividing by the gradient's local size lets faint regions move as fast as sharp ones.
        size = np.sqrt(smoothed((gradient**2).sum(-1, keepdims=True), SMOOTHING)) + 1
        flow -= RATE * (1 - step / STEPS) * smoothed(gradient, SMOOTHING) / size
        flow = smoothed(flow, 0.5)
    height, width = fixed.shape[:2]
    print(f"{width:4} x {height:3}: loss", " -> ".join(f"{x:5.2f}" for x in losses[:: STEPS // 4]))
    return flow


def overlay(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One image in magenta and one in green, so that what lines up is grey."""
    return np.stack([first[..., 1], second[..., 1], first[..., 1]], axis=-1)


def main() -> None:
    left, right, disparity = data.stereo_motorcycle()
    height, width = disparity.shape

    flow = np.zeros((1, 1, 2), np.float32)
    for shrink in SHRINKS:
        size = height // shrink, width // shrink
        flow = descend(resized(right, size), resized(left, size), rescaled(flow, size))
    flow = rescaled(flow, (height, width))
    warped = fastconv.grid_sample(right, flow, **WARP)

    known = np.isfinite(disparity)
    before, after = (np.median(np.abs(disparity + x)[known]) for x in (0, flow[..., 0]))
    print(f"The median error of the displacement falls from {before:.1f} to {after:.1f} pixels.")
    assert after < 2

    depth = np.uint8(np.clip(-flow[..., :1] * 255 / disparity[known].max(), 0, 255)).repeat(3, -1)
    OUTPUT.parent.mkdir(exist_ok=True)
    Image.fromarray(np.hstack([overlay(left, right), overlay(left, warped), depth])).save(OUTPUT)
    print(f"Wrote the pair before and after, and the displacement, to {OUTPUT}.")


if __name__ == "__main__":
    main()
