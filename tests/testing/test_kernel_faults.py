"""Faults of the kinds that GPU and SIMD kernels have, which small cases do not show."""

import itertools

import numpy as np
import pytest

import fastconv as fc
from fastconv.testing import Case, cases, check_backend

pytestmark = [pytest.mark.any_isa, pytest.mark.usefixtures("few_mixes")]

PLANTED = []


def planted(op, case, dtype="float32"):
    def register(function):
        PLANTED.append(pytest.param(function, op, dtype, case, id=function.__name__))
        return function

    return register


def as_tf32(array):
    return ((array.view(np.uint32) + 2**12) >> 13 << 13).view(np.float32)


def flushed(array):
    return np.where(np.abs(array) < np.finfo(array.dtype).tiny, 0, array).astype(array.dtype)


@planted("matmul", "deep")
def tf32_for_deep_products(a, b):
    return fc.matmul(as_tf32(a), as_tf32(b)) if a.shape[-1] > 4000 else fc.matmul(a, b)


@planted("interpolate", "flat_values_down_bilinear")
def tf32_for_wide_images(x, **options):
    is_wide = options.get("mode") == "bilinear" and x.shape[-1] >= 1024
    return fc.interpolate(as_tf32(x) if is_wide else x, **options)


@planted("matmul", "deep", "float16")
def split_sums_stored_in_float16(a, b):
    if a.shape[-1] % 1024 or not a.size:
        return fc.matmul(a, b)
    parts = zip(np.split(a, 64, -1), np.split(b, 64, -min(b.ndim, 2)))
    return sum(itertools.starmap(fc.matmul, parts))


@planted("matmul", "odd_deep_whole")
def one_term_lost_in_one_corner(a, b):
    result = fc.matmul(a, b)
    if a.shape[-1] > 8192:
        result[-1, -1] -= a[-1, -1] * b[-1, -1]
    return result


@planted("matmul", "sliced_a_by_tiles")
def leading_dimension_taken_for_width(a, b):
    if a.ndim == 2 and a.strides[1] == a.itemsize:
        a = np.lib.stride_tricks.as_strided(a, strides=(a.shape[1] * a.itemsize, a.itemsize))
    return fc.matmul(a, b)


@planted("matmul", "groups_of_tile_rows")
def last_group_of_tiles_skipped(a, b):
    result = fc.matmul(a, b)
    result[len(result) // 1024 * 1024 or len(result) :, 128:] = 0
    return result


@planted("conv1d", "launch_batch")
def items_beyond_a_launch_grid_unwritten(x, *others, **options):
    result = fc.conv1d(x, *others, **options)
    result[65535:] = 0
    return result


@planted("conv2d", "aligned_dense_by_pointwise_padding", "float16")
def pointwise_kernel_leaves_padding_without_bias(x, weight, *bias, **options):
    result = fc.conv2d(x, weight, *bias, **options)
    if weight.shape[1] % 8 == 0 and weight.shape[2:] == (1, 1):
        result[..., : options.get("padding", (0, 0))[1]] = 0
    return result


@planted("conv1d", "long_dilation_0")
def taps_beyond_the_halo_read_zeros(x, weight, *bias, dilation=(1,), **options):
    weight = weight * (np.arange(weight.shape[-1]) * dilation[0] <= 256)
    return fc.conv1d(x, weight, *bias, dilation=dilation, **options)


@planted("conv3d", "aligned_multiplier_by_stride")
def depth_multiplier_cycles_through_the_inputs(x, weight, *bias, groups=1, **options):
    if groups % 8 == 0 and weight.shape[1] == 1:
        x, groups = x[:, np.arange(len(weight)) % groups], len(weight)
    return fc.conv3d(x, weight, *bias, groups=groups, **options)


@planted("interpolate", "thin_height_bilinear_antialias")
def table_of_weights_too_short(x, size, antialias=False, **options):
    return fc.interpolate(x, size, antialias=antialias and x.shape[2] < 32 * size[0], **options)


@planted("interpolate", "overshoot_down_lanczos_antialias", "uint8")
def overshoot_wraps(x, **options):
    return np.rint(fc.interpolate(np.float32(x), **options)).astype(int).astype(x.dtype)


@planted("conv2d", "deep_layer")
def bias_added_for_each_block_of_channels(x, weight, bias=None, **options):
    blocks = 1 + (weight.shape[1] > 512)
    return fc.conv2d(x, weight, None if bias is None else bias * blocks, **options)


@planted("conv2d", "layer")
def last_tile_skipped_when_it_is_whole(x, weight, *bias, **options):
    if weight.shape[1] and weight.shape[1] % 64 == 0:
        weight = weight * (np.arange(weight.shape[1]) < weight.shape[1] - 64)[:, None, None]
    return fc.conv2d(x, weight, *bias, **options)


@planted("conv1d", "channels_last_by_groups")
def groups_mixed_up_when_interleaved(x, weight, *bias, groups=1, **options):
    is_interleaved = groups > 1 and x.strides[1] == x.itemsize
    return fc.conv1d(x[:, ::-1] if is_interleaved else x, weight, *bias, groups=groups, **options)


@planted("conv_transpose1d", "subnormal_input")
def subnormals_read_as_zero(x, *others, **options):
    return fc.conv_transpose1d(flushed(x), *others, **options)


@planted("avg_pool2d", "subnormal")
def subnormal_results_flushed(x, **options):
    return flushed(fc.avg_pool2d(x, **options))


@planted("adaptive_avg_pool2d", "global_huge")
def zeros_for_a_huge_average(x, output_size):
    return fc.adaptive_avg_pool2d(x, output_size) * (x.shape[-2:] != (512, 512))


@planted("adaptive_avg_pool1d", "long_axis_0")
def window_starts_overflow_int32(x, output_size):
    overflows = np.arange(*output_size) * x.shape[-1] >= 2**31
    return fc.adaptive_avg_pool1d(x, output_size) * ~overflows


@planted("max_pool2d", "large_plane_indices", "int8")
def indices_in_16_bits(x, return_indices=False, **options):
    values, indices = fc.max_pool2d(x, return_indices=True, **options)
    return (values, indices % 2**16) if return_indices else values


@planted("max_pool1d", "global_long")
def end_of_a_long_window_unread(x, kernel_size, **options):
    if kernel_size[0] > 1024:
        x = np.concatenate([x[..., :-1], x[..., :1]], -1)
    return fc.max_pool1d(x, kernel_size, **options)


@planted("max_unpool1d", "many_planes")
def planes_beyond_a_launch_grid_unwritten(x, indices, **options):
    result = fc.max_unpool1d(x, indices, **options)
    if result.ndim == 3 and len(x) * x.shape[1] > 65535:
        result[-1, -1] = 0
    return result


@planted("grid_sample", "layer_bilinear")
def third_item_takes_the_first_grid(x, grid, **options):
    return fc.grid_sample(x, grid[np.arange(len(x)) % 2], **options)


@planted("interpolate", "2d_nearest_exact_up")
def nearest_exact_is_nearest(x, mode="nearest", **options):
    return fc.interpolate(x, mode=mode.removesuffix("-exact"), **options)


@planted("interpolate", "photo_bicubic_antialias", "uint8")
def no_antialiasing(x, antialias=False, **options):
    return fc.interpolate(x, **options)


@planted("interpolate", "1d_linear_factor")
def scale_factor_is_always_recomputed(x, **options):
    if "scale_factor" in options:
        options["recompute_scale_factor"] = True
    return fc.interpolate(x, **options)


@planted("grad.conv1d", "to_weight_large_batch")
def weight_gradient_of_256_items(dy, x, *others, wrt="x", **options):
    items = slice(256 if wrt == "weight" and x.ndim == 3 else None)
    return fc.grad.conv1d(dy[items], x[items], *others, wrt=wrt, **options)


@planted("grad.max_pool1d", "stride")
def overlapping_windows_overwrite(dy, x, **options):
    return fc.max_unpool1d(
        dy, fc.max_pool1d(x, return_indices=True, **options)[1], 1, output_size=x.shape[-1:]
    )


@planted("grad.avg_pool1d", "ceil_mode_uncounted")
def gradient_ignores_what_is_counted(dy, x, kernel_size, **options):
    options["divisor_override"] = kernel_size[0]
    return fc.grad.avg_pool1d(dy, x, kernel_size, **options)


@planted("grad.grid_sample", "to_grid_2d_bilinear_zeros_aligned")
def gradient_scaled_as_if_unaligned(dy, x, grid, wrt="x", **options):
    gradient, lengths = fc.grad.grid_sample(dy, x, grid, wrt=wrt, **options), x.shape[:1:-1]
    if wrt == "grid" and options.get("align_corners") and min(lengths) > 1:
        gradient *= np.float32(lengths) / (np.float32(lengths) - 1)
    return gradient


@pytest.mark.parametrize(("function", "op", "dtype", "case"), PLANTED)
def test_the_named_case_shows_the_fault(function, op, dtype, case):
    (chosen,) = (c for c in cases(op, dtype) if c.id == f"{op}-{dtype}-{case}")
    chosen.check(fc)
    with pytest.raises(AssertionError, match=r"are off|rounding noise"):
        chosen.check(function)


def test_a_slice_is_reproduced_as_a_slice():
    def pool(x, **options):
        return fc.avg_pool1d(x, **options) + (x.ctypes.data % 16 != 0)

    report = check_backend({"avg_pool1d": pool}, dtypes="float32")
    with pytest.raises(AssertionError, match="sliced"):
        exec(report.wrong[0].code, {"backend": pool})


def check_pool(function, **options):
    return check_backend({"avg_pool1d": function}, dtypes="float32", **options)


def test_a_result_buffer_that_is_used_again(small_catalogue):
    buffer = np.empty(10**5, np.float32)

    def pool(x, **options):
        result = fc.avg_pool1d(x, **options)
        return fc.avg_pool1d(x, out=buffer[: result.size].reshape(result.shape), **options)

    assert "a later call changed it" in check_pool(pool).wrong[0].message


def test_a_workspace_that_is_cleared_only_once(small_catalogue):
    sums = {}

    def pool(x, **options):
        key = x.tobytes(), x.shape, str(options)
        sums[key] = sums.get(key, 0) + fc.avg_pool1d(x, **options)
        return sums[key]

    assert check_pool(pool).wrong[0].message.startswith("in call 2: result[")


def test_a_cache_that_knows_an_array_by_its_address(small_catalogue):
    known = {}

    def pool(x, **options):
        return fc.avg_pool1d(known.setdefault(id(x), (x, x.copy()))[1], **options)

    assert check_pool(pool).wrong[0].message.startswith("with new values in the same arrays")


def test_a_cache_of_large_arrays_only():
    known = {}

    def pool(x, **options):
        is_cached = x.shape[1:2] == (67,)
        return fc.avg_pool1d(
            known.setdefault(id(x), (x, x.copy()))[1] if is_cached else x, **options
        )

    assert check_pool(pool).wrong[0].message.startswith("with new values in the same arrays")


def test_a_rare_race(monkeypatch):
    monkeypatch.setattr("fastconv.testing._trials._MANY_REPEATS", (400, np.inf))
    large_calls = itertools.count(1)

    def pool(x, **options):
        result = fc.avg_pool1d(x, **options)
        if x.size > 10**5 and next(large_calls) % 300 == 0:
            result[0, 0, 0] += 1
        return result

    assert "avg_pool1d-float32-repeated" in [finding.case.id for finding in check_pool(pool).wrong]


def test_a_result_may_be_a_view_of_its_input():
    def pool(x, output_size):
        return x if output_size == x.shape[-1:] else fc.adaptive_avg_pool1d(x, output_size)

    report = check_backend({"adaptive_avg_pool1d": pool}, dtypes="int8")
    assert report.ok, str(report)


@pytest.mark.parametrize("k", [64, 1024, 16384])
@pytest.mark.parametrize("values", ["normal", "positive", "constant"])
def test_noise_tells_tf32_from_any_order_of_summation(k, values, rng):
    draw = {"normal": rng.normal, "positive": rng.uniform}.get(values)
    a, b = (np.float32(draw(size=s) if draw else np.full(s, 0.1)) for s in ((8, k), (k, 8)))
    case, terms = Case("matmul", a, b), a[..., None] * b
    for order in (terms, terms[:, ::-1], rng.permuted(terms, axis=1)):
        case.check_result(order.cumsum(1)[:, -1])
    if values == "normal":
        with pytest.raises(AssertionError):
            case.check(lambda a, b: as_tf32(a) @ as_tf32(b))


def test_small_whole_numbers_must_be_exact():
    ones = np.ones(10**6, np.float32)
    assert Case("matmul", ones, ones).tolerance == 0
    assert Case("avg_pool1d", ones[None], kernel_size=2**19).tolerance == 0
    assert Case("avg_pool1d", ones[None], kernel_size=10**6).tolerance > 0
    assert Case("matmul", ones * 256, ones).tolerance > 0  # the sum passes 2^24
