"""Any view of the image, the grid, the matrix or `out`: the same result, and no copy."""

import itertools
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastconv import affine_grid, affine_sample, grid_sample, reference
from tests.routes import small_blocks
from tests.sample.support import MODES, PADDINGS, assert_close, mixed_grid, random_theta
from tests.support import BFLOAT16, interleaved, random_array, scratch_per_thread
from tests.test_guard_pages import guarded


def filled(view, array):
    view[...] = array
    return view


def within(array, axis, factor, part):
    """The same values, as a part of an axis that is `factor` times as long."""
    shape = list(array.shape)
    shape[axis] *= factor
    larger = np.full(shape, np.nan if array.dtype.kind == "f" else 1, array.dtype)
    return filled(
        np.moveaxis(np.moveaxis(larger, axis, 0)[part][: array.shape[axis]], 0, axis), array
    )


def flipped(axis):
    return lambda array: np.flip(np.flip(array, axis).copy(), axis)


def channels_last(change):
    return lambda array: np.moveaxis(change(np.moveaxis(array, 1, -1).copy()), -1, 1)


def unaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)
    return filled(memory[1:].view(array.dtype).reshape(array.shape), array)


def swapped(array):
    return array if array.dtype == BFLOAT16 else array.astype(array.dtype.newbyteorder())


PLAIN_VIEWS = {
    "cropped": lambda array: within(array, -2, 2, slice(1, None)),
    "cropped rows": lambda array: within(array, -1, 2, slice(1, None)),
    "stepped": lambda array: within(array, -2, 2, slice(None, None, 2)),
    "stepped rows": lambda array: within(array, -1, 2, slice(None, None, 2)),
    "long steps": lambda array: within(array, -1, 5, slice(None, None, -5)),
    "flipped": flipped(-2),
    "flipped rows": flipped(-1),
    "all flipped": flipped(None),
    "transposed": lambda array: array.swapaxes(-2, -3).copy().swapaxes(-2, -3),
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "swapped": swapped,
    "field": lambda a: filled(np.zeros(a.shape, [("value", a.dtype), ("tag", "u1")])["value"], a),
}
VIEWS = PLAIN_VIEWS | {
    f"{name}, channels last": channels_last(v) for name, v in PLAIN_VIEWS.items()
}
every_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
DTYPES = [np.uint8, np.int16, np.float16, np.float32, np.uint32, np.float64]


def random_calls(rng, count):
    """Yield an image, a grid and options, for each kind of loop in turn."""
    kinds = itertools.cycle(itertools.product(MODES, DTYPES))
    for mode, dtype in itertools.islice(kinds, count):
        rank, batch, channels = (
            rng.choice([2, 2, 3]),
            rng.choice([1, 2]),
            rng.choice([1, 2, 3, 4, 6, 19]),
        )
        x = random_array(rng, (batch, channels, *rng.choice([1, 3, 5, 6, 9], rank)), dtype)
        size = (*rng.choice([1, 2, 3], rank - 1), rng.choice([5, 18, 70]))
        grid = mixed_grid(rng, (rng.choice([1, batch]), *size), rank)
        fill = rng.integers(9, size=rng.choice([1, channels]))
        yield x, grid, {"mode": mode, "padding_mode": str(rng.choice(PADDINGS)), "fill": fill}


@every_view
def test_any_view_of_the_image_or_of_out(rng, view):
    for turn, (x, grid, options) in enumerate(random_calls(rng, 72)):
        expected = grid_sample(x, grid, **options)
        with small_blocks(turn % 2 * 6):
            results = [grid_sample(view(x), grid, **options)]
            for image in (x, interleaved(x), view(x)):
                out = view(np.zeros_like(expected))
                assert grid_sample(image, grid, **options, out=out) is out
                results.append(out.astype(x.dtype))
        for result in results:
            assert_close(result, expected, x, options["mode"], options["fill"])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize(("batch", "channels"), [(5, 21), (8, 70), (16, 64), (17, 70)])
def test_a_fortran_batch_of_features_with_a_grid_each(rng, mode, dtype, batch, channels):
    x, grid = random_array(rng, (batch, channels, 5, 6), dtype), mixed_grid(rng, (batch, 3, 20), 2)
    fill = rng.integers(9, size=channels)
    result = grid_sample(np.asfortranarray(x), grid, mode=mode, fill=fill)
    assert_close(result, grid_sample(x, grid, mode=mode, fill=fill), x, mode, fill)


@pytest.mark.parametrize("batch", [4, 16])
def test_the_gaps_between_channels_take_bounded_scratch(set_threads, batch):
    set_threads(1)
    x, theta = np.zeros((batch, 512, 2, 2), order="F"), np.tile(np.eye(2, 3), (batch, 1, 1))
    out = np.empty((batch, 512, 20, 48))
    for size in (48, 16):
        part = out[..., :size]
        call = partial(affine_sample, x, theta, size=part.shape[2:], out=part)
        assert scratch_per_thread(lambda call=call: call()[:0]) < 8e6


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("batch", [2, 5, 40])
@pytest.mark.parametrize("fill", [3, [1, 2, 3]])
def test_a_fortran_batch_of_photos_with_one_grid(rng, mode, batch, fill):
    x, grid = random_array(rng, (batch, 9, 11, 3), np.float32), mixed_grid(rng, (1, 6, 20), 2)
    options = {"mode": mode, "fill": fill, "channels_last": True}
    result = grid_sample(np.asfortranarray(x), grid, **options)
    assert result.flags.f_contiguous
    assert_close(result, grid_sample(x, grid, **options), x, mode, fill)


@every_view
@pytest.mark.parametrize("units", ["pixels", "flow"])
def test_any_view_of_the_grid(rng, view, units):
    sizes = [(3, 5), (20, 70), (18, 3, 50), (2, 3, 4)]
    for size, dtype in itertools.product(sizes, [np.float32, np.float64, np.float16, np.int16]):
        x = random_array(rng, (2, 2, *(4, 9, 11)[-len(size) :]), np.float32)
        grid = rng.uniform(-3, 9, (2, *size, len(size))).astype(dtype)
        for image in (x, np.asfortranarray(x)):
            expected = grid_sample(x, grid, units=units)
            assert_close(grid_sample(image, view(grid), units=units), expected, x, "bilinear")


@pytest.mark.parametrize("view", PLAIN_VIEWS.values(), ids=PLAIN_VIEWS)
@pytest.mark.parametrize("size", [(5, 3), (70, 60), (3, 4, 5), (50, 2, 51)])
def test_any_view_of_theta_or_of_a_grid_to_fill(rng, view, size):
    for dtype in (np.float16, np.float32, np.float64):
        theta = random_theta(rng, 2, len(size)).astype(dtype)
        expected = affine_grid(theta, size)
        assert_array_equal(affine_grid(view(theta), size), expected, strict=True)
        assert_array_equal(affine_grid(theta, size, out=view(np.zeros_like(expected))), expected)


@pytest.mark.parametrize("rank", [2, 3])
def test_ties_fall_the_same_way_in_every_memory_order(rng, rank):
    x = random_array(rng, (60, 54, 66)[:rank], np.int16)
    theta, size = np.eye(rank, rank + 1) * 3 + 1 / 3, [n // 3 * 2 for n in x.shape]
    expected = affine_sample(x, theta, size, mode="nearest", padding_mode="circular")
    for order in itertools.permutations(range(rank)):
        image = x.transpose(order).copy().transpose(np.argsort(order))
        result = affine_sample(image, theta, size, mode="nearest", padding_mode="circular")
        assert_array_equal(result, expected)
        assert np.argsort(result.strides).tolist() == np.argsort(image.strides).tolist()


def test_broadcast_images_and_grids(rng):
    for x, grid, options in random_calls(rng, 144):
        parts = [slice(rng.choice([1, None])) for _ in x.shape]
        last = bool(rng.integers(2))
        image = np.broadcast_to(x[tuple(parts)], x.shape)
        image = np.moveaxis(image, 1, -1) if last else image
        points = np.broadcast_to(grid.take([0], rng.integers(grid.ndim)), grid.shape)
        expected = grid_sample(image.copy(), points.copy(), **options, channels_last=last)
        result = grid_sample(image, points, **options, channels_last=last)
        assert_close(result, expected, x, options["mode"], options["fill"])


@pytest.mark.parametrize("view", [VIEWS["swapped"], VIEWS["all flipped, channels last"], unaligned])
@pytest.mark.parametrize("mode", MODES)
def test_points_sampled_on_their_own_read_views_too(rng, view, mode):
    grid = mixed_grid(rng, (2, 20), 2)
    for x in (random_array(rng, (1, 3, 5, 6), np.int64), rng.choice([1, 2, np.inf], (1, 3, 5, 6))):
        expected = reference.grid_sample(x, grid, mode, fill=[1, 2, 3])
        assert_close(grid_sample(view(x), grid, mode, fill=[1, 2, 3]), expected, x, mode)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int32, np.float64])
@pytest.mark.parametrize("mode", MODES)
def test_nothing_is_read_beyond_a_view(rng, dtype, mode):
    """Each view reaches both ends of its array, which touches a forbidden page."""
    grid = rng.uniform(-2, 2, (1, 53, 2)).astype(np.float32)
    steps = [(1, 1, 1), (-1, 1, 1), (1, -1, -1), (1, 2, 1), (-2, -2, 2)]
    shapes = itertools.product((1, 3, 5), (1, 3, 5), (1, 2, 3, 4, 5, 17))
    for shape, side in itertools.product(shapes, ("start", "end")):
        x, points = guarded(random_array(rng, shape, dtype), side), guarded(grid, side)
        for step in steps:
            image = x[tuple(slice(None, None, n) for n in step)]
            expected = grid_sample(image.copy(), grid, mode, "border", channels_last=True)
            result = grid_sample(image, points, mode, "border", channels_last=True)
            assert_close(result, expected, x, mode)


@every_view
def test_no_view_is_copied(set_threads, view):
    set_threads(1)
    x, grid = np.zeros((1, 3, 700, 700), np.float32), np.zeros((1, 700, 700, 2), np.float32)
    image, points, out = view(x), view(grid), view(x)
    assert scratch_per_thread(lambda: grid_sample(image, points)) < 1e6
    assert scratch_per_thread(lambda: grid_sample(x, grid, out=out)[:0]) < 1e6
    assert (
        scratch_per_thread(lambda: affine_grid(np.eye(2, 3, dtype="f"), 700, out=points[0])[:0])
        < 1e6
    )


def test_a_patch_of_a_view_that_could_never_be_copied():
    row = np.arange(10**6, dtype=">f4")
    x = np.broadcast_to(row[::-1], (10**9, 10**6))
    patch = affine_sample(x, [[1, 0, 0.5], [0, 1, 10**8]], (2, 40), units="pixels")
    assert_array_equal(patch, [row[:-41:-1] - 0.5] * 2)


@pytest.mark.parametrize("order", [np.asarray, interleaved, np.asfortranarray])
@pytest.mark.parametrize("library", [reference.grid_sample, grid_sample])
def test_a_bool_is_true_whatever_its_byte(rng, order, library):
    x = order(rng.choice(np.uint8([0, 1, 2, 255]), (2, 3, 4, 70)))
    flow = np.zeros((4, 70, 2), np.float32)
    result = library(x.view(bool), flow, "nearest", units="flow")
    assert_array_equal(result.view(np.uint8), np.minimum(x, 1))
    shifted = library(
        x, np.full(flow.shape, (255, 0), np.uint8).view(bool), "nearest", units="flow"
    )
    assert_array_equal(shifted[..., :-1], x[..., 1:])
