"""Random calls of resizing and filtering, and the bound that their results must keep."""

from contextlib import nullcontext

import numpy as np
from hypothesis import strategies as st

import fastconv
from fastconv import reference
from tests.routes import small_blocks
from tests.support import EDGE_SIZES, FLOATS, INTEGERS, epsilon, random_array
from tests.views import VIEWS

FILTERS = ["linear", "bicubic", "lanczos"]
MODES = [*FILTERS, "nearest", "nearest-exact", "area"]
PADDING_MODES = ["reflect", "symmetric", "replicate", "circular", "zeros"]
DTYPES = [*[np.dtype(np.uint8)] * 5, *[np.dtype(np.float32)] * 3, *FLOATS, *INTEGERS]

blocks = st.sampled_from([nullcontext, small_blocks, lambda: small_blocks(4)])


def lengths(rank):
    longest = (700, 140, 40)[rank - 1]
    edges = st.sampled_from([size for size in EDGE_SIZES if size <= longest])
    return st.one_of(edges, st.integers(1, longest))


@st.composite
def images(draw, rank, dtypes=DTYPES):
    """The arguments `x` and `channels_last`, with any leading axes and strides, and the size."""
    spatial = draw(st.tuples(*[lengths(rank)] * rank))
    few = np.prod(spatial) > 2000
    channels = draw(st.sampled_from([1, 2, 3, 3, 4] + [5, 8, 16, 17, 33, 70] * (not few)))
    leading, last = draw(st.integers(0, 2)), draw(st.booleans())
    shape = (2, *spatial, channels) if last else (2, channels, *spatial)
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    x = random_array(
        rng, shape[2 - leading :] if leading else spatial, draw(st.sampled_from(dtypes))
    )
    view = draw(st.one_of(st.just(np.asarray), st.sampled_from(VIEWS)))
    return {"x": view(x), "channels_last": last}, spatial


@st.composite
def resizes(draw, dtypes=DTYPES, modes=MODES):
    rank, mode = draw(st.sampled_from([1, 2, 2, 3])), draw(st.sampled_from(modes))
    arguments, spatial = draw(images(rank, dtypes))
    if draw(st.booleans()):
        arguments["size"] = tuple(draw(st.one_of(lengths(rank), st.just(n))) for n in spatial)
    else:
        factors = st.sampled_from([0.1, 0.25, 1 / 3, 0.5, 0.7, 1.0, 1.01, 1.5, 2.0, 2.3])
        arguments["scale_factor"] = tuple(max(draw(factors), 1.001 / n) for n in spatial)
        arguments["recompute_scale_factor"] = draw(st.booleans())
    if mode in FILTERS:
        arguments["antialias"] = draw(st.booleans())
        arguments["align_corners"] = mode != "lanczos" and draw(st.booleans())
    return "interpolate", arguments | {"mode": mode}


@st.composite
def blurs(draw, dtypes=DTYPES):
    rank = draw(st.sampled_from([1, 2, 2, 3]))
    sigmas = st.sampled_from([0, 0.1, 0.5, 1.0, 1.5, 3.0, 11.0])
    return f"gaussian_blur{rank}d", draw(images(rank, dtypes))[0] | {
        "sigma": draw(st.one_of(sigmas, st.tuples(*[sigmas] * rank))),
        "truncate": draw(st.sampled_from([4.0, 2.5])),
        "padding_mode": draw(st.sampled_from(PADDING_MODES)),
    }


@st.composite
def filters(draw, dtypes=DTYPES, kernel_dtypes=("float32", "float64", "int8", "uint8")):
    rank = draw(st.sampled_from([1, 2, 2, 3]))
    rng, dtype = np.random.default_rng(0), draw(st.sampled_from(kernel_dtypes))
    taps = draw(st.tuples(*[st.sampled_from([0, 1, 2, 3, 3, 4, 7, 12, 41])] * rank))
    arguments = draw(images(rank, dtypes))[0]
    dtype = "uint8" if dtype == "int8" and arguments["x"].dtype.name == "uint64" else dtype
    return f"separable_filter{rank}d", arguments | {
        "kernels": [random_array(rng, count, dtype) if count else None for count in taps],
        "padding_mode": draw(st.sampled_from(PADDING_MODES)),
    }


def assert_matches_reference(name, arguments, result=None):
    """Copies and sums of integers are exact, and all else is within a few roundings."""
    got = getattr(fastconv, name)(**arguments) if result is None else result
    expected = getattr(reference, name)(**arguments)
    assert (got.shape, got.dtype.name) == (expected.shape, expected.dtype.name)
    x, dtype, is_integer = arguments["x"], expected.dtype, got.dtype.kind in "iub"
    kernels = [kernel for kernel in arguments.get("kernels", ()) if kernel is not None]
    sums_integers = kernels and all(a.dtype.kind in "iub" for a in (x, got, *kernels))
    copies = "nearest" in arguments.get("mode", "") and x.dtype.name == got.dtype.name
    if copies or sums_integers or arguments.get("compat"):
        assert got.astype(expected.dtype).tobytes() == expected.tobytes()
        return
    got, expected, cells = (array.astype(np.float64) for array in (got, expected, x))
    scale = np.abs(cells[np.isfinite(cells)]).max(initial=0)
    scale *= np.prod([np.abs(kernel.astype(np.float64)).sum() for kernel in kernels])
    is_wide = dtype.itemsize == 8 or (dtype.itemsize == 4 and is_integer)
    # A float64 position is rounded too, by more the longer its axis is.
    allowed = scale * (16 * epsilon(np.float32) * (not is_wide) + 4e-15 * (16 + max(x.shape)))
    if is_integer:
        np.testing.assert_allclose(got, expected, 0, 1 + allowed)
    else:
        np.testing.assert_allclose(
            got, expected, epsilon(dtype), allowed + 2.0**-24 * (not is_wide)
        )
