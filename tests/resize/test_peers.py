"""PyTorch in float64, SciPy, and Pillow bit for bit, on seeded random sizes from 1 up."""

import numpy as np
import pytest

import fastconv
from fastconv import grad, reference

SCIPY_MODES = {
    "reflect": "mirror",
    "symmetric": "reflect",
    "replicate": "nearest",
    "circular": "wrap",
    "zeros": "constant",
}


def sizes(rng, rank, longest):
    """Each length is as likely to have one digit as to have two."""
    return tuple(int(longest ** rng.random()) for _ in range(rank))


@pytest.mark.parametrize(
    ("mode", "rank", "antialias"),
    [
        *[
            (mode, rank, False)
            for mode in ("nearest", "nearest-exact", "area")
            for rank in (1, 2, 3)
        ],
        ("linear", 1, False),
        ("bilinear", 2, False),
        ("trilinear", 3, False),
        ("bicubic", 2, False),
        ("bilinear", 2, True),
        ("bicubic", 2, True),
        ("lanczos", 2, True),
    ],
)
def test_interpolate_is_torchs(rng, mode, rank, antialias):
    torch = pytest.importorskip("torch")
    longest, gradients = (500, 90, 25)[rank - 1], 0
    for turn in range(60):
        x = rng.standard_normal((2, 2, *sizes(rng, rank, longest)))
        options = {"mode": mode, "antialias": antialias}
        if turn % 2:
            options["scale_factor"] = [max(rng.uniform(0.2, 2.5), 1.01 / n) for n in x.shape[2:]]
            options["recompute_scale_factor"] = turn % 4 == 1
        else:
            options["size"] = sizes(rng, rank, longest)
        if "linear" in mode or mode == "bicubic":
            options["align_corners"] = turn % 3 == 0
        tensor = torch.tensor(x, requires_grad=True)
        y = torch.nn.functional.interpolate(tensor, **options)
        expected = y.detach().numpy()
        if antialias and expected.shape[-1] == 1:
            continue  # torch repeats the first row of such a result
        keeps_or_doubles = any(m in (n, 2 * n) for n, m in zip(x.shape[2:], expected.shape[2:]))
        if (mode, rank) == ("nearest", 2) and turn % 2 and keeps_or_doubles:
            continue  # torch then ignores the factor, but only for a small image
        for library in (fastconv, reference):
            got = library.interpolate(x, **options)
            np.testing.assert_allclose(got, expected, 0, 1e-11, err_msg=f"{x.shape} {options}")

        dy = rng.standard_normal(y.shape)
        (dx,) = torch.autograd.grad(y, tensor, torch.from_numpy(dy))
        # At a tie, or with a factor near 1, torch's gradient may not be that of its own result.
        if np.isclose(np.vdot(dy, expected), np.vdot(dx.numpy(), x)):
            got = grad.interpolate(dy, x, **options)
            np.testing.assert_allclose(got, dx, 0, 1e-10, err_msg=f"{x.shape} {options}")
            gradients += 1
    assert gradients > 25


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular", "zeros"])
def test_a_filters_gradient_is_torchs(rng, mode):
    torch = pytest.importorskip("torch")
    x, kernels = torch.zeros(1, 1, 23, 41).double().requires_grad_(), [rng.random(6), rng.random(9)]
    padded = torch.nn.functional.pad(x, (4, 4, 2, 3), mode.replace("zeros", "constant"))
    y = torch.nn.functional.conv2d(padded, torch.from_numpy(np.outer(*kernels))[None, None])
    dy = rng.standard_normal(y.shape)
    (dx,) = torch.autograd.grad(y, x, torch.from_numpy(dy))
    got = grad.separable_filter2d(dy, np.zeros(x.shape), kernels, padding_mode=mode)
    np.testing.assert_allclose(got, dx, 0, 1e-12)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("channels", [(), (3,)], ids=["grey", "RGB"])
def test_compat_gives_pillows_bits(rng, mode, channels):
    pytest.importorskip("PIL", minversion="13")
    pillow = pytest.importorskip("PIL.Image")
    options = {"mode": mode, "antialias": True, "compat": "pillow", "channels_last": True}
    for turn in range(150):
        x = rng.integers(0, 256, (*sizes(rng, 2, 600), *channels), np.uint8)
        x, size = x // 128 * 255 if turn % 2 else x, sizes(rng, 2, 600)
        expected = pillow.fromarray(x).resize(size[::-1], pillow.Resampling[mode.upper()])
        for library in (fastconv, reference)[: 1 + (turn < 30)]:
            got = library.interpolate(x, size, **options)
            np.testing.assert_array_equal(got, expected, f"{x.shape} to {size}")


@pytest.mark.parametrize("mode", SCIPY_MODES)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_filters_are_scipys(rng, mode, rank):
    ndimage = pytest.importorskip("scipy.ndimage")
    for _ in range(20):
        x = rng.standard_normal(sizes(rng, rank, (900, 150, 30)[rank - 1]))
        sigma, truncate = rng.uniform(-1, 6, rank).clip(0), rng.uniform(1, 5)
        expected = ndimage.gaussian_filter(x, sigma, mode=SCIPY_MODES[mode], truncate=truncate)
        blur = getattr(fastconv, f"gaussian_blur{rank}d")
        np.testing.assert_allclose(
            blur(x, sigma, truncate=truncate, padding_mode=mode), expected, 0, 1e-14
        )

        kernels, expected = [rng.uniform(-1, 1, taps) for taps in sizes(rng, rank, 30)], x
        for axis, kernel in enumerate(kernels):
            origin = len(kernel) % 2 - 1
            expected = ndimage.correlate1d(
                expected, kernel, axis, None, SCIPY_MODES[mode], 0, origin
            )
        got = getattr(fastconv, f"separable_filter{rank}d")(x, kernels, padding_mode=mode)
        np.testing.assert_allclose(got, expected, 0, 1e-12)
