"""Random valid calls of every public operation, for the checks that all of them must pass."""

import inspect
import math
import zlib
from functools import partial
from typing import NamedTuple

import numpy as np

import fastconv
from fastconv import reference
from tests.bounds import assert_close as assert_close
from tests.support import EDGE_SIZES, FLOATS, INTEGERS

PREPARED = ["Conv", "ConvTranspose", "MatMul"]


class Call(NamedTuple):
    name: str
    arguments: dict

    @property
    def arrays(self):
        return {key: a for key, a in self.arguments.items() if isinstance(a, np.ndarray)}

    def changed(self, **changes):
        return Call(self.name, self.arguments | changes)

    def converted(self, convert, *keys):
        """Convert the named arrays, or all of them."""
        return self.changed(**{key: convert(self.arguments[key]) for key in keys or self.arrays})

    def run(self, out=None):
        """Return fastconv's results, as a tuple. So is `out`, where it is a tuple of one."""
        arguments, operation = dict(self.arguments), getattr(fastconv, self.name)
        out = out[0] if type(out) is tuple and len(out) == 1 else out
        if self.name in PREPARED:
            operand = arguments.pop("x" if "x" in arguments else "other")
            return _as_tuple(operation(**arguments)(operand, out=out))
        return _as_tuple(operation(**arguments, out=out))

    def run_reference(self):
        name, arguments = self.name, dict(self.arguments)
        if name == "MatMul":
            name, other = "matmul", arguments.pop("other")
            arguments["a" if arguments.get("a") is None else "b"] = other
        elif name in PREPARED:
            axes = np.ndim(arguments["weight"])
            name = f"conv{'_transpose' * (name != 'Conv')}{axes - 2 if axes > 2 else axes}d"
        return _as_tuple(getattr(reference, name)(**arguments))

    def parameters(self):
        """Every argument that the operation takes, but for `out`."""
        names = inspect.signature(getattr(fastconv, self.name)).parameters
        return sorted({*names, *self.arguments} - {"out"})

    def __str__(self):
        shown = {
            key: f"<{a.dtype} {a.shape} {a.strides}>" if isinstance(a, np.ndarray) else repr(a)
            for key, a in self.arguments.items()
        }
        return f"{self.name}({', '.join(f'{key}={value}' for key, value in shown.items())})"


def _as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def placed(array, memory, offset):
    """Copy a dense array, in its order of axes, to an offset in a buffer."""
    order = np.argsort([-abs(stride) for stride in array.strides], stable=True)
    shape = [array.shape[axis] for axis in order]
    copy = np.ndarray(shape, array.dtype, memory, offset).transpose(np.argsort(order))
    copy[...] = array
    return copy


def bits(results):
    return [(result.shape, result.dtype, result.tobytes()) for result in results]


class _Dice:
    """The random parts of a call. A large call is worth a team of threads."""

    def __init__(self, rng, large, dtype):
        self.rng, self.large, self.fixed_dtype = rng, large, dtype

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.pick(False, True)

    def each(self, rank, *choices):
        return tuple(self.pick(*choices) for _ in range(rank))

    def dtype(self, choices):
        return self.fixed_dtype or self.pick(np.dtype(np.float32), self.pick(*choices))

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


def _convolution(dice, rank=None, transposed=False):
    rank = rank or dice.pick(1, 2, 3)
    groups, inputs, outputs = dice.pick(
        *[(1, dice.channels(), dice.channels())] * 2, (dice.channels(), 1, 1), (2, 2, 3)
    )
    images, spatial = dice.images(rank, FLOATS, groups * inputs)
    kernel, options = dice.window(spatial)
    shape = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    if transposed:
        options["padding"] = tuple((int(size > 2), int(size > 3)) for size in spatial)
        options["output_padding"] = dice.pick(0, 1)
    dtype = images["x"].dtype
    weight, bias = dice.array((*shape, *kernel), dtype), dice.array(groups * outputs, dtype)
    return {**images, "weight": weight, "bias": dice.pick(bias, None), "groups": groups, **options}


def _pooling(dice, rank, averages):
    images, spatial = dice.images(rank, FLOATS + INTEGERS)
    kernel, options = dice.window(spatial)
    options["count_include_pad" if averages else "return_indices"] = dice.flag()
    options |= {"ceil_mode": dice.pick(False, True, "full"), "ignore_nan": dice.flag()}
    return {**images, "kernel_size": kernel, **options}


def _adaptive(dice, rank, averages):
    images, spatial = dice.images(rank, FLOATS + INTEGERS)
    size = tuple(dice.pick(1, 3, (size + 1) // 2, size + 1) for size in spatial)
    return {**images, "output_size": size, **({} if averages else {"return_indices": dice.flag()})}


def _unpooling(dice, rank):
    images, spatial = dice.images(rank, FLOATS + INTEGERS)
    indices = np.empty_like(images["x"], dice.pick(np.int64, np.int64, np.int32))
    indices[...] = dice.rng.integers(-1, math.prod(spatial) * 2**rank, indices.shape)
    return {**images, "indices": indices, "kernel_size": 2}


def _sampling(dice, rank):
    images, _ = dice.images(rank, FLOATS + INTEGERS)
    return images | {
        "mode": dice.pick("bilinear", "bilinear", "nearest", "bicubic"),
        "padding_mode": dice.pick("zeros", "border", "reflection", "circular"),
        "align_corners": dice.flag(),
        "fill": dice.pick(0, 3),
    }


def _affine_grid(dice, rank=None):
    rank = rank or dice.pick(2, 3)
    noise = dice.pick(0.01, 0.3) * dice.rng.standard_normal((1, rank, rank + 1))
    theta = (np.eye(rank, rank + 1) + noise).astype(dice.dtype(FLOATS))
    size = tuple(size * (1 + 4 * dice.large) for size in dice.spatial(rank))
    return {"theta": theta, "size": size, "align_corners": dice.flag()}


def _affine_sample(dice):
    rank = dice.pick(2, 2, 3)
    return _affine_grid(dice, rank) | _sampling(dice, rank) | {"size": dice.spatial(rank)}


def _grid_sample(dice):
    """Points are scattered, or follow a smooth map, which kernels read by other means."""
    rank = dice.pick(2, 2, 3)
    grid = reference.affine_grid(_affine_grid(dice, rank)["theta"], dice.spatial(rank))
    grid = dice.pick(grid, dice.rng.uniform(-1.2, 1.2, grid.shape).astype(grid.dtype))
    return _sampling(dice, rank) | {"grid": grid}


def _operands(dice, a_dtype, b_dtype):
    m, k, n = dice.each(3, *((70, 129, 300) if dice.large else EDGE_SIZES))
    if dice.large and dice.flag():
        m, k = dice.pick(1, 5), 20 * k  # too few tiles for a team, unless it splits the sum
    batch = dice.pick((), (), (3,))
    a = dice.pick(dice.array((*batch, m, k), a_dtype), dice.array((*batch, k, m), a_dtype).mT)
    b = dice.pick(dice.array((*batch, k, n), b_dtype), dice.array((n, k), b_dtype).T)
    return {"a": a, "b": b}, m, n


def _matmul(dice):
    dtype = dice.dtype(FLOATS + INTEGERS)
    operands, m, n = _operands(dice, dtype, dtype)
    bias = dice.pick(None, dice.array(n, dtype), dice.array((m, 1), dtype))
    return {**operands, "bias": bias, "clip": dice.pick(None, (0, None))}


def _prepared_matmul(dice):
    arguments = _matmul(dice)
    arguments["other"] = arguments.pop(dice.pick("a", "b"))
    return arguments


def _qmatmul(dice):
    operands, m, n = _operands(dice, *dice.each(2, np.int8, np.uint8))
    return operands | {
        "a_scale": dice.pick(0.02, dice.rng.random(m, np.float32) / 20),
        "a_zero_point": dice.pick(50, dice.array(m, np.int32)),
        "b_scale": dice.pick(0.03, dice.rng.random(n, np.float32) / 20),
        "b_zero_point": dice.pick(48, dice.array(n, np.int32)),
        "scale": 0.25,
        "zero_point": 3,
        "bias": dice.pick(None, dice.array(n, np.int32)),
    }


_RANKED = {
    "conv": _convolution,
    "conv_transpose": partial(_convolution, transposed=True),
    "max_pool": partial(_pooling, averages=False),
    "avg_pool": partial(_pooling, averages=True),
    "adaptive_max_pool": partial(_adaptive, averages=False),
    "adaptive_avg_pool": partial(_adaptive, averages=True),
    "max_unpool": _unpooling,
}
OPERATIONS = {
    **{f"{name}{d}d": partial(make, rank=d) for name, make in _RANKED.items() for d in (1, 2, 3)},
    "Conv": _convolution,
    "ConvTranspose": partial(_convolution, transposed=True),
    "grid_sample": _grid_sample,
    "affine_sample": _affine_sample,
    "affine_grid": _affine_grid,
    "matmul": _matmul,
    "MatMul": _prepared_matmul,
    "qmatmul": _qmatmul,
}


def draw(name, seed=0, *, large=False, dtype=None):
    """Make a call of one operation. The same seed gives the same call, in any process."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return Call(name, OPERATIONS[name](_Dice(rng, large, dtype and np.dtype(dtype))))


def digest():
    """A checksum of one large call of every operation."""
    results = (result for name in OPERATIONS for result in draw(name, large=True).run())
    return [zlib.crc32(result.tobytes()) for result in results]
