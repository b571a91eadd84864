"""Random calls against the reference, in every dtype, layout, view and rank."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from tests.memory import guarded
from tests.resize.support import (
    DTYPES,
    FILTERS,
    assert_matches_reference,
    blocks,
    blurs,
    filters,
    images,
    lengths,
    resizes,
)
from tests.routes import small_blocks
from tests.support import FLOATS
from tests.views import VIEWS

calls = st.one_of(resizes(), blurs(), filters())
float_calls = st.one_of(resizes(FLOATS), blurs(FLOATS), filters(FLOATS))


@settings(max_examples=250)
@given(resizes(), blocks)
def test_interpolate(call, cut):
    with cut():
        assert_matches_reference(*call)


@given(blurs(), blocks)
def test_gaussian_blur(call, cut):
    with cut():
        assert_matches_reference(*call)


@given(filters([*DTYPES, np.dtype(bool)]), blocks)
def test_separable_filter(call, cut):
    with cut():
        assert_matches_reference(*call)


@given(images(2, [np.uint8]), st.tuples(lengths(2), lengths(2)), st.sampled_from(FILTERS), blocks)
def test_as_pillow(image, size, mode, cut):
    options = {"size": size, "mode": mode, "antialias": True, "compat": "pillow"}
    with cut():
        assert_matches_reference("interpolate", image[0] | options)


@given(calls, st.sampled_from(DTYPES), st.sampled_from(VIEWS), blocks)
def test_any_result_dtype_in_any_view(call, dtype, view, cut):
    name, arguments = call[0], call[1] | {"dtype": dtype}
    out = view(np.zeros_like(getattr(fastconv, name)(**arguments)))
    with cut():
        assert getattr(fastconv, name)(**arguments, out=out) is out
    assert_matches_reference(name, arguments, out)


@given(float_calls, st.sampled_from([np.nan, np.inf]), st.integers(0, 2**30), blocks)
def test_a_non_finite_cell_reaches_only_the_outputs_that_read_it(call, value, place, cut):
    name, arguments = call
    x = arguments["x"]
    x[np.unravel_index(place % x.size, x.shape)] = value
    with cut():
        got = getattr(fastconv, name)(**arguments)
    expected = getattr(reference, name)(**arguments)
    np.testing.assert_array_equal(np.isfinite(got), np.isfinite(expected))


@given(calls)
def test_the_blocks_change_no_bit(call):
    name, arguments = call
    expected = getattr(fastconv, name)(**arguments).tobytes()
    with small_blocks():
        assert getattr(fastconv, name)(**arguments).tobytes() == expected


@given(st.one_of(resizes([np.uint8]), calls), st.sampled_from(["start", "end"]))
def test_no_access_outside_the_arrays(call, side):
    name, arguments = call
    expected = getattr(fastconv, name)(**arguments)
    out = guarded(np.zeros_like(expected), side, True)
    getattr(fastconv, name)(**arguments | {"x": guarded(arguments["x"], side)}, out=out)
    assert out.tobytes() == expected.tobytes()


@given(calls)
def test_a_view_gives_the_bits_of_its_copy(call):
    name, arguments = call
    copied = getattr(fastconv, name)(**arguments | {"x": arguments["x"].copy("K")})
    assert getattr(fastconv, name)(**arguments).tobytes() == copied.tobytes()


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("width", [9, 70, 3001])
@pytest.mark.parametrize("side", ["start", "end"])
@pytest.mark.parametrize(
    "view", [np.s_[..., :3], np.s_[..., 2::-1], np.s_[:, ::-1], np.s_[::-1, ::-2], np.s_[..., ::2]]
)
def test_a_strong_shrink_of_mirrored_or_gapped_rows(rng, dtype, width, side, view):
    x = guarded(rng.uniform(0, 255, (150, width, 4)).astype(dtype)[view], side)
    resize = partial(fastconv.interpolate, mode="bicubic", antialias=True, channels_last=True)
    for size in [(23, width // 5), (30, x.shape[1])]:
        np.testing.assert_array_equal(resize(x, size), resize(x.copy(), size))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("leading", [(2, 2), (2, 3), (3, 7)])
@pytest.mark.parametrize("height", [1, 30])
def test_gaps_between_batch_and_channels_change_no_bit(rng, dtype, leading, height):
    """In Fortran order the two are one axis, unless a crop keeps them apart."""

    def cropped(array):
        view = np.zeros((len(array) + 1, *array.shape[1:]), dtype, order="F")[1:]
        view[...] = array
        return view

    x = np.asfortranarray(rng.uniform(0, 255, (*leading, height, 60)).astype(dtype))
    resize = partial(fastconv.interpolate, size=(-(-height * 2 // 3), 47), mode="bicubic")
    for call in (partial(fastconv.gaussian_blur2d, sigma=3), resize):
        expected = call(x)
        np.testing.assert_array_equal(call(cropped(x)), expected)
        np.testing.assert_array_equal(call(x, out=cropped(0 * expected)), expected)


@pytest.mark.parametrize("mode", FILTERS)
@pytest.mark.parametrize("size", [(31, 47), (120, 170), (333, 401)])
def test_fixed_point_seldom_rounds_the_other_way(rng, mode, size):
    x = rng.integers(0, 256, (151, 203), np.uint8)
    arguments = {"x": x, "size": size, "mode": mode, "antialias": True}
    errors = fastconv.interpolate(**arguments) - np.int16(reference.interpolate(**arguments))
    assert np.abs(errors).mean() < 0.015
    assert abs(errors.mean()) < 0.005


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_the_threads_change_no_bit(dtype, rng, set_threads):
    photo, volume = (rng.uniform(0, 255, s).astype(dtype) for s in [(301, 403, 3), (40, 50, 60)])
    seen = set()
    for threads in (1, 2, 3, 16):
        set_threads(threads)
        results = [
            fastconv.interpolate(
                photo, (99, 130), None, "lanczos", None, None, True, channels_last=1
            ),
            fastconv.interpolate(photo, (400, 650), mode="bicubic", channels_last=True),
            fastconv.interpolate(volume, (55, 31, 70), mode="trilinear"),
            fastconv.gaussian_blur2d(photo, 2, channels_last=True),
            fastconv.gaussian_blur3d(volume, 1.5),
        ]
        seen.add(b"".join(result.tobytes() for result in results))
    assert len(seen) == 1


def test_out_may_be_x(rng):
    x = rng.random((70, 90), np.float32)
    expected = fastconv.gaussian_blur2d(x, 2)
    with small_blocks():
        assert fastconv.gaussian_blur2d(x, 2, out=x) is x
    np.testing.assert_array_equal(x, expected)
