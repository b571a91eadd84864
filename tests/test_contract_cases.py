"""Small cases with known values, each a kind of fault that some library has shipped."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import fastconv
from fastconv import reference


@pytest.fixture(params=[fastconv, reference], ids=["fast", "reference"])
def library(request):
    return request.param


def signal(values, dtype=np.float32):
    """One channel in a batch of one."""
    return np.array(values, dtype)[None, None]


def assert_signal(actual, expected, dtype=np.float32):
    assert_array_equal(actual, signal(expected, dtype), strict=True)


def sample_row(library, row, xs, dtype=np.float32, grid_dtype=np.float32, **options):
    """Sample an image of one row at the given x and at y = 0."""
    grid = np.array([[[(x, 0) for x in xs]]], grid_dtype)
    return library.grid_sample(signal([row], dtype), grid, **options)[:, :, 0]


class TestConvTranspose:
    @pytest.mark.parametrize(
        ("x", "weight", "options", "expected"),
        [
            pytest.param(
                [1, 2, 3],
                [1, 10, 100],
                {"stride": 2, "dilation": 3, "padding": 1},
                [0, 2, 10, 3, 20, 100, 30, 200, 0],
                id="stride with dilation",
            ),
            pytest.param(
                [1, 2, 3],
                [1, 10, 100],
                {"stride": 2, "padding": "same"},
                [1, 10, 102, 20, 203, 30],
                id="same crops the end",
            ),
            pytest.param(
                [1, 2, 3],
                [1, 10, 100],
                {"stride": 2, "padding": "same_lower"},
                [10, 102, 20, 203, 30, 300],
                id="same_lower crops the start",
            ),
            pytest.param(
                [1, 2, 3],
                [1, 10],
                {"stride": 3, "padding": "same"},
                [1, 10, 0, 2, 20, 0, 3, 30, 0],
                id="same extends a short kernel",
            ),
            pytest.param(
                [1, 2, 3],
                [1, 10],
                {"dilation": 2, "padding": 1, "output_padding": 1},
                [2, 13, 20, 30],
                id="output_padding uncovers values",
            ),
            pytest.param([1, 2], [inf], {"stride": 2}, [inf, 0, inf], id="inf skips the gaps"),
            pytest.param([1, 2], [inf, 1, 1], {}, [inf, inf, 3, 2], id="inf skips the border"),
            pytest.param([1, 2], [1], {"padding": 1}, [], id="cropped to nothing"),
            pytest.param([3], [1, 10], {"stride": 2**31}, [3, 30], id="huge stride"),
        ],
    )
    def test_values(self, library, x, weight, options, expected):
        assert_signal(library.conv_transpose1d(signal(x), signal(weight), **options), expected)

    def test_cropping_more_than_everything_is_refused(self, library):
        with pytest.raises(ValueError, match="padding"):
            library.conv_transpose1d(signal([1, 2]), signal([1]), padding=2)

    def test_zero_groups_are_refused(self, library):
        with pytest.raises(ValueError, match="groups"):
            library.conv_transpose1d(signal([3]), signal([1, 10]), groups=0)

    def test_float16_rounds_once(self, library):
        x, weight = signal([1, 1, 1], np.float16), signal([2048, 1, 1], np.float16)
        assert_signal(library.conv_transpose1d(x, weight), [2048, 2048, 2050, 2, 1], np.float16)


class TestGridSample:
    ROW = (10, 20, 30, 40)

    @pytest.mark.parametrize(
        ("options", "expected"), [({}, [10, 30, 30]), ({"ties": "away"}, [20, 30, 40])]
    )
    def test_nearest_ties(self, library, options, expected):
        result = sample_row(library, self.ROW, [-0.5, 0, 0.5], mode="nearest", **options)
        assert_signal(result, expected)

    @pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
    @pytest.mark.parametrize(("padding_mode", "expected"), [("zeros", 0), ("border", 40)])
    def test_huge_coordinates_lie_far_outside(self, library, mode, padding_mode, expected):
        xs = [3e38, inf, 1e10]
        result = sample_row(library, self.ROW, xs, mode=mode, padding_mode=padding_mode)
        assert_signal(result, [expected] * 3)

    def test_bicubic_pads_each_tap(self, library):
        result = sample_row(library, self.ROW, [-1, 1], mode="bicubic", padding_mode="border")
        assert_signal(result, [9.0625, 40.9375])

    def test_float16_does_not_round_the_coordinate(self, library):
        result = sample_row(library, [0, 1] * 2048, [0.5], np.float16, np.float16)
        assert_signal(result, [0.5], np.float16)

    def test_pixel_coordinates_are_exact_in_a_wide_image(self, library):
        assert_signal(sample_row(library, np.arange(40000), [39000.5], units="pixels"), [39000.5])

    @pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection", "circular"])
    def test_one_pixel_with_aligned_corners(self, library, padding_mode):
        result = sample_row(library, [7], [0, 1, 5], padding_mode=padding_mode, align_corners=True)
        assert_signal(result, [7, 7, 7])


class TestMaxPool:
    @pytest.mark.parametrize(
        ("x", "kernel", "expected", "expected_indices"),
        [
            ([nan, 1, 2, 3, 1, nan, 2, 3, 1, 2, 3, nan], 4, [nan, nan, nan], [0, 5, 11]),
            ([-inf] * 4, 2, [-inf, -inf], [0, 2]),
        ],
    )
    def test_non_finite_maxima(self, library, x, kernel, expected, expected_indices):
        values, indices = library.max_pool1d(signal(x), kernel, return_indices=True)
        assert_signal(values, expected)
        assert_signal(indices, expected_indices, np.int64)
        assert_signal(library.max_pool1d(signal(x), kernel), expected)

    @pytest.mark.parametrize(
        ("x", "kernel", "stride", "padding", "ceil_mode", "expected"),
        [
            ([3, 1, 4, 1, 5, 9, 2], 2, None, 1, True, [3, 4, 5, 9]),
            ([3, 1, 4, 1, 5, 9, 2], 2, None, 1, "full", [3, 4, 5, 9, -inf]),
            ([3, 1, 4, 1], 1, 2, 0, True, [3, 4]),
            ([1, 2], 3, 2, 0, True, [2]),
            ([1, 2, 3], 3, 1, 2, False, [1, 2, 3, 3, 3]),
        ],
    )
    def test_windows_at_the_edge(self, library, x, kernel, stride, padding, ceil_mode, expected):
        result = library.max_pool1d(signal(x), kernel, stride, padding, ceil_mode=ceil_mode)
        assert_signal(result, expected)

    @pytest.mark.parametrize(
        ("x", "kernel", "stride", "dilation"), [([1, 2], 3, 2, 1), ([1, 2, 3], 2**32 + 1, 1, 2**32)]
    )
    def test_a_window_that_does_not_fit_is_refused(self, library, x, kernel, stride, dilation):
        with pytest.raises(ValueError):
            library.max_pool1d(signal(x), kernel, stride, dilation=dilation)

    def test_one_pixel_in_channels_last_memory(self, library):
        x = np.ones((1, 1, 1, 32), np.float32).transpose(0, 3, 1, 2)
        expected = np.ones((1, 32, 1, 1), np.float32)
        assert_array_equal(library.max_pool2d(x, 5, 1, 2), expected, strict=True)


class TestAvgPool:
    @pytest.mark.parametrize(
        ("count_include_pad", "expected"), [(True, [6, 18, 30, 18]), (False, [9, 18, 30, 36])]
    )
    def test_overhang_is_never_counted(self, library, count_include_pad, expected):
        x = signal([6, 12, 18, 24, 30, 36])
        assert_signal(library.avg_pool1d(x, 3, 2, 1, True, count_include_pad), expected)

    @pytest.mark.parametrize(
        ("x", "expected"),
        [([1, nan, 3, 5, 7, 9], [nan, nan, 4, 6, 8]), ([1e20, 1, 1, 1, 1], [5e19, 1, 1, 1])],
    )
    def test_a_wild_value_stays_in_its_windows(self, library, x, expected):
        assert_signal(library.avg_pool1d(signal(x), 2, 1), expected)

    def test_a_float16_sum_does_not_overflow(self, library):
        x = signal(np.full((80, 80), 20), np.float16)
        assert_signal(library.avg_pool2d(x, 80), [[20]], np.float16)

    def test_a_million_cells_average_accurately(self, library):
        result = library.avg_pool2d(signal(np.full((1024, 1024), 0.1)), 1024)
        assert_allclose(result, signal([[0.1]]), rtol=0, atol=1e-6, strict=True)


class TestMatmul:
    def test_byte_products_do_not_saturate(self, library):
        a, b = np.full((1, 4), 250, np.uint8), np.full((4, 1), 120, np.int8)
        assert_array_equal(library.matmul(a, b), np.array([[120000]], np.int32), strict=True)

    def test_an_empty_sum_is_zero(self, library):
        result = library.matmul(np.ones((2, 0), np.float32), np.ones((0, 3), np.float32))
        assert_array_equal(result, np.zeros((2, 3), np.float32), strict=True)

    def test_bfloat16_accumulates_in_float32(self, library):
        result = library.matmul(np.ones((1, 3000), bfloat16), np.ones((3000, 1), bfloat16))
        assert result.dtype == bfloat16
        assert result.astype(np.float32).tolist() == [[3008]]

    def test_out_may_be_an_operand(self, library):
        a = np.array([[1, 2], [3, 4]], np.float32)
        assert library.matmul(a, a, out=a) is a
        assert a.tolist() == [[7, 10], [15, 22]]


def floats(values):
    return np.array(values, np.float32)


class TestConv:
    def test_high_precision_keeps_a_nan_in_its_windows(self, library):
        result = library.conv1d(floats([1, nan, 1, 1, 1, 1]), floats([1, 1]), precision="high")
        assert_array_equal(result, floats([nan, nan, 2, 2, 2]), strict=True)

    @pytest.mark.parametrize("wild", [nan, inf])
    @pytest.mark.parametrize(
        ("name", "shape", "weight"),
        [
            pytest.param("conv1d", (64, 400), (64, 64, 3), id="Winograd, signal"),
            pytest.param("conv2d", (64, 30, 30), (64, 64, 3, 3), id="Winograd, image"),
            pytest.param("conv_transpose2d", (64, 20, 20), (64, 64, 4, 4), id="transposed"),
            pytest.param("conv1d", (20000,), (1025,), id="FFT, signal"),
            pytest.param("conv2d", (200, 200), (41, 41), id="FFT, image"),
        ],
    )
    def test_so_do_the_routes_that_multiply_less(self, name, shape, weight, wild):
        x, convolve = np.ones(shape, np.float32), getattr(fastconv, name)
        x.flat[[1, x.size // 2 + 77, -1]] = wild
        options = {"weight": np.ones(weight, np.float32), "stride": 1 + ("transpose" in name)}
        expected = convolve(x, **options)
        assert 0 < np.isfinite(expected).mean() < 1
        assert_allclose(convolve(x, **options, precision="high"), expected, 1e-4, strict=True)

    @pytest.mark.parametrize(
        ("padding_mode", "expected"),
        [
            ("symmetric", [432, 333, 234]),
            ("reflect", [243, 252, 342]),
            ("circular", [333, 333, 333]),
            ("replicate", [315, 414, 513]),
        ],
    )
    def test_padding_wider_than_the_data_repeats(self, library, padding_mode, expected):
        x, kernel, mode = floats([1, 10, 100]), floats([1] * 9), {"padding_mode": padding_mode}
        assert_array_equal(
            library.conv1d(x, kernel, padding=4, **mode), floats(expected), strict=True
        )
        assert_array_equal(
            library.separable_filter1d(x, [kernel], **mode), floats(expected), strict=True
        )

    def test_integers_do_not_wrap_in_their_own_dtype(self, library):
        result = library.conv2d(np.uint16([[200, 300, 700]]), np.uint16([[500, 100]]))
        assert_array_equal(result, np.int32([[130000, 220000]]), strict=True)

    def test_bools_are_counted(self, library):
        board, ring = np.array([[0, 1, 0], [0, 1, 1], [1, 1, 1]], bool), np.ones((3, 3), bool)
        ring[1, 1] = False
        expected = np.int32([[2, 2, 3], [4, 5, 4], [2, 4, 3]])
        assert_array_equal(library.conv2d(board, ring, padding=1), expected, strict=True)


class TestInterpolate:
    @pytest.mark.parametrize(
        ("x", "options", "expected"),
        [
            (range(6), {"size": 2, "mode": "nearest-exact"}, [1, 4]),
            (range(6), {"size": 2, "mode": "nearest"}, [0, 3]),
            ([0, 1], {"size": 7, "mode": "nearest-exact"}, [0, 0, 0, 1, 1, 1, 1]),
            ([0, 10, 20, 30, 40], {"scale_factor": 0.5, "mode": "linear"}, [5, 25]),
            ([0, 10, 20, 30, 40], {"size": 2, "mode": "linear"}, [7.5, 32.5]),
            ([56, 0, 0, 0, 0, 0], {"size": 3, "mode": "linear", "antialias": True}, [24, 0, 0]),
        ],
    )
    def test_values(self, library, x, options, expected):
        assert_allclose(
            library.interpolate(signal(x), **options), signal(expected), 2e-7, strict=True
        )

    @pytest.mark.parametrize(
        ("compat", "expected"), [(None, [40, 84, 171, 215]), ("pillow", [53, 84, 171, 202])]
    )
    def test_only_pillow_clips_between_the_passes(self, library, compat, expected):
        x = np.uint8([[0, 255], [255, 0]])
        result = library.interpolate(x, (4, 4), mode="bicubic", antialias=True, compat=compat)
        assert_array_equal(result[1], np.uint8(expected), strict=True)

    @pytest.mark.parametrize(
        "mode", ["nearest", "nearest-exact", "linear", "bicubic", "lanczos", "area"]
    )
    def test_an_unchanged_axis_keeps_its_inf(self, library, mode):
        x = floats([1, inf, 3])
        assert_array_equal(library.interpolate(x, (3,), mode=mode), x, strict=True)

    @pytest.mark.parametrize("sigma", [0.1, 0.7, 1, 2.5, 9, 60, (0, 3)])
    def test_white_stays_white_in_a_blur(self, library, sigma):
        white = np.full((37, 70), 255, np.uint8)
        assert_array_equal(library.gaussian_blur2d(white, sigma), white, strict=True)
