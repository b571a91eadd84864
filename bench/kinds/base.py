"""What all workloads have in common."""

from typing import Any

import ml_dtypes
import numpy as np

Shape = tuple[int, ...]
Arrays = tuple[np.ndarray, ...]

# The error allowed, as a share of the largest expected value. Each is tight enough to expose
# arithmetic in the next narrower type.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
LARGE = 1e8  # from this many multiply-adds or window cells on, a check skips rows or channels


def random_array(shape: Shape, dtype: np.dtype, seed: int) -> np.ndarray:
    """Return floats in [-1, 1), or integers over their whole range."""
    rng = np.random.default_rng(seed)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    drawn = rng.random(shape, np.float64 if dtype == np.float64 else np.float32)
    drawn *= 2
    drawn -= 1
    return drawn.astype(dtype, copy=False)


def float32_slip(lengths: Shape) -> float:
    """Return the error, as a share of the values, of holding pixel coordinates in float32."""
    return 8 * np.finfo(np.float32).eps * max(lengths)


def first_and_last(length: int) -> slice:
    return slice(None, None, max(length - 1, 1))


class Workload:
    """One call to time. Only the part of its result that `checked` selects is verified."""

    peers: tuple[str, ...] | None = None  # all that have the operation, unless they are named
    precisions = ("highest",)
    order = "C"  # of the input and the result in memory
    calls_per_timing = 1

    def __init__(self, name: str, op: str, dtype: str, options: dict[str, Any]) -> None:
        self.name, self.op, self.options = name, op, options
        self.dtype = np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
        self.result_dtype = self.dtype

    def among(self, *peers: str) -> "Workload":
        self.peers = peers
        return self

    def inputs(self) -> Arrays:
        """Return the positional arguments, the same in every process."""
        raise NotImplementedError

    def expected(self, reference: Any) -> Arrays:
        """Return the checked part of each result, in float64 or in exact integers."""
        raise NotImplementedError

    def checked(self, result: np.ndarray) -> np.ndarray:
        return result

    def multiply_adds(self, outputs: int) -> int:
        return 0

    def bytes_moved(self, inputs: Arrays, results: Arrays) -> int:
        return sum(array.nbytes for array in inputs + results)

    def in_layout(self, result: np.ndarray) -> bool:
        return result.flags[self.order]

    def agrees(self, got: np.ndarray, expected: np.ndarray) -> bool:
        allowed = TOLERANCES.get(self.dtype.name, 0) * np.abs(expected).max()
        return bool((np.abs(got.astype(expected.dtype) - expected) <= allowed).all())


class Spatial(Workload):
    """A workload on a batch of signals, images or volumes."""

    def __init__(
        self,
        name: str,
        op: str,
        shape: Shape,
        *,
        dtype: str = "float32",
        channels_last: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(name, op, dtype, options)
        self.shape, self.channels_last, self.rank = shape, channels_last, len(shape) - 2
        self.part: tuple[slice, ...] = (first_and_last(shape[0]),)

    def image(self) -> np.ndarray:
        batch, channels, *spatial = self.shape
        stored = (batch, *spatial, channels) if self.channels_last else self.shape
        return random_array(stored, self.dtype, seed=0)

    def channels_first(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array, -1, 1) if self.channels_last else array

    def checked(self, result: np.ndarray) -> np.ndarray:
        return self.channels_first(result)[self.part]

    def per_axis(self, option: str, default: int | Shape) -> Shape:
        value = self.options.get(option, default)
        return (value,) * self.rank if isinstance(value, int) else tuple(value)
