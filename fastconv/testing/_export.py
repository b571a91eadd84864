"""The cases as files, for backends in other languages."""

import json
import os
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv._core.version import __version__
from fastconv.testing._case import Case
from fastconv.testing._catalogue import Names, choose_ops, generate, listed
from fastconv.testing._memory import offset, owner

FORMAT_VERSION = 1

Progress = Callable[[list[Case]], Iterable[Case]]


def export(
    path: str | os.PathLike[str],
    ops: Names = None,
    dtypes: Any = None,
    seed: int = 0,
    *,
    precision: str = "highest",
) -> Path:
    """Write each case as an ``.npz`` file, and list them in ``index.json``.

    docs/testing.md describes the format.

    Parameters
    ----------
    path : path-like
        The folder, which is made if need be. Files of the same names are replaced.
    ops, dtypes, seed, precision
        As for `cases`. One operation in one dtype makes hundreds of megabytes, so unless both
        `ops` and `dtypes` are given, only the small cases are written.

    Returns
    -------
    pathlib.Path
        The index.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     json.loads(export(folder, "matmul").read_text())["cases"][0]["file"]
    'matmul-float32-tiny.npz'
    """
    return write_cases(Path(path), ops, dtypes, seed, precision)


def is_small(ops: Names, dtypes: Any) -> bool:
    """Whether to leave out the large cases, with which a default would fill the disk."""
    return ops is None or dtypes is None


def write_cases(
    folder: Path, ops: Names, dtypes: Any, seed: int, precision: str, progress: Progress = iter
) -> Path:
    patterns = listed(ops)
    chosen = generate(
        choose_ops(patterns), patterns, dtypes, seed, precision, is_small=is_small(ops, dtypes)
    )
    folder.mkdir(parents=True, exist_ok=True)
    index = {
        "version": FORMAT_VERSION,
        "fastconv": __version__,
        "seed": int(seed),
        "precision": precision,
        "cases": [_write(case, folder) for case in progress(chosen)],
    }
    target = folder / "index.json"
    target.write_text(json.dumps(index, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    return target


def _write(case: Case, folder: Path) -> dict[str, Any]:
    """Write one case's arrays, and return its entry in the index."""
    judge = case._judge
    inputs, expected = dict(zip(judge.call.op.arrays, judge.call.arrays)), judge.expected
    disputes = [c for c in judge.corners if c.disputed is not None or c.disputed_shape]
    masks = [corner.disputed for corner in disputes if corner.disputed is not None]
    disputed = reduce(np.logical_or, masks, np.zeros(expected.values.shape, bool))
    arrays = inputs | {
        "expected": expected.values,
        "expected_indices": expected.indices,
        "tolerance": expected.tolerance,
        "noise": expected.noise,
        "counting_overhang": expected.counting_overhang,
        "disputed": np.asarray(disputed, np.uint8) if masks else None,
    }
    stored: dict[str, Any] = {name: _portable(a) for name, a in arrays.items() if a is not None}
    np.savez(folder / f"{case.id}.npz", **stored)
    entry = {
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
    optional = {
        "layouts": {name: _layout(a) for name, a in inputs.items() if _has_layout(a)},
        "allowances": judge.allowances,
        "disputed_shape": any(corner.disputed_shape for corner in disputes),
    }
    return entry | {name: value for name, value in optional.items() if value}


def _has_layout(array: Array) -> bool:
    return not array.flags.c_contiguous or owner(array) is not array


def _layout(array: Array) -> dict[str, Any]:
    """Count in elements."""
    return {
        "strides": [stride // array.itemsize for stride in array.strides],
        "offset": offset(array) // array.itemsize,
        "buffer": owner(array).size,
    }


def _portable(array: Array) -> Array:
    """Use C order, little-endian bytes and a dtype that any reader of .npy knows."""
    if array.dtype.name == "bfloat16":
        array = array.view(np.uint16)
    return np.asarray(array, array.dtype.newbyteorder("<"), order="C")
