"""Random shapes, arrays and windows for the calls in `operations.py`."""

import numpy as np

from tests.support import EDGE_SIZES


class Dice:
    """The random parts of a call. A large call is worth a team of threads."""

    def __init__(self, rng, large, dtype):
        self.rng, self.large, self.fixed_dtype = rng, large, dtype

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.pick(False, True)

    def rarely(self):
        return self.pick(False, False, True)

    def each(self, rank, *choices):
        return tuple(self.pick(*choices) for _ in range(rank))

    def dtype(self, choices):
        return self.fixed_dtype or self.pick(np.dtype(np.float32), self.pick(*choices))

    def result_dtype(self):
        """What to pass as `dtype=`."""
        other = self.pick(np.float32, np.float64, np.float16, np.uint8, np.int16)
        return None if self.fixed_dtype else self.pick(None, None, None, other)

    def array(self, shape, dtype):
        if np.dtype(dtype).kind in "iu":
            return self.rng.integers(0, 100, shape, dtype)
        return self.rng.standard_normal(shape).astype(dtype)

    def spatial(self, rank):
        if self.large:
            return self.each(rank, *[(2000, 2501), (40, 53), (12, 15)][rank - 1])
        return (*self.each(rank - 1, 1, 2, 3, 6), self.pick(*EDGE_SIZES))

    def channels(self):
        return self.pick(3, 8, 33) if self.large else self.pick(1, 2, 3, 4, 7, 16, 17, 33)

    def images(self, rank, dtypes, channels=None):
        """A batch with either order of axes, in either order of memory, and its spatial size."""
        spatial, last, interleaved = self.spatial(rank), self.flag(), self.flag()
        batch, channels = self.pick(1, 2), channels or self.channels()
        shape = (batch, *spatial, channels) if interleaved else (batch, channels, *spatial)
        x = self.array(shape, self.dtype(dtypes))
        x = np.moveaxis(x, -1 if interleaved else 1, -1 if last else 1)
        return {"x": x, "channels_last": last}, spatial

    def window(self, spatial):
        """A kernel size, and options under which its window fits."""
        rank = len(spatial)
        kernel = self.each(rank, 1, 2, 3, 3, 4, 5, *[9, 20] * (rank == 1))
        dilation, padding = self.each(rank, 1, 1, 2), []
        for size, taps, gap in zip(spatial, kernel, dilation):
            begin, end = self.pick((0, 0), (0, 0), (1, 1), (0, 2))
            padding.append((begin, max(end, (taps - 1) * gap + 1 - size - begin)))
        stride = self.pick(self.each(rank, 1, 2, 3), 1, 2)
        return kernel, {"stride": stride, "padding": tuple(padding), "dilation": dilation}
