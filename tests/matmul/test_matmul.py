"""Matrix products against the reference, for every dtype, stride and family of shapes."""

import itertools
import math
from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastconv import MatMul, MatMulAxes, get_isa, matmul, qmatmul, reference
from fastconv._core import isa
from fastconv._matmul import kernel, run
from tests.routes import forcing, routes_taken, small_blocks
from tests.support import (
    BFLOAT16,
    EDGE_SIZES,
    FLOATS,
    INTEGERS,
    epsilon,
    random_array,
    scratch_per_thread,
)

# Paired products have another bound on their error, and tests of their own.
ROUTES = {route.name: route for route in kernel.ROUTES if route.name != "paired"}
PAIRS = [(dtype, dtype) for dtype in FLOATS + INTEGERS] + [
    ("u1", "i1"),
    ("i1", "u1"),
    ("u1", "i2"),
    ("u2", "i2"),
    ("i4", "u4"),
    ("u1", "u8"),
    ("u1", "f4"),
    ("i8", "f2"),
    ("f2", BFLOAT16),
    ("f4", "f8"),
]


def check(actual, a, b, **options):
    """Integers are exact; floats are within the rounding of the sum and of the result's dtype."""
    expected = reference.matmul(a, b, **options)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.kind in "iu":
        np.testing.assert_array_equal(actual, expected)
        return
    axes = options.get("axes")
    size = reference.matmul(np.abs(a.astype("f8")), np.abs(b.astype("f8")), axes=axes)
    k = a.shape[axes.a_k if axes else -1]
    summing = epsilon(np.float64 if actual.dtype == np.float64 else np.float32)
    expected = expected.astype("f8")
    bound = summing * (2 + math.sqrt(k)) * size + epsilon(actual.dtype) * np.abs(expected)
    bound += 2.0**-24 * (actual.itemsize == 2)
    assert (np.abs(actual.astype("f8") - expected) <= bound).all()


def restride(rng, array):
    """The same values, with the axes stored in any order, and perhaps spaced out or flipped."""
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, 1, 1, -1, 2], array.ndim)
    memory = np.zeros([array.shape[axis] * abs(steps[axis]) for axis in order], array.dtype)
    view = memory.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]
    view[...] = array
    return view


@st.composite
def products(draw):
    sizes = st.sampled_from([*EDGE_SIZES, 1, 2, 100, 130])
    m, n, k = draw(sizes), draw(sizes), draw(sizes | st.sampled_from([0, 600]))
    batch = draw(st.lists(st.integers(1, 4), max_size=2))
    shapes, places = [], []
    for matrix in ((m, k), (k, n)):
        own = [draw(st.sampled_from([size, size, 1])) for size in batch[draw(st.integers(0, 1)) :]]
        place = draw(st.permutations(range(len(own) + 2)))[:2]
        shapes.append(np.moveaxis(np.empty((*own, *matrix), bool), (-2, -1), place).shape)
        places += place
    places += draw(st.permutations(range(max(map(len, shapes)))))[:2]
    return *shapes, MatMulAxes(*places), np.random.default_rng(draw(st.integers(0, 999)))


@pytest.mark.parametrize(("a_dtype", "b_dtype"), PAIRS)
@settings(max_examples=25)
@given(products(), st.booleans(), st.booleans())
def test_matches_reference(a_dtype, b_dtype, case, fused, strided):
    a_shape, b_shape, axes, rng = case
    a, b = random_array(rng, a_shape, a_dtype), random_array(rng, b_shape, b_dtype)
    options = {"axes": axes}
    out = reference.matmul(a, b, **options)
    if fused:
        bias_shape = [rng.choice([1, size]) for size in out.shape]
        options["bias"] = random_array(rng, bias_shape, out.dtype)
        options["clip"] = tuple(sorted(rng.choice(out.ravel(), 2)))
    if strided:
        a, b, out = (restride(rng, array) for array in (a, b, np.zeros_like(out)))
    check(matmul(a, b, **options, out=out if strided else None), a, b, **options)
    check(MatMul(a=a, **options)(b), a, b, **options)
    check(MatMul(b=b, **options)(a), a, b, **options)


SHAPES = {
    "many blocks": ((150, 1100), (1100, 330)),
    "tall": ((1700, 600), (600, 20)),
    "wide": ((30, 5), (5, 4500)),
    "one row": ((1, 300), (300, 2101)),
    "one row, short rows of B": ((1, 3000), (3000, 70)),
    "weighted sum of triples": ((3001,), (3001, 3)),
    "weighted sum of quadruples": ((3001,), (3001, 4)),
    "triples by column": ((3001, 3), (3,)),
    "batch of columns": ((9, 33), (50, 33, 1)),
    "few rows": ((7, 90), (90, 1000)),
    "one column": ((301, 4500), (4500, 1)),
    "points": ((5000, 3), (3, 3)),
    "deep k": ((2, 9, 20001), (2, 20001, 21)),
    "dot": ((70001,), (70001,)),
    "tiny batch": ((3001, 4, 4), (3001, 4, 4)),
    "short last batch axis": ((500, 2, 3, 5), (500, 1, 5, 2)),
    "shared right": ((40, 9, 33), (33, 17)),
    "shared left": ((9, 33), (40, 33, 17)),
    "row by batch": ((33,), (5, 33, 17)),
    "batch by column": ((5, 17, 33), (33,)),
    "batch of rows": ((50, 1, 33), (33, 17)),
    "no rows": ((0, 3), (3, 4)),
    "no batch": ((0, 2, 3), (3, 4)),
}


@pytest.mark.parametrize("dtype", ["f4", "f8", BFLOAT16, "i1", "u1", "i2"])
@pytest.mark.parametrize("case", SHAPES)
def test_shape_families(case, dtype, rng, set_threads):
    a, b = (random_array(rng, shape, dtype) for shape in SHAPES[case])
    result = matmul(a, b, bias=1)
    check(result, a, b, bias=1)
    check(matmul(np.asfortranarray(a), np.asfortranarray(b)), a, b)
    check(MatMul(a=a)(b), a, b)
    check(MatMul(b=b)(a), a, b)
    for threads in (1, 3):
        set_threads(threads)
        assert matmul(a, b, bias=1).tobytes() == result.tobytes()


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i1", BFLOAT16])
@settings(max_examples=15)
@given(products(), st.booleans())
def test_every_route_on_any_shape(route, dtype, case, has_seams):
    a_shape, b_shape, axes, rng = case
    a, b = random_array(rng, a_shape, dtype), random_array(rng, b_shape, dtype)
    options = {
        "axes": axes,
        "bias": random_array(rng, axes.output_shape(a_shape, b_shape)[-1], dtype),
    }
    with forcing(route), small_blocks(8 * has_seams):
        check(matmul(a, b, **options), a, b, **options)
        check(MatMul(b=b, **options)(a), a, b, **options)


@pytest.mark.parametrize("name", ["panels", "streaming", "dots"])
@pytest.mark.parametrize("case", ["points", "one row", "one column", "dot", "tiny batch"])
def test_a_forced_route_runs_on_shapes_that_barely_suit_it(name, case, rng):
    a, b = (random_array(rng, shape, "i4") for shape in SHAPES[case])
    with forcing(ROUTES[name]):
        taken = routes_taken(kernel.ROUTES, lambda: check(matmul(a, b), a, b))
    assert taken == {name} or (name, case) in {("dots", "points"), ("dots", "tiny batch")}


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4", "i8"])
@pytest.mark.parametrize("m", [1, 2, 3])
def test_weighted_rows_of_any_length(dtype, m, rng):
    for k, n in [(1, 5), (3, 16), (4, 17), (23, 100), (1030, 67), (9, 9001)]:
        a, b = random_array(rng, (2, m, k), dtype), random_array(rng, (2, k, n), dtype)[:, ::-1]
        options = {"bias": random_array(rng, n, dtype), "clip": (0, None)}
        runs = ROUTES["weighted_rows"].runs
        with forcing(ROUTES["weighted_rows"]):
            check(matmul(a, b, **options), a, b, **options)
        assert ROUTES["weighted_rows"].runs > runs


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i4", "i8", BFLOAT16])
def test_narrow_rows_have_the_bits_of_the_tile(dtype, rng):
    for k, n, gap in itertools.product(range(1, 9), range(1, 9), (0, 1)):
        a = random_array(rng, (3, 37, k + gap), dtype)[..., :k]
        b, bias = random_array(rng, (3, k, n), dtype), random_array(rng, (3, 1, n), dtype)
        for options in ({}, {"bias": bias, "clip": (0, None)}, {"bias": bias[..., :1]}):
            with forcing(ROUTES["narrow"]):
                actual = matmul(a, b, **options)
                taken = routes_taken(kernel.ROUTES, partial(matmul, a, b, **options))
            check(actual, a, b, **options)
            with forcing(ROUTES["panels"]):
                expected = matmul(a, b, **options)
            assert taken != {"narrow"} or actual.tobytes() == expected.tobytes()


def test_each_route_is_the_cheapest_for_some_shape():
    operands = ([np.ones(shape, "f4") for shape in shapes] for shapes in SHAPES.values())
    taken = routes_taken(kernel.ROUTES, lambda: [matmul(a, b) for a, b in operands])
    assert taken == set(ROUTES) - ({"narrow"} if get_isa() == "baseline" else set())


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16])
def test_more_batch_axes_than_the_kernel_takes(dtype, rng):
    a, b = (
        random_array(rng, (2, 1, 3, 2, 1, 4, 2, 5), dtype),
        random_array(rng, (3, 3, 1, 2, 1, 5, 3), dtype),
    )
    bias = random_array(rng, (2, 1, 1, 1, 3), dtype)
    check(matmul(a, b), a, b)
    check(matmul(a, a.mT), a, a.mT)
    with forcing(ROUTES["panels"]):  # the route that packs
        for product, other in ((MatMul(a=a), b), (MatMul(b=b), a)):
            for _ in range(2):
                check(product(other), a, b)
            assert all(product._constant.packed.values()) and product._constant.packed
    np.testing.assert_array_equal(
        MatMul(b=b, bias=bias)(0 * a), np.broadcast_to(bias, (2, 3, 3, 2, 2, 4, 2, 3))
    )


@pytest.mark.parametrize("shape", [(3, 700, 3), (700, 3, 3), (2, 9, 1100)])
@pytest.mark.parametrize("varies", list(itertools.product([False, True], repeat=3)))
def test_bias_broadcasts_along_any_axes(shape, varies, rng):
    batch, m, n = shape
    a, b = random_array(rng, (batch, m, 2), "i2"), random_array(rng, (batch, 2, n), "i2")
    bias = random_array(rng, np.where(varies, shape, 1), "i2")
    options = {"bias": bias, "clip": (-(10**8), 10**8)}
    check(matmul(a, b, **options), a, b, **options)


@pytest.fixture(params=[True, False], ids=["dot instructions", "without them"])
def dot_instructions(request):
    extensions = isa.extensions if request.param else frozenset()
    caches = [run._check, run._dtypes]
    for cache in caches:
        cache.cache_clear()
    with mock.patch.object(isa, "extensions", extensions):
        yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize("a_dtype", ["i1", "u1", "i2"])
@pytest.mark.parametrize("b_dtype", ["i1", "u1", "i2"])
def test_extreme_integers_never_saturate(a_dtype, b_dtype, dot_instructions):
    a, b = (
        np.array([[np.iinfo(d).min], [np.iinfo(d).max]], d).repeat(67, 1)
        for d in (a_dtype, b_dtype)
    )
    check(matmul(a.repeat(20, 0), b.repeat(20, 0).T), a.repeat(20, 0), b.repeat(20, 0).T)
    check(matmul(a, b.T), a, b.T)


@pytest.mark.parametrize("dtype", FLOATS)
def test_non_finite_values_stay_in_their_rows_and_columns(dtype, rng, dot_instructions):
    a, b = random_array(rng, (20, 19), dtype), random_array(rng, (19, 21), dtype)
    a[3, -1], b[0, -1] = np.inf, np.nan
    result, expected = matmul(a, b).astype("f8"), reference.matmul(a, b).astype("f8")
    np.testing.assert_allclose(result, expected, atol=0.1)
    assert np.isnan(matmul(a, b, clip=(0, 1)).astype("f8")[:, -1]).all()


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16])
def test_every_16_bit_float_converts_and_rounds_as_in_numpy(dtype):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(-1, 1)
    with np.errstate(all="ignore"):
        wide = values.astype(np.float32)
        for word in (np.float32, np.float64):
            np.testing.assert_array_equal(matmul(values, np.ones((1, 1), word)), wide)
        for factor in (1.5, 0.3330078125):
            scale = np.full((1, 1), factor, dtype)
            expected = (wide * scale.astype(np.float32)).astype(dtype).astype(np.float32)
            normal = ~(np.abs(wide) < 1e-37)  # the bfloat16 instruction flushes subnormals
            np.testing.assert_array_equal(
                matmul(values, scale).astype("f4")[normal], expected[normal]
            )


@pytest.mark.parametrize(
    ("given", "wanted"), [("i1", "i8"), ("u1", "u4"), ("f2", "f4"), (BFLOAT16, "f4"), ("f4", "f8")]
)
def test_dtype_widens(given, wanted, rng):
    a, b = random_array(rng, (9, 70), given), random_array(rng, (70, 20), given)
    check(matmul(a, b, dtype=wanted), a, b, dtype=wanted)


@settings(max_examples=120)
@given(products(), st.tuples(*[st.sampled_from(["i1", "u1"])] * 3), st.booleans(), st.booleans())
def test_qmatmul_matches_reference(dot_instructions, case, dtypes, per_row, per_column):
    a_shape, b_shape, axes, rng = case
    a, b = random_array(rng, a_shape, dtypes[0]), random_array(rng, b_shape, dtypes[1])
    m, n = (a_shape[axes.a_m],) * per_row, (b_shape[axes.b_n],) * per_column
    options = {
        "axes": axes,
        "a_scale": rng.uniform(0.01, 0.1, m),
        "a_zero_point": random_array(rng, m, a.dtype),
        "b_scale": rng.uniform(0.01, 0.1, n),
        "b_zero_point": random_array(rng, n, b.dtype),
        "scale": 0.1 * (1 + a_shape[axes.a_k]),
        "zero_point": random_array(rng, (), dtypes[2]),
        "bias": rng.integers(-5000, 5000, axes.output_shape(a_shape, b_shape)[-1]),
        "dtype": dtypes[2],
    }
    np.testing.assert_array_equal(
        qmatmul(a, b, **options), reference.qmatmul(a, b, **options), strict=True
    )


LEVELS = {
    "a_scale": 1,
    "a_zero_point": 0,
    "b_scale": 1,
    "b_zero_point": 0,
    "scale": 2,
    "zero_point": 0,
}


@pytest.mark.parametrize("case", ["many blocks", "deep k", "tiny batch", "one column", "dot"])
def test_qmatmul_in_blocks(case, rng):
    a, b = (random_array(rng, shape, "u1") for shape in SHAPES[case])
    options = LEVELS | {"a_zero_point": 120, "b_zero_point": 131, "scale": 300 * a.shape[-1] ** 0.5}
    np.testing.assert_array_equal(qmatmul(a, b, **options), reference.qmatmul(a, b, **options))


def test_qmatmul_rounds_ties_to_even_and_saturates():
    a = np.array([[1], [3], [5], [-1], [127], [-128]], np.int8)
    result = qmatmul(a, np.array([[1, 4]], np.int8), **LEVELS)
    assert result.T.tolist() == [[0, 2, 2, 0, 64, -64], [2, 6, 10, -2, 127, -128]]


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "dtype"),
    [
        ((3000, 600), (600, 2500), "f2"),
        ((40, 100_000), (100_000, 40), "f8"),
        ((10**6, 4), (4, 4), "i1"),
    ],
)
def test_scratch_is_bounded(a_shape, b_shape, dtype):
    a, b = np.zeros(a_shape[::-1], dtype).T, np.zeros(b_shape, dtype)
    assert scratch_per_thread(lambda: matmul(a, b)) < 8e6


A = np.ones((2, 2), np.int8)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"b": np.ones((3, 2))}, ValueError, "sizes of k differ"),
        ({"a": np.ones((3, 2, 2)), "b": np.ones((4, 2, 2))}, ValueError, "broadcast"),
        ({"a": 2.0}, ValueError, "at least one axis"),
        ({"a": A.astype(bool)}, TypeError, "bool"),
        ({"a": A.astype("u8")}, TypeError, "no integer dtype"),
        ({"a": A.astype(complex)}, TypeError, "complex"),
        ({"dtype": "i2"}, TypeError, "does not widen"),
        ({"dtype": "u4"}, TypeError, "does not widen"),
        ({"dtype": "f4"}, TypeError, "never summed as floats"),
        ({"dtype": "foo"}, TypeError, "dtype must be"),
        ({"bias": np.nan}, ValueError, "bias holds NaN"),
        ({"clip": (2**60 + 1, 2**60)}, ValueError, "low <= high"),
        ({"axes": (0, 1)}, TypeError, "MatMulAxes"),
        ({"axes": MatMulAxes.default(3)}, ValueError, "a_k"),
        ({"bias": np.ones(3)}, ValueError, "bias has shape"),
        ({"clip": 1}, TypeError, "pair"),
        ({"clip": ("a", "b")}, TypeError, "pair"),
        ({"clip": (2, 1)}, ValueError, "low <= high"),
        ({"clip": (np.nan, 1)}, ValueError, "low <= high"),
        ({"clip": (0.5, 1)}, ValueError, "whole numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        matmul(**{"a": A, "b": A, **arguments})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a": A.astype("i2")}, TypeError, "int8 or uint8"),
        ({"dtype": "i4"}, TypeError, "int8 or uint8"),
        ({"a_scale": [1, 2, 3]}, ValueError, r"a_scale has shape \(3,\)"),
        ({"b_scale": np.nan}, ValueError, "finite"),
        ({"a_scale": 1e30, "b_scale": 1e30}, ValueError, "finite"),
        ({"b_zero_point": None}, TypeError, "b_zero_point must be a number"),
        ({"scale": 0}, ValueError, "zero"),
        ({"a_zero_point": 200}, ValueError, "must fit int8"),
        ({"zero_point": 0.5}, TypeError, "integers"),
        ({"bias": [2**40, 0]}, ValueError, "must fit int32"),
    ],
)
def test_bad_quantisation_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        qmatmul(**{"a": A, "b": A, **LEVELS, **arguments})


def test_scales_may_keep_their_dims():
    flat = {**LEVELS, "a_scale": [1.0, 2.0], "b_scale": [3.0, 5.0]}
    kept = {**LEVELS, "a_scale": [[1.0], [2.0]], "b_scale": [[3.0, 5.0]]}
    np.testing.assert_array_equal(qmatmul(A, A, **kept), reference.qmatmul(A, A, **flat))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"b": 3.0}, ValueError, "at least one axis"),
        ({"b": A > 0}, TypeError, "bool"),
        ({"b": A, "axes": (0, 1, 5, 6, 0, 1)}, ValueError, "b_k=5"),
        ({"a": A, "dtype": complex}, TypeError, "complex"),
        ({"b": A, "bias": np.ones(5)}, ValueError, "bias has shape"),
    ],
)
def test_a_hopeless_operator_is_refused_when_made(arguments, error, message):
    with pytest.raises(error, match=message):
        MatMul(**arguments)


def test_a_broadcast_out_holds_no_running_sums():
    out = np.lib.stride_tricks.as_strided(np.zeros(16), (40, 16), (0, 8))
    assert (matmul(np.ones((40, 2000)), np.ones((2000, 16)), out=out) == 2000).all()
