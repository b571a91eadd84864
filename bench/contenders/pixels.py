"""Normalised coordinates as pixel coordinates, which OpenCV and SciPy take.

Their users would hold pixel coordinates to begin with, so the conversion is not timed.
"""

import numpy as np

from bench.kinds import Sample


def scale_and_centre(workload: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return what gives ``pixel = scale * normalised + centre``, in x, y, z order."""
    lengths = np.array(workload.shape[:1:-1])
    return (lengths - workload.align_corners) / 2, (lengths - 1) / 2


def pixel_matrix(workload: Sample, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear part and the offset of `theta`, for an output of the input's size."""
    scale, centre = scale_and_centre(workload)
    linear = scale[:, None] * theta[:, :-1] / scale
    return linear, scale * theta[:, -1] + centre - linear @ centre
