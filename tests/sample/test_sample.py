"""grid_sample against the reference, and in the corners of its contract."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from fastconv import grid_sample, reference
from tests.routes import small_blocks
from tests.sample.support import MODES, PADDINGS, assert_close, check, mixed_grid
from tests.support import EDGE_SIZES, FLOATS, INTEGERS, interleaved, random_array

ODD_COORDINATES = [nan, inf, -inf, 1e30, -1e30, 3e38, 2.0**31, -(2.0**33), 1e-30, -0.0]


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rank", [2, 3])
def test_every_dtype_and_channel_count_in_both_memory_orders(rng, dtype, mode, rank):
    slow = dtype.kind in "iu" and dtype.itemsize == 8 and mode != "nearest"
    grid = mixed_grid(rng, (1, 1, 2, 3 if slow else 37)[-rank - 1 :], rank, 1.3)
    for channels in (3,) if slow else (1, 2, 3, 4, 5, 6, 7, 10, 11, 19):
        x = random_array(rng, (1, channels, *(6, 7, 9)[-rank:]), dtype)
        fill = random_array(rng, channels, dtype)
        expected = reference.grid_sample(x, grid, mode, fill=fill)
        for image in (x, interleaved(x)):
            assert_close(grid_sample(image, grid, mode, fill=fill), expected, x, mode, fill)


@settings(max_examples=400)
@given(st.data())
def test_any_mix_of_options(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    rank, batch, channels = pick(2, 2, 3), pick(1, 2), pick(1, 3, 4, 6, 35)
    lengths = [pick(1, 2, 3, 4, 5, 12) for _ in range(rank)]
    size = [pick(1, 2, 3) for _ in range(rank - 1)] + [pick(*EDGE_SIZES)]
    dtype = pick(np.float32, np.float32, np.float64, np.uint8, np.int16)
    x = random_array(rng, (batch, channels, *lengths), dtype)
    units = pick("normalized", "pixels", "flow")
    grid = mixed_grid(rng, (pick(1, batch), *size), rank, pick(1, 2, 7))
    grid *= 1 if units == "normalized" else 6
    fill = pick(0, 5)
    if x.dtype.kind == "f":
        fill = pick(0, 5, nan, inf)
        if pick(False, True):  # whole pixels and ties
            grid = np.round(grid * 4) / 4
        if pick(False, True):
            x[rng.random(x.shape) < 0.05] = pick(nan, inf)
    if pick(False, True):
        odd = rng.random(grid.shape) < 0.1
        grid[odd] = rng.choice(ODD_COORDINATES[:-2], odd.sum())
    with small_blocks(pick(0, 0, 6)):
        check(
            pick(np.asarray, interleaved)(x),
            grid.astype(pick(np.float32, np.float64)),
            pick(*MODES),
            pick(*PADDINGS),
            pick(False, True),
            fill=fill,
            units=units,
            ties=pick("even", "away"),
            nonfinite=pick("propagate", "center"),
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize(("mode", "padding"), list(itertools.product(MODES, PADDINGS)))
def test_non_finite_and_huge_coordinates(rng, dtype, mode, padding):
    values = [*ODD_COORDINATES, 0.3]
    grid = np.array([[(x, y) for x in values] for y in values], np.float32)
    for shape, nonfinite in [((2, 5, 6), "propagate"), ((2, 5, 6), "center"), ((1, 1), "center")]:
        x = random_array(rng, shape, dtype)
        check(x, grid, mode, padding, shape == (1, 1), fill=9, nonfinite=nonfinite)


@pytest.mark.parametrize("padding", PADDINGS)
def test_the_largest_float64_coordinate_is_finite(rng, padding):
    grid = np.array([[(1.7e308, 0), (-1.7e308, 0.1)]])
    check(rng.random((5, 7)), grid, "bilinear", padding, nonfinite="center")


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(bool)], ids=str)
def test_the_grid_may_have_any_real_dtype(rng, dtype):
    x = random_array(rng, (2, 9, 9, 9), np.float32)
    for rank, units in itertools.product((2, 3), ("pixels", "flow")):
        check(x, rng.uniform(0, 7, (2, 3, 21, rank)).astype(dtype), "bilinear", units=units)


@pytest.mark.parametrize("width", [4097, 40001, 2**19, 2**19 + 1, 2**24 + 3])
@pytest.mark.parametrize("mode", MODES)
def test_accuracy_does_not_fall_with_width(rng, width, mode):
    x = np.zeros((4, width), np.float32)
    x[:, -2000:] = rng.standard_normal((4, 2000))
    grid = np.stack([1 - rng.uniform(0, 3000 / width, 500), rng.uniform(-0.2, 0.2, 500)], -1)
    for points in (grid[None], grid[None].astype(np.float32)):
        # The same positions in a narrow crop keep the reference quick.
        pixels = points * np.array([width / 2, 2]) + [(width - 1) / 2, 1.5] - [width - 2000, 0]
        expected = reference.grid_sample(x[:, -2000:], pixels, mode, units="pixels")
        assert_close(grid_sample(x, points, mode), expected, x[:, -2000:], mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(46400, 46400), (2, 2**31 + 50)])
def test_a_plane_of_over_two_to_the_31_elements(rng, mode, shape):
    x = np.zeros(shape, np.uint8)  # untouched pages take no memory
    height, width = min(shape[0], 8), 8
    first, last = random_array(rng, (2, height, width), np.uint8)
    x[:height, :width], x[-height:, -width:] = first, last
    near = rng.uniform(-1, width, (1, 40, 2)) * [1, height / width]
    far = near + np.array([shape[1] - width, shape[0] - height])
    at_end = np.arange(40) % 3 > 0  # both ends within one vector
    expected = [reference.grid_sample(part, near, mode, units="pixels") for part in (first, last)]
    for chosen in (at_end, ~at_end, np.ones(40, bool)):
        actual = grid_sample(x, np.where(chosen[:, None], far, near), mode, units="pixels")
        assert_close(actual, np.where(chosen, *expected[::-1]), first, mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_flipped_plane_of_over_four_gigabytes(rng, mode, dtype):
    x = np.zeros((2**16 + 9, 2**16 // np.dtype(dtype).itemsize), dtype)[
        ::-1, ::-1
    ]  # untouched pages take no memory
    x[:8, :8] = x[-8:, -8:] = corner = random_array(rng, (8, 8), dtype)
    near = rng.integers(64, 320, (3, 40, 2)) / 64
    far = np.arange(120).reshape(3, 40, 1) % [[[1]], [[2]], [[99]]] > 0
    grid = near + far * (np.array(x.shape[::-1]) - 8)
    expected = reference.grid_sample(corner, near, mode, units="pixels", ties="away")
    assert_close(grid_sample(x, grid, mode, units="pixels", ties="away"), expected, corner, mode)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_whole_pixels_are_exact(rng, dtype, mode):
    x = random_array(rng, (2, 9, 40), dtype)
    fill = 1 if dtype.kind in "iu" else nan
    result = grid_sample(x, np.zeros((9, 40, 2), np.float32), mode, units="flow", fill=fill)
    assert result.tobytes() == x.tobytes()


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_round_to_even_and_saturate(dtype):
    def halfway(row, mode):
        image = np.tile(np.array(row, dtype), (4, 8))
        flow = np.broadcast_to([0.5, 0], (*image.shape, 2))
        return grid_sample(image, flow, mode, units="flow")[1, 8:12].tolist()

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert halfway([0, 1, 2, 3], "bilinear") == [0, 2, 2, 2]
    assert halfway([low, low, high, high], "bicubic")[::2] == [low, high]


@pytest.mark.parametrize(("mode", "padding"), list(itertools.product(MODES, PADDINGS)))
@pytest.mark.parametrize("grid_dtype", [np.float32, np.float64])
def test_a_smooth_warp_that_leaves_the_image(rng, mode, padding, grid_dtype):
    x = random_array(rng, (2, 12, 50), np.float32)
    grid = reference.affine_grid([[1.9, -0.4, 0.1], [0.3, 2.1, 0]], (21, 530)).astype(grid_dtype)
    grid[3, ::40], grid[17, ::50, 0] = nan, inf
    check(x, grid, mode, padding, fill=[2, 3])
    check(x, grid * 9, mode, padding, fill=[2, 3], units="flow")


def test_zero_times_nan_is_nan_only_inside_the_image():
    x = np.array([[1, nan, 3], [1, 2, 3]], np.float32)
    grid = [[(0, 0), (2, 0), (2, 1), (9, 0)]]
    assert_array_equal(grid_sample(x, grid, units="pixels"), [[nan, 3, 3, 0]])
    assert_array_equal(grid_sample(x, grid, "bilinear", "border", units="pixels"), [[nan, 3, 3, 3]])


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_nan_reaches_the_same_whole_positions_in_every_mirror_image(align_corners, dtype):
    x = np.ones((3, 7), dtype)
    x[:, 3] = nan
    grid = np.stack([np.arange(-40, 40), np.ones(80)], -1)[None].astype(np.float32)
    for mode in MODES:
        check(x, grid, mode, "reflection", align_corners, units="pixels")


@pytest.mark.parametrize(("mode", "padding"), list(itertools.product(MODES, PADDINGS)))
@pytest.mark.parametrize("grid_dtype", [np.float32, np.float64])
def test_positions_on_both_sides_of_the_float_lanes_limit(rng, mode, padding, grid_dtype):
    x = random_array(rng, (5, 7), np.float32)
    starts = np.array([2**19 - 19, 2**19 - 9, 2**20 - 9, 3 * 2**19 - 9])
    xs = np.concatenate([starts, -starts - 16])[:, None] + np.arange(16) + 0.25
    grid = np.stack([xs, np.full_like(xs, 2.25)], -1).astype(grid_dtype)
    for points in (grid, grid[..., ::-1].copy()):
        check(x, points, mode, padding, fill=3, units="pixels")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("points", [1, 50])
def test_images_thinner_than_the_taps(rng, dtype, mode, points):
    for lengths, channels in itertools.product([(1, 90), (90, 1), (40, 3), (2, 1, 45)], (1, 3, 5)):
        rank = len(lengths)
        x = interleaved(random_array(rng, (2, channels, *lengths), dtype))
        for padding in ("border", "circular"):
            check(x, mixed_grid(rng, (*[1] * rank, points), rank, 1.1), mode, padding)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("size", [(3, 3), (5, 203), (2, 3, 19)])
def test_a_planar_grid(rng, dtype, size):
    rank = len(size)
    grid = np.moveaxis(rng.standard_normal((2, rank, *size)).astype(dtype), 1, -1)
    grid[1, ..., 2, 0] = nan
    for image_dtype, units in itertools.product(FLOATS[:2], ("pixels", "flow")):
        x = random_array(rng, (2, 2, *size), image_dtype)
        result = check(x, grid, "bilinear", units=units)
        assert_array_equal(result, grid_sample(x, np.ascontiguousarray(grid), units=units))


def test_fill_may_be_any_kind_of_numbers():
    x, grid = np.zeros((3, 2, 2), np.int64), [[(9, 9)]]
    for fill in (np.array([1, 2, 2**62 + 1], ">u8"), [np.array(1), np.float16(2), 2**62 + 1]):
        assert grid_sample(x, grid, fill=fill).ravel().tolist() == [1, 2, 2**62 + 1]


def test_align_corners_may_be_none_as_in_torch(rng):
    x, grid = rng.random((6, 7)), mixed_grid(rng, (4, 5), 2)
    assert_array_equal(grid_sample(x, grid, align_corners=None), grid_sample(x, grid))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_nearest_takes_pixels_of_any_size(rng, dtype):
    grid = mixed_grid(rng, (3, 70), 2)
    grid[-1] += 9  # whole groups of the fill
    for channels in range(1, 36):
        x, fill = random_array(rng, (4, 5, channels), dtype), random_array(rng, channels, dtype)
        check(x, grid, "nearest", fill=fill, channels_last=True)


def test_nearest_copies_bits(rng):
    flow = np.zeros((6, 40, 2))
    signalling = (random_array(rng, (6, 40), np.uint32) >> 10 | 0x7F800001).view(np.float32)
    for x in (signalling, random_array(rng, (6, 40), bool)):
        result = grid_sample(x, flow, "nearest", units="flow")
        assert (result.dtype, result.tobytes()) == (x.dtype, x.tobytes())


@pytest.mark.parametrize("ties", ["even", "away"])
def test_nearest_tells_a_tie_from_its_neighbours(ties):
    x = np.arange(8 * 8, dtype=np.float32).reshape(8, 8)
    for step in (0, 1e-15, -1e-15, 1e-10, -1e-10, 1e-9, -1e-9, 3e-9, -3e-9):
        grid = np.broadcast_to([2.5 + step, 3.5 + step], (1, 32, 2))
        check(x, grid, "nearest", units="pixels", ties=ties)


@pytest.mark.parametrize("ties", ["even", "away"])
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("grid_dtype", [np.float32, np.float64])
def test_a_grid_of_ties(ties, padding, grid_dtype):
    x = np.arange(6 * 64, dtype=np.int16).reshape(6, 64)
    pixels = np.stack(np.meshgrid(np.arange(-80, 150), np.arange(-3, 9)), -1) + 0.5
    for nudge in (0, 1e-9, -1e-9):  # a float32 keeps these at the image's centre only
        grid = ((pixels - [31.5, 2.5]) / [32, 3] + nudge).astype(grid_dtype)
        check(x, grid, "nearest", padding, ties=ties)
    check(x, pixels.astype(grid_dtype), "nearest", padding, ties=ties, units="pixels")


@pytest.mark.parametrize("size", [(30, 700), (9, 4090), (1, 3000), (3000, 1), (3, 20, 150)])
@pytest.mark.parametrize("units", ["normalized", "flow"])
def test_many_blocks_give_the_same_bits_on_any_number_of_threads(rng, set_threads, size, units):
    rank = len(size)
    x = random_array(rng, (2, 2, *(5, 20, 30)[-rank:]), np.float32)
    grid = mixed_grid(rng, (2, *size), rank)
    set_threads(1)
    alone = check(x, grid, "bilinear", "reflection", units=units)
    for threads in (2, 5):
        set_threads(threads)
        assert_array_equal(grid_sample(x, grid, "bilinear", "reflection", units=units), alone)


@pytest.mark.parametrize("mode", MODES)
def test_many_channels_keep_their_own_fill(rng, mode):
    x = random_array(rng, (2, 131, 5, 6), np.float32)
    for image in (x, interleaved(x)):
        check(image, mixed_grid(rng, (2, 9, 20), 2), mode, fill=np.arange(131))


def test_axes_and_memory_order_are_kept(rng):
    x, grid = rng.random((2, 3, 6, 7)), mixed_grid(rng, (4, 5), 2)
    full = check(x, grid, "bilinear")
    assert_allclose(grid_sample(x[0], grid), full[0], strict=True)
    assert_allclose(grid_sample(x[0, 0], grid[None]), full[0, 0], strict=True)
    assert grid_sample(interleaved(x), grid).transpose(0, 2, 3, 1).flags.c_contiguous
    photo = grid_sample(x[0].transpose(1, 2, 0).copy(), grid, channels_last=True)
    assert photo.flags.c_contiguous
    assert_allclose(photo, full[0].transpose(1, 2, 0), atol=1e-15, strict=True)


def test_any_array_works(rng):
    def unaligned(array):
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)

    x, grid = rng.random((2, 3, 6, 7)), mixed_grid(rng, (2, 4, 5), 2)
    for change in [
        np.asfortranarray,
        np.ndarray.tolist,
        unaligned,
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: array[::-1, :, ::-2],
        lambda array: array[..., ::-1],
        lambda array: np.broadcast_to(array[:1], array.shape),
    ]:
        expected = reference.grid_sample(change(x), change(grid))
        assert_allclose(grid_sample(change(x), change(grid)), expected, atol=1e-15, strict=True)


def test_out_may_be_strided_or_an_input(rng):
    x, grid = rng.random((40, 50, 2)), rng.uniform(-1, 1, (40, 50, 2))
    expected = grid_sample(x, grid, channels_last=True)
    for which in range(3):
        arrays = [x.copy(), grid.copy(), np.empty((40, 50, 4))[..., ::2]]
        assert grid_sample(*arrays[:2], channels_last=True, out=arrays[which]) is arrays[which]
        assert_array_equal(arrays[which], expected)


@pytest.mark.parametrize(
    ("shape", "grid_shape", "expected"),
    [
        ((0, 3, 4, 4), (0, 2, 2, 2), (0, 3, 2, 2)),
        ((0, 3, 4, 4), (2, 2, 2), (0, 3, 2, 2)),
        ((2, 0, 4, 4), (2, 2, 2, 2), (2, 0, 2, 2)),
        ((2, 3, 0, 4), (2, 0, 2, 2), (2, 3, 0, 2)),
        ((0, 10**12, 4, 4), (2, 2, 2), (0, 10**12, 2, 2)),
    ],
)
def test_empty_results(shape, grid_shape, expected):
    assert grid_sample(np.zeros(shape), np.zeros(grid_shape)).shape == expected


@pytest.mark.parametrize("units", ["pixels", "normalized"])
def test_an_infinite_image_stays_infinite_just_below_a_whole_pixel(units):
    x = np.full((5, 5), inf, "f4")
    grid = np.array([[(2 - 1e-8, 2.5)]]) if units == "pixels" else np.float32([[(-1e-8, 0.1)]])
    assert_array_equal(grid_sample(x, grid, units=units), [[inf]])
