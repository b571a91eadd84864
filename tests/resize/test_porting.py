"""The porting tables of docs/resizing.md, run against the libraries that they name."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastconv

pytestmark = pytest.mark.any_isa
MANUAL = Path(__file__).parents[2] / "docs" / "resizing.md"
MODULES = {"OpenCV": "cv2", "Pillow": "PIL.Image", "SciPy": "scipy.ndimage"}


@pytest.mark.parametrize("library", MODULES)
@pytest.mark.parametrize(("h", "w", "f"), [(24, 16, 0.45), (104, 176, 1.85)])  # which have no ties
def test_each_row(rng, library, h, w, f):
    module = pytest.importorskip(MODULES[library])
    names = {
        MODULES[library].rpartition(".")[2]: module,
        "photo": rng.integers(0, 256, (44, 52, 3), np.uint8),
        "image": 255 * rng.random((44, 52), np.float32),
        "volume": 255 * rng.random((13, 9, 17)),
        "kx": np.float32([0.1, 0.2, 0.7]),
        "ky": np.float32([0.5, -0.2, 0.3, 0.1, 0.3]),
        "last": {"channels_last": True},
    } | {"h": h, "w": w, "f": f, "sigma": 2 * f}
    section = MANUAL.read_text("utf-8").split(f"### {library}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| `(.+?)` \| `(.+?)` \| (\S+) \|$", section, re.MULTILINE)
    assert len(rows) == section.count("\n| `") > 0
    for theirs, ours, within in rows:
        expected, got = (np.asarray(eval(code, vars(fastconv) | names)) for code in (theirs, ours))
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), ours
        assert np.abs(got.astype(float) - expected).max() <= float(within), ours
