"""Judging the files that a program in another language wrote for exported cases."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fastconv._core.arguments import is_high
from fastconv._core.dtypes import Array, DType
from fastconv.testing._case import Case
from fastconv.testing._catalogue import choose_dtypes
from fastconv.testing._export import FORMAT_VERSION, Progress
from fastconv.testing._judge import Fault
from fastconv.testing._ops import OPS, Call
from fastconv.testing._report import Finding, Report


def check_results(
    cases_folder: str | os.PathLike[str], results_folder: str | os.PathLike[str]
) -> Report:
    """Judge the results that another program wrote for the cases of an `export`.

    Parameters
    ----------
    cases_folder : path-like
        What `export` wrote. Its precision holds here too.
    results_folder : path-like
        For each case, ``<id>.npy``, or else ``<id>.npz`` with the arrays ``result`` and, if they
        are asked for, ``indices``. bfloat16 is stored as its bits, in uint16. A case without a
        file counts as unsupported.

    Returns
    -------
    Report

    Examples
    --------
    >>> import tempfile
    >>> from fastconv.testing import export
    >>> with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as results:
    ...     _ = export(folder, "affine_grid")
    ...     np.save(f"{results}/affine_grid-float16-tiny.npy", np.zeros((1, 2, 3, 2), "f2"))
    ...     check_results(folder, results).wrong[0].case
    <Case affine_grid-float16-tiny>
    """
    return judge_files(Path(cases_folder), Path(results_folder))


def judge_files(cases_folder: Path, results_folder: Path, progress: Progress = iter) -> Report:
    index = _read_index(cases_folder / "index.json")
    if not results_folder.is_dir() or results_folder.samefile(cases_folder):
        raise ValueError(f"the results need a folder of their own, got {results_folder}")
    precision = "high" if is_high(index.get("precision", "highest")) else "highest"
    stored = [_StoredCall(cases_folder.resolve(), entry) for entry in index["cases"]]
    cases = [Case._lazy(call.entry["id"], call.options, call, precision) for call in stored]
    passed, findings = [], []
    for case in progress(cases):
        if fault := _judge_file(case, results_folder):
            findings.append(Finding(case, fault, None, index["seed"]))
        else:
            passed.append(case)
    return Report(passed, findings)


def _read_index(path: Path) -> dict[str, Any]:
    index = json.loads(path.read_text("utf-8"))
    if not isinstance(index, dict) or not index.keys() >= {"version", "seed", "cases"}:
        raise ValueError(f"{path} is not the index of an export")
    if index["version"] > FORMAT_VERSION:
        raise ValueError(f"{path} is of format {index['version']}: upgrade fastconv")
    for entry in index["cases"]:
        if entry["op"] not in OPS:
            raise ValueError(f"{path} has cases of {entry['op']}: upgrade fastconv")
    return index


@dataclass(frozen=True, eq=False)
class _StoredCall:
    folder: Path
    entry: dict[str, Any]

    @property
    def options(self) -> dict[str, Any]:
        options = self.entry["options"].items()
        return {name: tuple(value) if isinstance(value, list) else value for name, value in options}

    def make(self) -> Call:
        arrays, layouts = [], self.entry.get("layouts", {})
        with np.load(self.folder / self.entry["file"]) as file:
            for given in self.entry["inputs"]:
                array = _decoded(file[given["name"]], *choose_dtypes(given["dtype"]))
                layout = layouts.get(given["name"])
                arrays.append(_laid_out(array, layout) if layout else array.copy())
        return Call(OPS[self.entry["op"]], tuple(arrays), self.options)


def _laid_out(array: Array, layout: dict[str, Any]) -> Array:
    """A layout can be a corner, and a finding's code needs it to fail in the same way."""
    buffer, size = np.zeros(layout["buffer"], array.dtype), array.itemsize
    strides = [stride * size for stride in layout["strides"]]
    placed: Array = np.ndarray(array.shape, array.dtype, buffer, layout["offset"] * size, strides)
    placed[...] = array
    return placed


def _decoded(array: Array, dtype: DType) -> Array:
    is_bits = dtype.name == "bfloat16" and array.dtype.name in ("uint16", "void16")
    return array.view(dtype) if is_bits else array


def _judge_file(case: Case, folder: Path) -> Fault | None:
    paths = [path for kind in ("npy", "npz") if (path := folder / f"{case.id}.{kind}").exists()]
    if not paths:
        return Fault("unsupported", "missing", "has no result file")
    if len(paths) > 1:  # one may be left from an earlier run
        return Fault("wrong", "file", "has both an .npy and an .npz file")
    names = ["result", "indices"] if case.options.get("return_indices") else ["result"]
    try:
        result, *indices = _read_arrays(paths[0], names)
    except Exception as error:  # NumPy's parser of headers raises errors of many kinds
        return Fault("wrong", "file", f"{paths[0].name} is unreadable: {error}")
    result = _decoded(result, case.dtype)
    return case._judge.compare((result, *indices) if indices else result)


def _read_arrays(path: Path, names: list[str]) -> list[Array]:
    """`np.load` would take a file without a header for a pickle, and advise loading it so."""
    if path.suffix == ".npy":
        if len(names) > 1:
            raise ValueError("a result with indices needs an .npz file")
        with path.open("rb") as file:
            return [np.lib.format.read_array(file)]
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        if missing := [name for name in names if name not in members]:
            raise ValueError(f"it has no array named {missing[0]}")
        return [np.lib.format.read_array(archive.open(members[name])) for name in names]
