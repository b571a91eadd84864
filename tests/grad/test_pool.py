import math
from functools import partial

import numpy as np
import pytest

import fastconv
from fastconv import grad
from fastconv.grad import _pooling
from tests.dice import Dice
from tests.grad.support import (
    assert_adjoint,
    assert_like,
    assert_matches_finite_differences,
    random_dy,
)
from tests.operations import draw
from tests.routes import small_blocks
from tests.support import scratch_per_thread


def test_worked_cases():
    x = np.float32([1, 7, 7, 2])
    assert grad.avg_pool1d(np.float32([6, 6]), x, 3, 3, ceil_mode=True).tolist() == [2, 2, 2, 6]
    assert grad.max_pool1d(np.float32([1, 10, 100]), x, 2, 1).tolist() == [0, 11, 100, 0]
    assert grad.min_pool1d(np.float32([1, 10, 100]), x, 2, 1).tolist() == [1, 10, 0, 100]


@pytest.mark.parametrize("ignore_nan", [False, True])
@pytest.mark.parametrize("name", ["max_pool2d", "min_pool2d"])
def test_an_extreme_goes_to_the_cell_that_its_index_names(rng, name, ignore_nan):
    x = rng.choice([0, -0.0, 1, np.inf, -np.inf, np.nan], (20, 37))
    options = {"kernel_size": 3, "stride": 2, "padding": 4, "ignore_nan": ignore_nan}
    y, indices = getattr(fastconv, name)(x, **options, return_indices=True)
    dy = rng.integers(1, 100, y.shape)
    expected = np.bincount(indices.ravel() + 1, dy.ravel(), x.size + 1)[1:]
    np.testing.assert_array_equal(getattr(grad, name)(dy, x, **options).ravel(), expected)


@pytest.mark.any_isa
@pytest.mark.parametrize("divisor", [None, -3])
@pytest.mark.parametrize("count_include_pad", [False, True])
@pytest.mark.parametrize("stride", [1, 2])
def test_an_average_that_ignores_nan(rng, stride, count_include_pad, divisor):
    x = rng.standard_normal((5, 6))
    x[rng.random(x.shape) < 0.3] = np.nan
    arguments = {"x": x, "kernel_size": 3, "stride": stride, "padding": 1, "ignore_nan": True}
    arguments |= {"count_include_pad": count_include_pad, "divisor_override": divisor}
    dy = random_dy(rng, "avg_pool2d", arguments)
    assert_matches_finite_differences("avg_pool2d", dy, arguments, "x")


@pytest.mark.any_isa
@pytest.mark.parametrize("name", ["avg_pool1d", "max_pool1d"])
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 2**70, "stride": 2**68, "padding": 2**69 + 2**68},
        {"kernel_size": 3, "stride": 1, "dilation": 2**70, "padding": 2**70},
        {"kernel_size": 10**9, "stride": 1, "padding": 5 * 10**8},
    ],
    ids=str,
)
def test_windows_of_any_size(rng, name, options):
    arguments = {"x": rng.standard_normal(5), **options}
    arguments |= {"count_include_pad": False} if "avg" in name else {}
    assert_matches_finite_differences(name, random_dy(rng, name, arguments), arguments, "x")


@pytest.mark.parametrize("size", [(1, 1), (5, 7), (90, 3), (41, 100)])
def test_adaptive_windows_that_shrink_or_repeat(rng, size):
    arguments = {"x": rng.standard_normal((3, 5, 17)).astype(np.float32), "output_size": size}
    dy = random_dy(rng, "adaptive_avg_pool2d", arguments)
    assert_adjoint(rng, "adaptive_avg_pool2d", dy, arguments, "x")


@pytest.mark.any_isa
@pytest.mark.parametrize(
    "name", ["max_pool1d", "max_pool2d", "min_pool3d", "avg_pool2d", "adaptive_max_pool2d"]
)
def test_slabs_leave_no_seam(rng, monkeypatch, name):
    for seed in range(12):
        call = draw(name, seed, large=seed % 2 and "1d" not in name, dtype=np.float64)
        call = call.converted(np.asfortranarray) if seed % 3 == 0 else call
        x, dy = call.arguments["x"], rng.standard_normal(call.run()[0].shape)
        x[rng.random(x.shape) < 0.1] = np.nan
        expected = getattr(grad, name)(dy, **call.arguments)
        with monkeypatch.context() as patch:
            patch.setattr(_pooling, "SLAB_ELEMENTS", dy.size // (2 + 3 * seed))
            assert_like(getattr(grad, name)(dy, **call.arguments), expected)


def test_inf_reaches_only_its_own_window():
    dy, x = np.float32([1, np.inf, 1]), np.zeros(7, np.float32)
    assert np.isinf(grad.avg_pool1d(dy, x, 3, 2)).tolist() == [0, 0, 1, 1, 1, 0, 0]
    assert np.isinf(grad.avg_pool1d(dy, x, 5, 1)).tolist() == [0, 1, 1, 1, 1, 1, 0]


def test_long_sums_stay_accurate():
    x = np.zeros((599, 599), np.float32)
    x[299, 299] = 1
    dy = np.full((300, 300), 0.1, np.float32)
    np.testing.assert_allclose(grad.max_pool2d(dy, x, 300, 1)[299, 299], 9000, 1e-6)
    dy = np.full(100_000, 0.1, np.float32)
    np.testing.assert_allclose(grad.adaptive_avg_pool1d(dy, x[0, :1], len(dy)), 10_000, 1e-6)


def test_each_value_of_an_unpooling_gets_the_element_at_its_index():
    """As in torch, that holds for a value which a later one with the same index replaced."""
    dx = grad.max_unpool1d(np.arange(1, 7), np.zeros(3, np.float16), np.int8([4, -1, 4]), 2)
    np.testing.assert_array_equal(dx, np.float16([5, 0, 5]), strict=True)
    with pytest.raises(ValueError, match="indices holds 6"):
        grad.max_unpool1d(np.ones(6), np.zeros(3), [0, 1, 6], 2)


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", [(250, 100, 100), (2, 1_200_000), (40, 60_000)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("max_pool2d", {}),
        ("min_pool2d", {}),
        ("avg_pool2d", {"count_include_pad": False}),
        ("avg_pool2d", {"ignore_nan": True}),
    ],
    ids=str,
)
def test_scratch_stays_within_its_limit(set_threads, shape, name, options):
    set_threads(1)
    x = np.broadcast_to(np.float32(np.nan if "min" in name else 1), shape)  # NaN takes indices
    gradient = partial(getattr(grad, name), x, x, stride=1, padding="same", **options)
    for kernel in (3, (17, 1)):
        assert scratch_per_thread(partial(gradient, kernel)) < 8e6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_search_finds_the_cells_of_return_indices(rng, rank, dtype):
    """Among many ties, also with the padding, in each way that its lanes can lie."""
    for seed in range(90):
        dice = Dice(np.random.default_rng(seed), False, dtype)
        images, spatial = dice.images(rank, None)
        kernel, options = dice.window(spatial)
        x, name = images["x"], f"{dice.pick('max', 'min')}_pool{rank}d"
        x[...] = rng.choice([0, -0.0, 1, dice.pick(np.inf, -np.inf)], x.shape)
        options |= {"kernel_size": kernel, "ceil_mode": dice.pick(False, "full")}
        options["stride"] = dice.pick(options["stride"], options["stride"], 4, 20)
        options["dilation"] = dice.pick(options["dilation"], (*[1] * (rank - 1), 7))
        options["padding"] = [
            (begin + dice.pick(0, 0, 9), end + 7 * (k - 1))
            for (begin, end), k in zip(options["padding"], kernel)
        ]
        if dice.rarely():
            name, options = f"adaptive_max_pool{rank}d", {"output_size": dice.each(rank, 1, 2, 7)}
        y, indices = getattr(fastconv, name)(**images, **options, return_indices=True)
        dy = rng.integers(1, 100, y.shape).astype(dtype)
        with small_blocks(dice.pick(0, 7, 11)):
            dx = getattr(grad, name)(dy, **images, **options)
        if images["channels_last"]:
            dx, dy, indices = (np.moveaxis(array, -1, 1) for array in (dx, dy, indices))
        cells = math.prod(spatial) + 1  # the first takes the windows that hold only padding
        planes = np.arange(math.prod(dx.shape[:2])).reshape(*dx.shape[:2], *[1] * rank)
        expected = np.bincount(
            (planes * cells + indices + 1).ravel(), dy.ravel(), planes.size * cells
        )
        np.testing.assert_array_equal(dx.ravel(), expected.reshape(-1, cells)[:, 1:].ravel())
