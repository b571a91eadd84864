"""Sampling, on a grid or by a matrix."""

import math
from typing import Any

import numpy as np

from bench.kinds.base import TOLERANCES, Arrays, Shape, Spatial, float32_slip, random_array

ANGLE = 0.3
FLOW = 0.04


class Sample(Spatial):
    """Sampling at `size` points, placed by a `warp`: "rotate", "flow" or "random"."""

    op = "grid_sample"
    ROWS = slice(None, None, 7)

    def __init__(self, name: str, shape: Shape, size: Shape, warp: str, **options: Any) -> None:
        super().__init__(name, self.op, shape, **options)
        self.size, self.warp = size, warp
        self.mode = options.get("mode", "bilinear")
        self.padding_mode = options.get("padding_mode", "zeros")
        self.align_corners = options.get("align_corners", False)
        self.part += (slice(None), self.ROWS)

    def theta(self) -> np.ndarray:
        """Return the rotation, from output to input in normalised coordinates."""
        theta = np.eye(self.rank, self.rank + 1)
        theta[:2, :2] = [[math.cos(ANGLE), -math.sin(ANGLE)], [math.sin(ANGLE), math.cos(ANGLE)]]
        return np.tile(theta, (self.shape[0], 1, 1)).astype(np.float32)

    def centres(self) -> list[np.ndarray]:
        return [(2 * np.arange(n) + 1 - n) / (n - self.align_corners) for n in self.size]

    def grid(self, dtype: type) -> np.ndarray:
        grid = np.empty((self.shape[0], *self.size, self.rank), dtype)
        if self.warp == "random":
            return random_array(grid.shape, grid.dtype, seed=1)
        xyz = np.meshgrid(*self.centres(), indexing="ij", sparse=True)[::-1]
        for axis, row in enumerate(self.theta()[0]):
            if self.warp == "rotate":
                grid[..., axis] = sum(factor * position for factor, position in zip(row, xyz))
            else:
                sway = np.sin(5 * xyz[axis - 1]) * np.cos(3 * xyz[axis])
                grid[..., axis] = xyz[axis] + FLOW * sway
        return grid

    def inputs(self) -> Arrays:
        return self.image(), self.grid(np.float32)

    def exact_grid(self) -> np.ndarray:
        return self.grid(np.float32)

    def expected(self, reference: Any) -> Arrays:
        batch = self.part[0]
        x = self.channels_first(self.image())[batch].astype(np.float64)
        grid = self.exact_grid()[batch, self.ROWS].astype(np.float64)
        result = reference.grid_sample(x, grid, **self.options)
        if self.dtype.kind in "iu":
            result = result.clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return (result,)

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        error = np.abs(got.astype(np.float64) - expected)
        if self.mode == "nearest":
            # A float32 coordinate may fall on the other side of a near tie.
            return bool(np.mean(error != 0) < 1e-3)
        # Peers hold pixel coordinates in float32, so their error grows with the image.
        slip = float32_slip(self.shape[2:]) * (self.dtype != np.float64)
        allowed = (TOLERANCES.get(self.dtype.name, 0) + slip) * np.abs(expected).max()
        return bool((error <= allowed + 0.5 * (self.dtype.kind in "iu")).all())


class Affine(Sample):
    """A rotation given as a matrix instead of a grid."""

    op = "affine_sample"

    def __init__(self, name: str, shape: Shape, **options: Any) -> None:
        super().__init__(name, shape, shape[2:], "rotate", **options)

    def inputs(self) -> Arrays:
        return self.image(), self.theta()

    def exact_grid(self) -> np.ndarray:
        return self.grid(np.float64)


class Homography(Affine):
    """The rotation, seen in perspective."""

    peers = ("opencv",)
    TILT = (0.15, -0.1, 1)

    def inputs(self) -> Arrays:
        last_row = np.tile(np.float32(self.TILT), (self.shape[0], 1, 1))
        return self.image(), np.concatenate([self.theta(), last_row], axis=1)

    def exact_grid(self) -> np.ndarray:
        y, x = np.meshgrid(*self.centres(), indexing="ij", sparse=True)
        along_x, along_y, constant = np.float32(self.TILT).tolist()
        return self.grid(np.float64) / (along_x * x + along_y * y + constant)[..., None]
