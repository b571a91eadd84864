"""Random valid calls of every public operation, for the checks that all of them must pass."""

import math
import zlib
from functools import partial

import numpy as np

from fastconv import reference, shapes
from fastconv._core.windows import PADDING_MODES
from tests.bounds import assert_close as assert_close
from tests.calls import Call
from tests.dice import Dice
from tests.support import EDGE_SIZES, FLOATS, INTEGERS


def placed(array, memory, offset):
    """Copy a dense array, in its order of axes, to an offset in a buffer."""
    order = np.argsort([-abs(stride) for stride in array.strides], stable=True)
    shape = [array.shape[axis] for axis in order]
    copy = np.ndarray(shape, array.dtype, memory, offset).transpose(np.argsort(order))
    copy[...] = array
    return copy


def bits(results):
    return [(result.shape, result.dtype, result.tobytes()) for result in results]


def _convolution(dice, rank=None, transposed=False):
    """Without a rank, it is for a prepared operator, whose weight must tell the rank."""
    may_be_bare, rank = rank is not None, rank or dice.pick(1, 2, 3)
    groups, inputs, outputs = dice.pick(
        *[(1, dice.channels(), dice.channels())] * 2, (dice.channels(), 1, 1), (2, 2, 3)
    )
    images, spatial = dice.images(rank, FLOATS * 4 + INTEGERS, groups * inputs)
    kernel, options = dice.window(spatial)
    shape = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    if transposed:
        options["padding"] = tuple((int(size > 2), int(size > 3)) for size in spatial)
        options["output_padding"] = dice.pick(0, 1)
    dtype = images["x"].dtype
    weight, bias = dice.array((*shape, *kernel), dtype), dice.array(groups * outputs, dtype)
    options |= {"groups": groups, "channels_last": images["channels_last"]}
    shape_of = shapes.conv_transpose_output_shape if transposed else shapes.conv_output_shape
    result = shape_of(images["x"].shape, weight.shape, **options)
    if may_be_bare and inputs == outputs == 1 and dice.flag():
        weight, options["groups"] = weight[0, 0], 1
    if not transposed:
        options["padding_mode"] = dice.pick("zeros", dice.pick(*PADDING_MODES))
    if dice.rarely():
        options["residual"] = dice.pick(np.ascontiguousarray, np.asfortranarray)(
            dice.array(result, dtype)
        )
    options |= {"bias": dice.pick(bias, None), "clip": dice.pick(None, None, (0, None), (1, 90))}
    options |= {"precision": dice.pick("highest", "highest", "high"), "dtype": dice.result_dtype()}
    return {**images, "weight": weight, **options}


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


def _resizing(dice):
    rank = dice.pick(1, 2, 2, 3)
    images, spatial = dice.images(rank, FLOATS + INTEGERS + [np.uint8] * 4)
    linear = ["linear", "bilinear", "trilinear"][rank - 1]
    mode = dice.pick(linear, linear, "bicubic", "lanczos", "nearest", "nearest-exact", "area")
    options = {"mode": mode, "dtype": dice.result_dtype()}
    if mode in (linear, "bicubic", "lanczos"):
        aligned = dice.pick(None, False, mode != "lanczos")
        options |= {"antialias": dice.flag(), "align_corners": aligned}
    if dice.rarely():
        factors = tuple(dice.pick(1, 1.3, 2, *[0.5, 0.6] * (size > 1)) for size in spatial)
        return images | options | {"scale_factor": factors, "recompute_scale_factor": dice.flag()}
    size = tuple(dice.pick(n, n // 3 + 1, n + 1, 2 * n, 1 + n // 2 * dice.large) for n in spatial)
    if images["x"].dtype == np.uint8 and rank == 2 and "antialias" in options and dice.flag():
        options = {"mode": mode, "antialias": True, "compat": "pillow"}
    return images | options | {"size": size}


def _filtering(dice, rank, blurs):
    images, _ = dice.images(rank, FLOATS + INTEGERS)
    options = {"padding_mode": dice.pick(*PADDING_MODES), "dtype": dice.result_dtype()}
    if blurs:
        sigma = dice.pick(1.0, dice.each(rank, 0, 0.5, 1.3, 3))
        return images | options | {"sigma": sigma, "truncate": dice.pick(4.0, 2.5)}
    dtype = dice.pick(images["x"].dtype, np.float32)
    kernels = [dice.array(taps, dtype) for taps in dice.each(rank, 1, 2, 3, 5, 12)]
    return images | options | {"kernels": tuple(dice.pick(k, k, k, None) for k in kernels)}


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
    rows = rank + dice.rarely()  # one more makes a homography
    noise = dice.pick(0.01, 0.3) * dice.rng.standard_normal((1, rows, rank + 1))
    noise[:, rank:] /= 8  # which keeps its horizon out of view
    theta = (np.eye(rows, rank + 1) + noise).astype(dice.dtype(FLOATS))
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
    options = {"clip": dice.pick(None, (0, None)), "precision": dice.pick("highest", "high")}
    return {**operands, "bias": bias, **options}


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
    "min_pool": partial(_pooling, averages=False),
    "avg_pool": partial(_pooling, averages=True),
    "adaptive_max_pool": partial(_adaptive, averages=False),
    "adaptive_avg_pool": partial(_adaptive, averages=True),
    "max_unpool": _unpooling,
    "gaussian_blur": partial(_filtering, blurs=True),
    "separable_filter": partial(_filtering, blurs=False),
}
OPERATIONS = {
    **{f"{name}{d}d": partial(make, rank=d) for name, make in _RANKED.items() for d in (1, 2, 3)},
    "Conv": _convolution,
    "ConvTranspose": partial(_convolution, transposed=True),
    "interpolate": _resizing,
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
    return Call(name, OPERATIONS[name](Dice(rng, large, dtype and np.dtype(dtype))))


def digest():
    """A checksum of one large call of every operation."""
    results = (result for name in OPERATIONS for result in draw(name, large=True).run())
    return [zlib.crc32(result.tobytes()) for result in results]
