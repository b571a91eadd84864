"""Pooling and unpooling read and write any view where it lies."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from tests.pool.checks import check, plain_copy, with_ties_and_holes
from tests.pool.test_pool import arrays, windows
from tests.routes import small_blocks
from tests.support import random_array, scratch_per_thread


def scattered(rng, array):
    """The same values in a random view: transposed, cropped, stepped, flipped or misaligned."""
    order = rng.permutation(array.ndim) if rng.random() < 0.6 else np.arange(array.ndim)
    steps = rng.choice([1, 1, 1, 1, -1, -1, 2, -3], array.ndim)
    shape = [array.shape[axis] * abs(steps[axis]) + rng.choice([0, 0, 3]) for axis in order]
    swaps = rng.random() < 0.15 and array.dtype.kind in "iuf"
    dtype = array.dtype.newbyteorder() if swaps else array.dtype
    memory = np.full(np.prod(shape) * dtype.itemsize + 1, 0x7E, np.uint8)
    base = np.ndarray(shape, dtype, memory, int(rng.random() < 0.15)).transpose(np.argsort(order))
    view = base[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, array.shape))]
    view[...] = array
    return view


def check_views(rng, name, x, *arguments, **options):
    results = getattr(fastconv, f"{name}{x.ndim - 2}d")(x, *arguments, **options)
    view = scattered(rng, x)
    check(name, view, *arguments, **options)
    if isinstance(results, tuple):
        out = tuple(scattered(rng, np.zeros_like(result)) for result in results)
    else:
        out = scattered(rng, np.zeros_like(results))
    check(name, view if rng.random() < 0.5 else x, *arguments, **options, out=out)


@settings(max_examples=150)
@given(arrays(), st.sampled_from([0, 8]), st.booleans(), st.integers(0, 1000), st.data())
def test_any_view_matches_the_reference(x, halvings, flag, seed, data):
    rng, options = np.random.default_rng(seed), data.draw(windows(x.shape[2:]))
    sizes = rng.integers(1, 12, x.ndim - 2).tolist()
    with small_blocks(halvings):
        check_views(rng, "max_pool", x, **options, return_indices=flag)
        check_views(rng, "avg_pool", x, **options, count_include_pad=flag)
        check_views(rng, "adaptive_max_pool", x, sizes, flag)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("window", [(2, 2), (3, 1, 1), (3, 2, 1), (9, 1, 4), ((11, 37),)])
def test_ties_go_by_the_logical_order_in_any_memory_order(rng, dtype, window):
    x = with_ties_and_holes(rng, (2, 3, 11, 37), dtype)
    for order in itertools.permutations(range(4)):
        flips = tuple(np.flatnonzero(rng.random(4) < 0.5))
        stored = np.ascontiguousarray(np.flip(x, flips).transpose(order))
        view = np.flip(stored.transpose(np.argsort(order)), flips)
        check("max_pool", view, *window, return_indices=True)


@pytest.mark.parametrize("kept", [k for k in itertools.product([1, None], repeat=4) if 1 in k])
def test_broadcast_arrays(rng, kept):
    shape = (2, 3, 10, 40)
    x = np.broadcast_to(random_array(rng, shape, np.float32)[tuple(map(slice, kept))], shape)
    check("max_pool", x, 3, 2, 1, return_indices=True)
    check("avg_pool", x, 7, 1, 3)
    check("adaptive_avg_pool", x, 1)


def test_flipped_windows_beyond_64_bits(rng):
    x = random_array(rng, (1, 2, 9), np.float32)[..., ::-1]
    check("max_pool", x, 3, 2, ((2**70 + 3, 2**70),), 2**70, return_indices=True)
    check("avg_pool", x, 2**71, 1, ((2**70 + 2**70 - 4, 1),), count_include_pad=False)


def test_results_have_the_memory_order_of_x(rng):
    x = np.asfortranarray(random_array(rng, (2, 3, 6, 8, 10), np.float32))
    values, indices = fastconv.max_pool3d(x, 2, return_indices=True)
    restored = fastconv.max_unpool3d(values, indices, 2)
    for result in (values, indices, restored, fastconv.avg_pool3d(x[0, 0].copy("F"), 2)):
        assert result.flags.f_contiguous


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("spatial", [(31,), (9, 14), (5, 6, 7), (7, 1)])
def test_unpooling_any_view(rng, dtype, spatial):
    name, shape = f"max_unpool{len(spatial)}d", (2, 3, *spatial)
    size = tuple(2 * length - 1 for length in spatial)
    for halvings, index_type in itertools.product([0, 12], ["i8", "i8", "i2", "i4", "u8"]):
        x = random_array(rng, shape, dtype)
        indices = rng.integers(-(index_type != "u8"), np.prod(size), shape).astype(index_type)
        expected = getattr(reference, name)(x, indices, 2, output_size=size)
        for out in (None, scattered(rng, np.ones_like(expected))):
            with small_blocks(halvings):
                got = getattr(fastconv, name)(
                    scattered(rng, x), scattered(rng, indices), 2, output_size=size, out=out
                )
            np.testing.assert_array_equal(plain_copy(got), expected, strict=True)


VIEWS = {
    "cropped": lambda photo: photo[5:-5, 5:-5],
    "stepped": lambda photo: photo[:, ::2],
    "flipped": lambda photo: photo[::-1, ::-1],
    "reversed channels": lambda photo: photo[..., ::-1],
    "fortran": np.asfortranarray,
    "big-endian": lambda photo: photo.view(">f4"),
    "broadcast": lambda photo: np.broadcast_to(photo[..., :1], photo.shape),
}


@pytest.mark.parametrize("kind", VIEWS)
def test_no_view_is_copied(set_threads, kind):
    set_threads(1)
    x = VIEWS[kind](np.zeros((1000, 1000, 3), np.float32))
    out = np.zeros((*x.shape[:2], 6), ">f4")[::-1, :, ::2]
    indices = np.broadcast_to(np.int32(0), x.shape)
    for call in (
        lambda: fastconv.max_pool2d(x, 3, 1, 1, channels_last=True, out=out),
        lambda: fastconv.avg_pool2d(x, 3, 1, 1, channels_last=True, out=out),
        lambda: fastconv.max_unpool2d(x, indices, 1, channels_last=True, out=out),
    ):
        assert scratch_per_thread(call) + out.nbytes < 1 << 20


@pytest.mark.parametrize("window", [(1,), (2,), (3, 1, 1), (4, 4), (15, 1, 7), ((9, 1), 1), (40,)])
@pytest.mark.parametrize("halvings", [0, 10])
def test_bools_whose_byte_is_not_one(rng, window, halvings):
    raw = rng.choice(np.uint8([0] * 9 + [1, 2, 128, 255]), (2, 40, 150))
    x, clean = raw.view(bool), raw != 0
    expected, expected_indices = reference.max_pool2d(clean, *window, return_indices=True)
    with small_blocks(halvings):
        values, indices = fastconv.max_pool2d(x, *window, return_indices=True)
        for got in (values, fastconv.max_pool2d(x, *window)):
            np.testing.assert_array_equal(got.view(np.uint8), expected.view(np.uint8))
    np.testing.assert_array_equal(indices, expected_indices)
    places = np.broadcast_to(np.arange(150), x.shape)
    restored = fastconv.max_unpool1d(x, places, 1)
    np.testing.assert_array_equal(restored.view(np.uint8), clean.view(np.uint8))
