"""The porting tables of docs/sampling.md, run against the libraries that they name."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastconv import affine_sample, grid_sample
from tests.sample.support import MODES, random_theta

pytestmark = pytest.mark.any_isa
MANUAL = Path(__file__).parents[2] / "docs" / "sampling.md"
HEIGHT, WIDTH = 9, 11
# Quarters of a pixel are exact in every library, and many of them are ties. So is the inverse.
MATRIX = np.array([[0.5, 0.25, -2.0], [-0.5, 0.75, 2.5]])
# Its horizon lies outside the image, and so does that of its inverse.
HOMOGRAPHY = np.vstack([MATRIX, [1 / 32, 0, 1]])


def rows(library, kind):
    """Return the rows of a library's table whose first cell is `kind`, as (theirs, ours)."""
    section = MANUAL.read_text("utf-8").split(f"### {library}\n")[1].split("\n#")[0]
    found = re.findall(rf"^\| {kind} \| `(.+?)` \| `(.+?)` \|$", section, re.MULTILINE)
    assert found
    return [(theirs.replace(r"\|", "|"), ours) for theirs, ours in found]


def compose(call, mode, padding):
    return [code.replace("...", f"{a}, {b}") for code, a, b in zip(call, mode, padding)]


def run(code, names):

    ours = {"np": np, "affine_sample": affine_sample, "grid_sample": grid_sample}
    return np.asarray(eval(code, ours | names))


def tied(ours, names):
    """Find the results of a call that are ties, and those of them that are outside the image."""

    def on_grid(x, grid, **_):
        return grid

    def through_matrix(x, theta, size, **_):
        points = np.stack([*np.indices(size)[::-1], np.ones(size)], -1) @ theta.T
        return points if len(theta) == 2 else points[..., :2] / points[..., 2:]

    points = run(ours, names | {"grid_sample": on_grid, "affine_sample": through_matrix})
    ties = points % 1 == 0.5
    return ties.any(-1), (ties & ((points < 0) | (points > [WIDTH - 1, HEIGHT - 1]))).any(-1)


@pytest.fixture
def names(rng):
    xs, ys = rng.integers(-24, 60, (2, 12, 16)).astype(np.float32) / 4
    return {"h": 12, "w": 16, "xs": xs, "ys": ys, "v": 77}


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_opencv(rng, names, dtype):
    cv2 = pytest.importorskip("cv2")
    names |= {"cv2": cv2, "m": MATRIX, "x": rng.uniform(0, 255, (HEIGHT, WIDTH, 3)).astype(dtype)}
    names |= {"p": HOMOGRAPHY, "h": 6, "w": 8}  # so that no point lies 16 pixels outside
    for call, padding in itertools.product(rows("OpenCV", "call"), rows("OpenCV", "padding")):
        function = re.match(r"cv2\.(\w+)", call[0])[1]
        for mode in rows("OpenCV", f"mode(?: of {function})?"):
            theirs, ours = compose(call, mode, padding)
            compared = ...
            if "NEAREST" in theirs:
                ties, outside = tied(ours, names)
                compared = ~outside
                assert (ties & compared).any()
                if re.search("REFLECT|WRAP", theirs):
                    ours = ours.replace(', ties="away"', "")
            tolerance = 1 if dtype is np.uint8 else 1e-3
            expected, actual = (run(code, names)[compared].astype(float) for code in (theirs, ours))
            assert_allclose(actual, expected, 0, tolerance, err_msg=theirs)


def test_scipy(rng, names):
    ndimage = pytest.importorskip("scipy.ndimage")
    names |= vars(ndimage) | {"x": rng.random((HEIGHT, WIDTH))}
    names |= {"m": MATRIX[:, :2], "offset": MATRIX[:, 2]}
    for parts in itertools.product(*(rows("SciPy", kind) for kind in ("call", "mode", "padding"))):
        theirs, ours = compose(*parts)
        compared = ~tied(ours, names)[1] if "order=0" in theirs else ...
        expected, actual = (run(code, names)[compared] for code in (theirs, ours))
        assert_allclose(actual, expected, 0, 1e-12, err_msg=theirs)


@pytest.mark.parametrize("aligned", [False, True])
def test_pytorch(rng, names, aligned):
    torch = pytest.importorskip("torch")
    arrays = {"x": rng.random((2, 3, HEIGHT, WIDTH)), "theta": random_theta(rng, 2, 2)}
    arrays["grid"] = rng.uniform(-2, 2, (2, 12, 16, 2))
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    names |= {"F": torch.nn.functional, "n": 2, "c": 3, "a": aligned}
    paddings = ["zeros", "border", "reflection"]
    for call, mode, padding in itertools.product(rows("PyTorch", "call"), MODES, paddings):
        theirs, ours = compose(call, [f"mode={mode!r}"] * 2, [f"padding_mode={padding!r}"] * 2)
        expected = run(theirs + ".numpy()", names | tensors)
        assert_allclose(run(ours, names | arrays), expected, 0, 1e-12, err_msg=theirs)
