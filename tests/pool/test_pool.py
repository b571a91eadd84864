"""Maximum and average pooling, against the reference and in their corners."""

import inspect
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from tests.pool.checks import check, with_ties_and_holes
from tests.routes import small_blocks
from tests.support import FLOATS, INTEGERS, interleaved, random_array

NUMBERS = FLOATS + INTEGERS
HUGE = 2**70


@st.composite
def arrays(draw):
    rank = draw(st.integers(1, 3))
    spatial = [draw(st.integers(1, (200, 40, 9)[rank - 1])) for _ in range(rank)]
    shape = (draw(st.integers(1, 2)), draw(st.sampled_from([1, 2, 3, 4, 17, 70])), *spatial)
    make = draw(st.sampled_from([random_array, with_ties_and_holes]))
    dtype = draw(st.sampled_from(FLOATS + NUMBERS))
    x = make(np.random.default_rng(math.prod(shape)), shape, dtype)
    return interleaved(x) if draw(st.booleans()) else x


@st.composite
def windows(draw, spatial):
    axes = []
    for size in spatial:
        kernel = draw(st.sampled_from([1, 2, 3, 4, 5, 8, 13, size]))
        dilation = draw(st.sampled_from([1, 1, 1, 2, 3]))
        begin = draw(st.integers(0, kernel + 1))
        end = max(draw(st.integers(0, kernel)), (kernel - 1) * dilation + 1 - size - begin)
        axes.append((kernel, draw(st.sampled_from([1, 2, 3, kernel, 21])), (begin, end), dilation))
    options = dict(zip(("kernel_size", "stride", "padding", "dilation"), zip(*axes)))
    ceil_mode = draw(st.sampled_from([False, True, "full"]))
    return options | {"ceil_mode": ceil_mode, "ignore_nan": draw(st.booleans())}


@settings(max_examples=200)
@given(arrays(), st.booleans(), st.data())
def test_maxima_match_the_reference(x, indices, data):
    check("max_pool", x, **data.draw(windows(x.shape[2:])), return_indices=indices)


@settings(max_examples=200)
@given(arrays(), st.booleans(), st.sampled_from([None, None, None, 7, -3]), st.data())
def test_averages_match_the_reference(x, count_include_pad, divisor, data):
    options = data.draw(windows(x.shape[2:]))
    if divisor and x.dtype in FLOATS:  # keeps the quotient, and so its error, as small as a mean
        divisor *= math.prod(options["kernel_size"])
    check("avg_pool", x, **options, count_include_pad=count_include_pad, divisor_override=divisor)


@settings(max_examples=80)
@given(arrays(), st.data())
def test_adaptive_pooling_matches_the_reference(x, data):
    sizes = [data.draw(st.none() | st.integers(0, size + 3)) for size in x.shape[2:]]
    check("adaptive_avg_pool", x, sizes)
    check("adaptive_max_pool", x, sizes, data.draw(st.booleans()))


@pytest.mark.parametrize("dtype", [*NUMBERS, np.dtype(bool)], ids=str)
@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1), (4, 4, 0), (5, 3, 2), (11, 1, 5)])
def test_common_windows_in_every_dtype_and_layout(rng, dtype, window):
    planar, many = (random_array(rng, (1, c, 12, w), dtype) for c, w in ((3, 132), (67, 12)))
    for x in (planar, interleaved(planar), interleaved(many)):
        check("max_pool", x, *window)
        check("max_pool", x, *window, return_indices=True)
        if dtype.kind != "b":
            check("avg_pool", x, *window, count_include_pad=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int64])
@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((1, 2, 70, 90), ((70, 90),)),
        ((1, 3, 40, 50), (25, 1, 12)),
        ((1, 1, 9000), (4001, 700, 3000)),
        ((1, 300, 9, 9), (3, 2, 1)),
        ((1, 2, 14, 15, 16), (9, 3, 2)),
        ((2, 2, 9, 301), (3, 2, 1)),
        ((1, 3, 5, 6, 150), (2,)),
    ],
)
@small_blocks()
def test_blocks_and_sections_leave_no_seams(rng, shape, window, dtype):
    planar = random_array(rng, shape, dtype)
    for x in (planar, interleaved(planar)):
        check("max_pool", x, *window)
        check("max_pool", x, *window, return_indices=True)
        check("avg_pool", x, *window)


@pytest.mark.parametrize("big", [2**33, HUGE])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_loops_run_over_the_data_not_the_window(rng, big, dtype):
    x = random_array(rng, (1, 2, 9), dtype)
    for options in (
        {"kernel_size": 2 * big + 1, "stride": 1, "padding": big},
        {"kernel_size": big + 2, "stride": big, "padding": 2 * big},
        {"kernel_size": 3, "stride": 2, "padding": big, "dilation": big},
    ):
        check("max_pool", x, **options, return_indices=True)
        check("avg_pool", x, **options)
        check("avg_pool", x, **options, count_include_pad=False)


@pytest.mark.parametrize("padding", [2**40, 2**58])
def test_an_empty_batch_visits_no_window(padding):
    means = fastconv.avg_pool1d(np.zeros((0, 1, 1), np.float32), 1, padding=padding)
    assert means.shape == (0, 1, 2 * padding + 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("window", [(2, 2), (3, 2), (3, 1), (4, 3), (5, 1), (7, 7)])
def test_a_nan_wins_from_every_tap(rng, dtype, window):
    planar = random_array(rng, (1, 49, 14, 42), dtype)
    for channel in range(49):
        planar[0, channel, channel // 7, channel % 7 :: 21] = np.nan
    for x in (planar, interleaved(planar), interleaved(planar[:, :3])):
        check("max_pool", x, *window)
        check("max_pool", x, *window, return_indices=True)


@pytest.mark.parametrize("ceil_mode", [False, True, "full"])
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_the_wide_edges_of_dilated_windows(rng, stride, ceil_mode):
    planar = random_array(rng, (1, 17, 20, 71), np.float32)
    options = {"stride": stride, "padding": (6, 11), "dilation": (5, 9), "ceil_mode": ceil_mode}
    for x in (planar, interleaved(planar)):
        for kernel in (2, 3):
            check("max_pool", x, kernel, **options, return_indices=True)
            check("avg_pool", x, kernel, **options)
            check("avg_pool", x, kernel, **options, count_include_pad=False)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("taps", [128, 129, 257, 32768, 32769])
def test_sums_of_bytes_widen_in_time(dtype, taps):
    limits = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    assert fastconv.avg_pool1d(np.repeat(np.array(limits, dtype), taps), taps).tolist() == limits


@pytest.mark.parametrize("outlier", [np.nan, np.inf, 1e30])
def test_an_outlier_stays_in_its_own_large_windows(outlier):
    x = np.ones((90, 100), np.float32)
    x[40, 50] = outlier
    touched = np.zeros(x.shape, bool)
    touched[25:56, 35:66] = True
    means = fastconv.avg_pool2d(x, 31, 1, 15, count_include_pad=False)
    np.testing.assert_array_equal(means != 1, touched)
    np.testing.assert_array_equal(fastconv.max_pool2d(x, 31, 1, 15) != 1, touched)


@pytest.mark.parametrize("shape", [(3_000_000,), (1500, 1500), (256, 4096), (128, 128, 128)])
def test_a_long_average_stays_accurate(shape):
    x = np.full(shape, 0.1, np.float32)
    mean = getattr(fastconv, f"adaptive_avg_pool{x.ndim}d")(x, 1)
    np.testing.assert_allclose(mean, 0.1, rtol=1e-6)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_averages_round_to_even_and_never_overflow(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([0, 1, 1, 2, high, high, high, high - 1, low, low], dtype)
    assert fastconv.avg_pool1d(x, 2).tolist() == [0, 2, high, high - 1, low]
    assert fastconv.avg_pool1d(x, 2, divisor_override=1).tolist() == [1, 3, high, high, low]


@pytest.mark.parametrize(
    ("dtype", "taps"), [("u1", 9), ("i1", 127), ("u1", 8191), ("u2", 31), ("i2", 33), ("u2", 999)]
)
def test_integer_means_next_to_a_tie_round_the_right_way(dtype, taps):
    means = np.linspace(np.iinfo(dtype).min, np.iinfo(dtype).max - 1, 255).astype(dtype)
    for raised in (taps // 2, taps // 2 + 1):
        x = means[:, None] + (np.arange(taps) < raised).astype(dtype)
        expected = means + (raised > taps / 2)
        np.testing.assert_array_equal(fastconv.avg_pool1d(x, taps)[:, 0], expected)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8"])
@pytest.mark.parametrize("taps", [2**21 - 1, 2**21])
def test_means_beyond_the_digits_of_a_double_round_the_right_way(dtype, taps):
    for mean in (np.iinfo(dtype).min + 1, np.iinfo(dtype).max - 1):
        x = np.full(taps + 2, mean, dtype)
        x[-(taps // 2) - 1 :] += 1  # the windows hold one fewer than half of these, half, and more
        middle = mean + (taps % 2 == 0 and mean % 2)
        assert fastconv.avg_pool1d(x, taps, 1).tolist() == [mean, middle, mean + 1]


@pytest.mark.parametrize("shape", [(2, 3, 17, 300), (3, 2, 3, 70), (2, 17, 7, 9), (1, 5, 35, 35)])
@pytest.mark.parametrize("padding", [0, 1, ((0, 2), (2, 0))])
def test_three_by_three_windows_at_stride_one(rng, shape, padding):
    for dtype in (np.float32, np.uint8):
        planar = with_ties_and_holes(rng, shape, dtype)
        for x in (planar, interleaved(planar)):
            check("max_pool", x, 3, 1, padding)
            check("avg_pool", x, 3, 1, padding, count_include_pad=False)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_zeros_tie_and_keep_their_sign(dtype):
    x = np.array([-0.0, 0.0, 0.0, -0.0], dtype)
    values, indices = fastconv.max_pool1d(x, 2, return_indices=True)
    assert np.signbit(values).tolist() == [True, False]
    assert indices.tolist() == [0, 2]


@pytest.mark.parametrize("window", [(3, 2, 1), (31, 1, 15), ((700, 900),)])
def test_bits_do_not_depend_on_the_threads(rng, set_threads, window):
    x = rng.standard_normal((700, 900), np.float32)
    results = set()
    for threads in (1, 2, 3, 16):
        set_threads(threads)
        results.add(fastconv.avg_pool2d(x, *window).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("window", [(4,), (100_001, 1, 50_000), (6_000_000,)])
def test_scratch_is_bounded_for_a_long_signal(set_threads, window):
    set_threads(1)
    x = np.ones(6_000_000, np.float32)
    tracemalloc.start()
    means = fastconv.avg_pool1d(x, *window, count_include_pad=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - means.nbytes < 8 << 20
    assert (means == 1).all()


def test_results_keep_the_axes_and_memory_order(rng):
    x = random_array(rng, (2, 3, 8, 10), np.float32)
    expected = reference.max_pool2d(x, 2)
    assert fastconv.max_pool2d(interleaved(x), 2).strides == interleaved(expected).strides
    photo = fastconv.max_pool2d(np.moveaxis(x[0], 0, -1), 2, channels_last=True)
    np.testing.assert_array_equal(photo, np.moveaxis(expected[0], 0, -1))
    np.testing.assert_array_equal(fastconv.max_pool2d(x[1, 2], 2), expected[1, 2])
    check("max_pool", x[:, ::2, ::-1, 1:], 3, 2, "same")


def test_out_may_be_strided_or_the_input(rng):
    x = random_array(rng, (2, 9, 40), np.float32)
    expected = reference.max_pool2d(x, 3, 1, 1, return_indices=True)
    out = (x, np.empty((2, 9, 80), np.int64)[..., ::2])
    got = fastconv.max_pool2d(x, 3, 1, 1, return_indices=True, out=out)
    assert got[0] is out[0] and got[1] is out[1]
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("shape", [(0, 2, 4), (2, 0, 4), (2, 2, 0)])
def test_empty_arrays(shape):
    x = np.zeros(shape, np.float32)
    check("max_pool", x, 2, 1, 1, return_indices=True)
    check("avg_pool", x, 2, 1, 1)
    check("adaptive_avg_pool", x, 3)


@pytest.mark.parametrize(
    ("name", "options", "error", "message"),
    [
        ("max_pool1d", {"kernel_size": 0}, ValueError, "kernel_size"),
        ("max_pool1d", {"kernel_size": 2.0}, TypeError, "kernel_size"),
        ("max_pool1d", {"padding": -1}, ValueError, "padding"),
        ("max_pool1d", {"padding": HUGE}, MemoryError, "cannot fit"),
        ("max_pool1d", {"return_indices": True, "out": np.empty(2)}, TypeError, "pair"),
        ("avg_pool1d", {"ceil_mode": "yes"}, ValueError, "ceil_mode"),
        ("avg_pool1d", {"divisor_override": 0}, ValueError, "divisor_override"),
        ("avg_pool1d", {"x": np.ones(4, bool)}, TypeError, "astype"),
        ("avg_pool1d", {"out": np.empty(3)}, ValueError, "out has shape"),
    ],
)
def test_bad_arguments_are_named(name, options, error, message):
    with pytest.raises(error, match=message):
        getattr(fastconv, name)(**{"x": np.ones(4), "kernel_size": 2} | options)


@pytest.mark.parametrize("name", [name for name in reference.__all__ if "pool" in name])
def test_functions_pickle_and_share_their_twins_parameters(name):
    function = getattr(fastconv, name)
    assert pickle.loads(pickle.dumps(function)) is function
    ours, twins = (inspect.signature(f).parameters for f in (function, getattr(reference, name)))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in twins.values()
    ]


def test_values_and_indices_need_an_array_each():
    shared = np.zeros(2, np.int64)
    with pytest.raises(ValueError, match="overlap"):
        fastconv.max_pool1d(np.arange(4), 2, return_indices=True, out=(shared, shared))
    assert not shared.any()


@pytest.mark.parametrize("library", [fastconv, reference])
def test_a_result_that_cannot_fit_is_refused_at_once(library):
    with pytest.raises(MemoryError):
        library.max_pool1d(np.ones(1), 1, padding=2**50)
