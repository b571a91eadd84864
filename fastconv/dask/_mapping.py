"""Where the output cells of an affine map or a homography lie in the image."""

from typing import Any, NamedTuple

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.dask._graph import Sizes

_ROUNDING = 1e-9  # generous, since it only widens a box


class Mapping(NamedTuple):
    """A map from output cells to pixels. Its vectors are in ``(x, y[, z])`` order.

    A matrix shifted to each chunk would round differently from the in-memory warp, and so tip
    ties and whole pixels the other way. These positions are summed in the kernel's own order.
    """

    theta: Array
    scale: Array
    centre: Array
    output_scale: Array
    output_centre: Array

    @classmethod
    def of(cls, theta: Array, lengths: Sizes, size: Sizes, options: dict[str, Any]) -> "Mapping":
        source, target = np.array(lengths[::-1], float), np.array(size[::-1], float)
        theta = _normalised(theta) if theta.shape[1] > len(size) else theta
        if options["units"] == "pixels":
            return cls(theta, *[np.ones_like(source), np.zeros_like(source)] * 2)
        aligned = options["align_corners"]
        output_scale = np.maximum(target - aligned, 1) / 2
        return cls(theta, (source - aligned) / 2, (source - 1) / 2, output_scale, (target - 1) / 2)

    @property
    def is_homography(self) -> bool:
        return bool(self.theta.shape[1] > len(self.scale))

    @np.errstate(all="ignore")
    def positions(self, outputs: list[Any]) -> Array:
        """Return the grid for these cells of each output axis, given in the array's order."""
        grid = np.empty((len(self.theta), *map(len, outputs), len(outputs)))
        divisor = self._row(-1, outputs, 1, 0) if self.is_homography else None
        for axis, (scale, centre) in enumerate(zip(self.scale, self.centre)):
            if divisor is None:
                self._row(axis, outputs, scale, centre, out=grid[..., axis])
            else:
                grid[..., axis] = self._row(axis, outputs, scale, 0) / divisor + centre
        return grid

    def _row(
        self, row: int, outputs: list[Any], scale: float, centre: float, out: Any = None
    ) -> Any:
        """Apply one row of each matrix."""
        *factors, offset = np.expand_dims(self.theta[:, row].T, tuple(range(2, 2 + len(outputs))))
        axes = zip(factors, np.ix_(*outputs)[::-1], self.output_centre, self.output_scale)
        columns, *others = (
            factor * ((cells - middle) * scale / radius) for factor, cells, middle, radius in axes
        )
        return np.add(sum(others) + offset * scale + centre, columns, out=out)

    @np.errstate(all="ignore")
    def bounds(self, outputs: tuple[range, ...]) -> list[list[float]] | None:
        """Return the lowest and highest position along each array axis, if they are finite.

        They are those of the corners, unless the horizon passes between them.
        """
        ends = [(cells[0], cells[-1]) for cells in outputs]
        corners = self.positions(ends).reshape(-1, len(outputs))[:, ::-1]
        bounds = np.stack([corners.min(axis=0), corners.max(axis=0)], axis=1)
        if self.is_homography:
            sides = np.sign(self._row(-1, ends, 1, 0)).reshape(len(self.theta), -1)
            if (sides != sides[:, :1]).any():
                return None
            bounds += [-_ROUNDING, _ROUNDING] * (1 + np.abs(bounds))  # a quotient may step back
        return bounds.tolist() if np.isfinite(bounds).all() else None

    @np.errstate(all="ignore")
    def steps(self, size: Sizes) -> list[float]:
        """Measure, in pixels of the image, the longest step along each axis at the middle."""
        rank, middle = len(size), [[cells // 2] for cells in size]
        here = self.positions(middle)
        moved = (self.positions(list(middle + step)) for step in np.eye(rank)[..., None])
        return [np.linalg.norm(there - here, axis=-1).max(initial=0) for there in moved]


def _normalised(theta: Array) -> Array:
    """Scale homographies exactly, as the kernel does, so that all multiples give the same bits."""
    theta = theta.copy()
    for matrix in theta:
        last = matrix[-1][matrix[-1] != 0]
        if last.size:
            exponent = np.frexp(np.abs(last).max())[1]
            matrix[:] = np.copysign(1, last[-1]) * np.ldexp(matrix, -exponent)
    return theta
