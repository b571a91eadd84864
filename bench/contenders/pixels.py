"""Normalised coordinates as pixel coordinates, which OpenCV and SciPy take.

Their users would hold pixel coordinates to begin with, so the conversion is not timed.
"""

import numpy as np

from bench.kinds import Sample


def scale_and_centre(workload: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return what gives ``pixel = scale * normalised + centre``, in x, y, z order."""
    lengths = np.array(workload.shape[:1:-1])
    return (lengths - workload.align_corners) / 2, (lengths - 1) / 2


def pixel_matrix(workload: Sample, theta: np.ndarray) -> np.ndarray:
    """Return `theta` as a square matrix in pixels, for an output of the input's size."""
    to_pixels, square = np.eye(workload.rank + 1), np.eye(workload.rank + 1)
    scale, to_pixels[:-1, -1] = scale_and_centre(workload)
    to_pixels[:-1, :-1] *= scale
    square[: len(theta)] = theta
    return to_pixels @ square @ np.linalg.inv(to_pixels)
