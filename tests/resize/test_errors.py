"""Bad arguments get a clear error, and nothing is written."""

import numpy as np
import pytest

import fastconv

pytestmark = pytest.mark.any_isa

PHOTO = np.zeros((6, 8, 3), np.uint8)
PILLOW = {"size": (3, 4), "mode": "bicubic", "antialias": True, "compat": "pillow"}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, "either size or scale_factor, got neither"),
        ({"size": (3, 4), "scale_factor": 2}, ValueError, "either size or scale_factor, got both"),
        ({"size": (0, 4)}, ValueError, "size must be at least 1, got 0"),
        ({"size": (3, -4)}, ValueError, "size must be at least 1, got -4"),
        ({"size": (3, 4.0)}, TypeError, "size must be an integer"),
        ({"size": {3, 4}}, TypeError, "size must be an integer"),
        ({"size": b"34"}, TypeError, "size must be an integer"),
        ({"size": 0}, ValueError, "size must be at least 1, got 0"),
        ({"scale_factor": "2"}, TypeError, "scale_factor must be a number"),
        ({"size": ()}, ValueError, "1 to 3 axes, got 0"),
        ({"size": (1, 2, 3, 4)}, ValueError, "1 to 3 axes, got 4"),
        ({"size": (2**40, 2**40)}, MemoryError, "cannot fit"),
        ({"size": 4}, ValueError, r"size=\(4, 4\) with channels_last=True"),
        ({"size": 4, "channels_last": False}, ValueError, "pass a pair"),
        ({"size": 4, "x": PHOTO[..., 0]}, ValueError, "pass a pair"),
        ({"size": (3, 4), "x": PHOTO[:0]}, ValueError, "needs a cell"),
        ({"scale_factor": (0, 1)}, ValueError, "scale_factor must be finite and above 0"),
        ({"scale_factor": (1, -2)}, ValueError, "scale_factor must be finite and above 0"),
        ({"scale_factor": (np.nan, 1)}, ValueError, "scale_factor must be finite"),
        ({"scale_factor": (np.inf, 1)}, ValueError, "scale_factor must be finite"),
        ({"scale_factor": (0.1, 1)}, ValueError, "leaves nothing of an axis of 6"),
        ({"scale_factor": (1e300, 1)}, MemoryError, "too long"),
        ({"scale_factor": ("2", 1)}, TypeError, "scale_factor must be a number"),
        ({"size": (3, 4), "recompute_scale_factor": True}, ValueError, "needs a scale_factor"),
        ({"size": (3, 4), "mode": "cubic"}, ValueError, "mode must be one of"),
        ({"size": (3, 4), "antialias": True}, ValueError, "antialias is for"),
        ({"size": (3, 4), "align_corners": True}, ValueError, "align_corners is for"),
        ({"size": 3, "mode": "lanczos", "align_corners": True}, ValueError, "align_corners is for"),
        ({"size": 3, "mode": "bilinear", "x": PHOTO > 0}, TypeError, "dtype=np.float32"),
        ({"size": (3, 4), "dtype": complex}, TypeError, "dtype must be a float or an integer"),
        (PILLOW | {"compat": "opencv"}, ValueError, "compat must be one of 'pillow'"),
        (PILLOW | {"antialias": False}, ValueError, "needs antialias=True"),
        (PILLOW | {"align_corners": True}, ValueError, "no align_corners"),
        (PILLOW | {"size": (2, 3, 4)}, ValueError, "resizes 2 axes"),
        (PILLOW | {"x": PHOTO / 2}, TypeError, "is for uint8 images"),
    ],
)
def test_interpolate(arguments, error, message):
    with pytest.raises(error, match=message):
        fastconv.interpolate(**{"x": PHOTO, "channels_last": True} | arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"sigma": -1}, ValueError, "sigma must be finite and at least 0"),
        ({"sigma": (1, np.nan)}, ValueError, "sigma must be finite"),
        ({"sigma": np.inf}, ValueError, "sigma must be finite"),
        ({"sigma": 1e12}, ValueError, "pass a smaller sigma"),
        ({"sigma": (1, 1, 1)}, ValueError, "one for each of the 2 spatial axes"),
        ({"sigma": None}, TypeError, "sigma must be a number"),
        ({"sigma": 1, "truncate": -1}, ValueError, "truncate must be finite"),
        ({"sigma": 1, "padding_mode": "mirror"}, ValueError, "padding_mode must be one of"),
        ({"kernels": [1, 2, 1]}, ValueError, "got 3 entries"),
        ({"kernels": [1, 2]}, ValueError, r"an entry of shape \(\)"),
        ({"kernels": [[], [1]]}, ValueError, "at least one tap"),
        ({"kernels": None}, TypeError, "kernels must be a sequence"),
        ({"kernels": [[1j], None]}, TypeError, "kernels has dtype complex128"),
    ],
)
def test_the_filters(arguments, error, message):
    out = np.full_like(PHOTO, 7)
    function = fastconv.gaussian_blur2d if "sigma" in arguments else fastconv.separable_filter2d
    with pytest.raises(error, match=message):
        function(PHOTO, channels_last=True, out=out, **arguments)
    assert (out == 7).all()
