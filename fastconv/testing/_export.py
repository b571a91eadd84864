"""The cases as files, for backends in other languages."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.version import __version__
from fastconv.testing._case import Case
from fastconv.testing._catalogue import Names, cases
from fastconv.testing._ops import OPS

_FORMAT_VERSION = 1


def export(
    path: str | os.PathLike[str], ops: Names = None, dtypes: Any = None, seed: int = 0
) -> Path:
    """Write each case as an ``.npz`` file, and list them in ``index.json``.

    docs/testing.md describes the format.

    Parameters
    ----------
    path : path-like
        The folder, which is made if need be. Files of the same names are replaced.
    ops, dtypes, seed
        As for `cases`.

    Returns
    -------
    pathlib.Path
        The index.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     json.loads(export(folder, "matmul", "int8").read_text())["cases"][0]["file"]
    'matmul-int8-tiny.npz'
    """
    folder, chosen = Path(path), cases(ops, dtypes, seed)
    folder.mkdir(parents=True, exist_ok=True)
    index = {
        "version": _FORMAT_VERSION,
        "fastconv": __version__,
        "seed": int(seed),
        "cases": [_write(case, folder) for case in chosen],
    }
    target = folder / "index.json"
    target.write_text(json.dumps(index, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    return target


def _write(case: Case, folder: Path) -> dict[str, Any]:
    """Write one case's arrays, and return its entry in the index."""
    inputs = dict(zip(OPS[case.op].arrays, case.args))
    expected = case.expected if isinstance(case.expected, tuple) else (case.expected,)
    outputs = dict(zip(("expected", "expected_indices"), expected), tolerance=case.tolerance)
    stored: dict[str, Any] = {name: _portable(array) for name, array in (inputs | outputs).items()}
    np.savez(folder / f"{case.id}.npz", **stored)
    return {
        "id": case.id,
        "file": f"{case.id}.npz",
        "op": case.op,
        "inputs": [
            {"name": name, "dtype": array.dtype.name, "shape": array.shape}
            for name, array in inputs.items()
        ],
        "options": case.options,
        "result": {"dtype": case.dtype.name, "shape": case.tolerance.shape},
        "corner": case.corner,
    }


def _portable(array: Array) -> Array:
    """Use C order, little-endian bytes and a dtype that any reader of .npy knows."""
    if array.dtype.name == "bfloat16":
        array = array.view(np.uint16)
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")
