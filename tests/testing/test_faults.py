"""The checker passes right backends, and catches planted faults."""

import ml_dtypes
import numpy as np
import pytest

import fastconv as fc
from fastconv.testing import check_backend

pytestmark = pytest.mark.usefixtures("small_catalogue")

PLANTED = []


def planted(op, dtype, case, verdict="wrong"):
    """Register a faulty `op`, which the named case must expose."""

    def register(function):
        PLANTED.append(pytest.param(function, op, dtype, case, verdict, id=function.__name__))
        return function

    return register


@planted("conv2d", "float32", "tiny")
def flipped_kernel(x, weight, *bias, **options):
    return fc.conv2d(x, weight[..., ::-1, ::-1], *bias, **options)


@planted("conv3d", "float32", "stride")
def swapped_strides(*arrays, stride=(1, 1, 1), **options):
    return fc.conv3d(*arrays, stride=(stride[0], stride[2], stride[1]), **options)


@planted("conv1d", "float32", "same_even_kernel")
def same_pads_the_wrong_end(*arrays, padding=0, **options):
    return fc.conv1d(*arrays, padding="same_lower" if padding == "same" else padding, **options)


@planted("conv2d", "float32", "width_17")
def skipped_tail(*arrays, **options):
    result = fc.conv2d(*arrays, **options)
    if result.shape[-1] > 16:
        result[..., result.shape[-1] // 16 * 16 :] = 0
    return result


@planted("conv2d", "float32", "channels_last_memory")
def ignored_strides(x, *others, **options):
    return fc.conv2d(x.ravel("K").reshape(x.shape), *others, **options)


@planted("conv2d", "float32", "channels_last_weight")
def ignored_weight_strides(x, weight, *bias, **options):
    return fc.conv2d(x, weight.ravel("K").reshape(weight.shape), *bias, **options)


@planted("conv2d", "float32", "depthwise_all_options")
def depthwise_forgets_the_bias(x, weight, bias=None, groups=1, **options):
    is_depthwise = groups > 1 and weight.shape[1] == 1
    return fc.conv2d(x, weight, None if is_depthwise else bias, groups=groups, **options)


@planted("conv2d", "float32", "pointwise_all_options")
def pointwise_forgets_the_stride(x, weight, *bias, stride=1, **options):
    return fc.conv2d(x, weight, *bias, stride=1 if weight[0, :1].size == 1 else stride, **options)


@planted("conv1d", "float64", "plain")
def float32_inside(*arrays, **options):
    return fc.conv1d(*(a.astype(np.float32) for a in arrays), **options).astype(np.float64)


@planted("conv_transpose1d", "float32", "output_padding_uncovers")
def output_padding_adds_zeros(*arrays, output_padding=(0,), **options):
    result = fc.conv_transpose1d(*arrays, **options)
    return np.pad(result, [(0, 0)] * (result.ndim - 1) + [(0, *output_padding)])


@planted("conv_transpose2d", "float32", "stride_over_kernel")
def bias_only_under_taps(x, weight, *bias, **options):
    reached = fc.conv_transpose2d(np.ones_like(x), np.ones_like(weight), **options) > 0
    return fc.conv_transpose2d(x, weight, *bias, **options) * reached


@planted("conv1d", "float32", "inf_weight", "differs")
def padding_is_skipped(x, weight, *bias, **options):
    result = fc.conv1d(x, weight, *bias, **options)
    return np.nan_to_num(result, posinf=np.inf) if np.isinf(weight).any() else result


@planted("matmul", "float16", "plain")
def float16_accumulator(a, b):
    a_parts, b_parts = np.array_split(a, 8, -1), np.array_split(b, 8, -min(b.ndim, 2))
    return sum(map(fc.matmul, a_parts, b_parts))


@planted("matmul", "float32", "plain")
def tensor_float_32(a, b):
    return fc.matmul(*((m.view(np.uint32) >> 13 << 13).view(np.float32) for m in (a, b)))


@planted("matmul", "bfloat16", "plain")
def truncated_result(a, b):
    wide = np.asarray(fc.matmul(a, b, dtype=np.float32))
    return np.asarray(wide.view(np.uint32) >> 16, np.uint16).view(ml_dtypes.bfloat16)


@planted("matmul", "bfloat16", "large_values")
def bfloat16_through_float16(a, b):
    return fc.matmul(a.astype(np.float16), b.astype(np.float16), dtype=np.float32).astype(a.dtype)


@planted("matmul", "float32", "many_tiles")
def only_the_first_row_and_column_of_tiles(a, b):
    result = fc.matmul(a, b)
    if result.ndim == 2:
        result[128:, 128:] = 0
    return result


@planted("matmul", "float32", "long_sum")
def lost_end_of_a_long_sum(a, b):
    return fc.matmul(a[:, :-1], b[:-1]) if a.shape[-1] > 1024 else fc.matmul(a, b)


@planted("matmul", "uint8", "mixed_signs")
def saturated_pairs(a, b):
    if a.dtype == b.dtype:
        return fc.matmul(a, b)
    pairs = (fc.matmul(a[:, k : k + 2], b[k : k + 2]) for k in range(0, len(b), 2))
    return sum(pair.clip(-(2**15), 2**15 - 1) for pair in pairs)


@planted("matmul", "int64", "plain")
def integers_through_floats(a, b):
    return fc.matmul(a.astype(float), b.astype(float)).astype(np.int64)


@planted("matmul", "int8", "plain", "differs")
def narrow_product(a, b):
    return a @ b


@planted("max_pool2d", "float32", "ceil_mode")
def ignored_ceil_mode(x, ceil_mode=False, **options):
    return fc.max_pool2d(x, **options)


@planted("max_pool1d", "float32", "last_window", "differs")
def kept_last_window(x, ceil_mode=False, **options):
    return fc.max_pool1d(x, ceil_mode=ceil_mode and "full", **options)


@planted("max_pool3d", "float16", "nan", "differs")
def dropped_nan(x, **options):
    return fc.max_pool3d(x, ignore_nan=True, **options)


@planted("max_pool1d", "float32", "nan")
def nan_poisons_the_row(x, **options):
    return fc.max_pool1d(x + 0 * np.where(np.isnan(x), x, 0).sum(), **options)


@planted("adaptive_max_pool1d", "int32", "tied_indices")
def equal_maxima_keep_a_sentinel(x, output_size, return_indices=False):
    values, first = fc.adaptive_max_pool1d(x, output_size, True)
    _, last = last_of_equal_maxima(x, output_size, True)
    is_tied = (first != last) & (x.shape[-1] % output_size[0] == 0)
    return (values, np.where(is_tied, 2**31 - 1, first)) if return_indices else values


@planted("max_pool1d", "int8", "negative_padding")
def padding_counts_as_zero(x, padding=(0,), **options):
    return fc.max_pool1d(np.pad(x, [(0, 0)] * (x.ndim - 1) + [padding * 2]), **options)


@planted("max_pool1d", "float32", "lowest")
def maximum_starts_too_high(x, **options):
    return fc.max_pool1d(np.where(x == -np.inf, x, np.maximum(x, -1e38)), **options)


@planted("max_pool2d", "int8", "many_tiles_indices")
def indices_in_a_byte(x, return_indices=False, **options):
    values, indices = fc.max_pool2d(x, return_indices=True, **options)
    return (values, indices % 256) if return_indices else values


@planted("adaptive_max_pool2d", "float32", "even_indices")
def column_major_indices(x, output_size, return_indices=False):
    values, indices = fc.adaptive_max_pool2d(x.swapaxes(-1, -2), output_size[::-1], True)
    values, indices = values.swapaxes(-1, -2), indices.swapaxes(-1, -2)
    return (values, indices) if return_indices else values


@planted("adaptive_max_pool1d", "int32", "tied_indices", "differs")
def last_of_equal_maxima(x, output_size, return_indices=False):
    if not return_indices:
        return fc.adaptive_max_pool1d(x, output_size)
    values, indices = fc.adaptive_max_pool1d(x[..., ::-1], output_size, True)
    return values[..., ::-1], x.shape[-1] - 1 - indices[..., ::-1]


@planted("avg_pool2d", "float32", "ceil_mode", "differs")
def overhang_is_counted(x, **options):
    if options.get("count_include_pad", True):
        options.setdefault("divisor_override", int(np.prod(options["kernel_size"])))
    return fc.avg_pool2d(x, **options)


@planted("avg_pool2d", "float32", "ceil_mode_uncounted")
def overhang_is_counted_even_where_padding_is_not(x, kernel_size, **options):
    options.setdefault("divisor_override", int(np.prod(kernel_size)))
    return fc.avg_pool2d(x, kernel_size, **options)


@planted("max_pool1d", "float32", "plain_indices", "differs")
def int32_indices(x, return_indices=False, **options):
    values, indices = fc.max_pool1d(x, return_indices=True, **options)
    return (values, indices.astype(np.int32)) if return_indices else values


@planted("max_pool1d", "float32", "plain_indices")
def wrong_int32_indices(x, return_indices=False, **options):
    values, indices = int32_indices(x, True, **options)
    return (values, indices + 1) if return_indices else values


@planted("avg_pool1d", "float32", "huge_value")
def running_sum(x, kernel_size, **options):
    if options != {"stride": (1,)}:
        return fc.avg_pool1d(x, kernel_size, **options)
    (k,), sums = kernel_size, np.cumulative_sum(x, axis=-1, include_initial=True)
    return (sums[..., k:] - sums[..., :-k]) / k


@planted("adaptive_avg_pool1d", "float16", "large_values")
def sum_stored_in_float16(x, output_size):
    mean = fc.adaptive_avg_pool1d(x, output_size)
    return np.where(np.isinf(2 * mean), 2 * mean, mean)


@planted("adaptive_avg_pool1d", "uint8", "rounding", "differs")
def truncated_average(x, **options):
    return fc.adaptive_avg_pool1d(x.astype(float), **options).astype(x.dtype)


@planted("interpolate", "uint8", "2d_bilinear_up", "differs")
def truncated_blend(x, **options):
    return fc.interpolate(np.float32(x), **options).clip(0, 255).astype(x.dtype)


@planted("max_unpool2d", "float32", "tiny")
def uncleared_result(x, indices, **options):
    untouched = fc.max_unpool2d(np.ones_like(x), indices, **options) == 0
    return fc.max_unpool2d(x, indices, **options) + untouched * np.float32(1e-30)


@planted("grid_sample", "float32", "2d_bilinear_zeros_aligned")
def ignored_align_corners(x, grid, align_corners=False, **options):
    return fc.grid_sample(x, grid, **options)


@planted("grid_sample", "float32", "planar_grid")
def ignored_grid_strides(x, grid, **options):
    return fc.grid_sample(x, grid.ravel("K").reshape(grid.shape), **options)


@planted("grid_sample", "float32", "tails_3d_bicubic")
def bicubic_skips_the_last_channel(x, grid, **options):
    result = fc.grid_sample(x, grid, **options)
    result[:, 16:] *= options.get("mode") != "bicubic"
    return result


@planted("grid_sample", "float16", "wide_image")
def float16_coordinates(x, grid, **options):
    return fc.grid_sample(x, (grid + 1) - 1, **options)


@planted("grid_sample", "float32", "far_bilinear_border")
def overflowing_coordinates(x, grid, **options):
    return fc.grid_sample(x, np.where(grid > 2**31, -grid, grid), **options)


@planted("grid_sample", "uint8", "2d_bicubic_border")
def overshoot_wraps(x, grid, **options):
    wide = np.nan_to_num(fc.grid_sample(x.astype(float), grid, **options))
    return np.rint(wide).astype(np.int64).astype(x.dtype)


@planted("grid_sample", "float32", "ties", "differs")
def ties_away_from_zero(x, grid, **options):
    return fc.grid_sample(x, grid, ties="away", **options)


@planted("affine_grid", "float32", "3d")
def swapped_x_and_y(theta, **options):
    return fc.affine_grid(theta[:, ::-1], **options)


@pytest.mark.any_isa
@pytest.mark.parametrize(("function", "op", "dtype", "case", "verdict"), PLANTED)
def test_planted_fault_is_caught_and_reproduced(function, op, dtype, case, verdict):
    report = check_backend({op: function}, dtypes=dtype)
    assert bool(report.wrong) == (verdict == "wrong")
    findings = {finding.case.id: finding for finding in getattr(report, verdict)}
    code = findings[f"{op}-{dtype}-{case}"].code

    exec(code, {"backend": fc})
    with pytest.raises(AssertionError) as failure:
        exec(code, {"backend": {op: function}})
    assert str(failure.value).endswith(code.splitlines()[-1].removeprefix("# "))


def one_term_at_a_time(a, b):
    if b.ndim != 2 or a.shape[-1] == 0:
        raise NotImplementedError
    return np.cumsum(a[..., None] * b, axis=-2)[..., -1, :]


def bias_after_rounding(x, weight, bias=None, **options):
    result = fc.conv1d(x, weight, **options)
    return result if bias is None else result + bias[:, None]


def float32_coordinates(x, grid, align_corners=False, **options):
    lengths = np.float32(x.shape[:1:-1])
    with np.errstate(invalid="ignore"):
        pixels = (grid + 1) / 2 * (lengths - 1) if align_corners else ((grid + 1) * lengths - 1) / 2
    return fc.grid_sample(x, pixels, align_corners=align_corners, units="pixels", **options)


@pytest.mark.any_isa
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("op", "dtype", "function"),
    [
        ("matmul", "float32", one_term_at_a_time),
        ("matmul", "float64", one_term_at_a_time),
        ("conv1d", "bfloat16", bias_after_rounding),
        ("grid_sample", "float32", float32_coordinates),
    ],
)
def test_honest_rounding_is_no_fault(op, dtype, function, seed):
    report = check_backend({op: function}, dtypes=dtype, seed=seed)
    assert report.ok, str(report)
