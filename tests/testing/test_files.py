"""Exported cases, and the judging of another program's results."""

import json
import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest

import fastconv
from fastconv.testing import cases, check_backend, check_results, export

pytestmark = pytest.mark.any_isa


def run_program(folder, results, backend):
    """Do as a program in another language would, from the files alone."""
    results.mkdir(exist_ok=True)
    for entry in json.loads((folder / "index.json").read_text())["cases"]:
        with np.load(folder / entry["file"]) as file:
            arrays = [file[array["name"]].view(array["dtype"]) for array in entry["inputs"]]
        result = attrgetter(entry["op"])(backend)(*arrays, **entry["options"])
        values, *indices = result if isinstance(result, tuple) else (result,)
        values = values.view(np.uint16) if values.dtype.name == "bfloat16" else values
        if indices:
            np.savez(results / f"{entry['id']}.npz", result=values, indices=indices[0])
        else:
            np.save(results / f"{entry['id']}.npy", values)


class Careless:
    grad = fastconv.grad

    def max_pool1d(self, x, **options):
        return fastconv.max_pool1d(x, ignore_nan=True, **options | {"dilation": 1})


def test_files_get_the_verdicts_that_functions_get(tmp_path, small_catalogue):
    selection = ["max_pool1d", "grad.affine_grid"], ["float32", "bfloat16"]
    export(tmp_path / "cases", *selection)
    run_program(tmp_path / "cases", tmp_path / "results", Careless())
    report = check_results(tmp_path / "cases", tmp_path / "results")
    direct = check_backend(Careless(), *selection)
    assert report.wrong and report.differs
    for verdict in ("passed", "wrong", "differs", "unsupported"):
        assert str(getattr(report, verdict)) == str(getattr(direct, verdict))
    with pytest.raises(AssertionError, match="has shape"):
        exec(report.wrong[0].code, {"backend": Careless()})


def test_missing_and_broken_files(tmp_path, small_catalogue):
    export(tmp_path / "cases", "matmul", "int8")
    with pytest.raises(ValueError, match="a folder of their own"):
        check_results(tmp_path / "cases", tmp_path / "cases")
    assert not check_results(tmp_path / "cases", tmp_path).ok
    (tmp_path / "matmul-int8-tiny.npy").write_bytes(b"")
    np.savez(tmp_path / "matmul-int8-plain.npz", answer=1)
    report = check_results(tmp_path / "cases", tmp_path)
    assert ["unreadable" in finding.message for finding in report.wrong] == [True, True]
    assert report.unsupported[0].message == "has no result file"


def npy_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


@pytest.mark.parametrize(
    "content",
    [
        bytes(16),
        npy_header("{'descr': '<i4', 'fortran_order': False, 'shape': (2, 2"),
        npy_header(f"{{'descr': '<i4', 'fortran_order': False, 'shape': ({2**50},)}}"),
    ],
    ids=["no header", "an unfinished header", "a huge shape"],
)
@pytest.mark.parametrize("kind", ["npy", "npz"])
def test_a_file_written_by_hand_costs_one_case(tmp_path, small_catalogue, content, kind):
    export(tmp_path / "cases", "matmul", "int8")
    (tmp_path / f"matmul-int8-tiny.{kind}").write_bytes(content)
    (finding,) = check_results(tmp_path / "cases", tmp_path).wrong
    assert "unreadable" in finding.message and "pickle" not in finding.message


def test_a_stale_file_does_not_hide_a_new_one(tmp_path, small_catalogue):
    export(tmp_path / "cases", "matmul", "int8")
    right = fastconv.matmul(*cases("matmul", "int8")[0].args)
    np.savez(tmp_path / "matmul-int8-tiny.npz", result=right, indices=np.zeros(0))
    assert check_results(tmp_path / "cases", tmp_path).ok
    np.save(tmp_path / "matmul-int8-tiny.npy", right)
    assert "both" in check_results(tmp_path / "cases", tmp_path).wrong[0].message


def test_another_index_is_refused(tmp_path):
    (tmp_path / "index.json").write_text("{}")
    with pytest.raises(ValueError, match="not the index of an export"):
        check_results(tmp_path, tmp_path.parent)


def test_the_export_has_layouts_allowances_and_disputes(tmp_path, few_mixes):
    index = json.loads(export(tmp_path, "avg_pool1d", "float32").read_text())
    entries = {entry["id"].rpartition("-")[2]: entry for entry in index["cases"]}
    assert entries["last_window"]["disputed_shape"]
    assert entries["ceil_mode"]["allowances"] == ["an average that counts ceil_mode's overhang"]
    for case in cases("avg_pool1d", "float32"):
        (x,), layouts = case.args, entries[case.id.rpartition("-")[2]].get("layouts")
        assert layouts or (x.flags.c_contiguous and x.ctypes.data % 8 == 0)
        if layouts and x.base is not None:
            strides, offset, size = layouts["x"].values()
            buffer = x.base.reshape(size)
            placed = np.ndarray(x.shape, x.dtype, buffer, 4 * offset, [4 * s for s in strides])
            np.testing.assert_array_equal(placed, x)
    with np.load(tmp_path / "avg_pool1d-float32-ceil_mode.npz") as file:
        assert file["counting_overhang"][0, 0, -1] == pytest.approx(
            file["expected"][0, 0, -1] / 1.5
        )
        assert file["noise"].shape == file["expected"].shape


def test_the_corners_of_the_index_may_be_left_out(tmp_path, few_mixes, monkeypatch):
    """A negative stride is a corner, though the file holds the array in C order."""
    monkeypatch.setattr("fastconv.testing._factors._ROWS", 30)
    index = json.loads(export(tmp_path, "affine_grid", "float16").read_text())
    corners = {entry["id"]: entry["corner"] for entry in index["cases"]}
    assert "a negative stride" in corners.values()
    (tmp_path / "results").mkdir()
    missing = check_results(tmp_path, tmp_path / "results").unsupported
    assert {finding.case.id: finding.case.corner for finding in missing} == corners
    found = {finding.case.id: finding.case for finding in missing}
    for case in cases("affine_grid", "float16"):
        np.testing.assert_array_equal(found[case.id].args[0], case.args[0])
        if not case.args[0].flags.c_contiguous:
            assert found[case.id].args[0].strides == case.args[0].strides


@pytest.mark.parametrize("choice", [{"ops": "avg_pool1d"}, {"dtypes": "uint64"}])
def test_a_default_does_not_fill_the_disk(tmp_path, choice):
    index = json.loads(export(tmp_path, **choice).read_text())
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 20e6
    assert "avg_pool1d" in {entry["op"] for entry in index["cases"]}


def test_disputed_elements_are_marked(tmp_path, small_catalogue):
    export(tmp_path, "max_pool1d", "float32")
    with np.load(tmp_path / "max_pool1d-float32-nan.npz") as file:
        assert file["disputed"].tolist() == [[[1, 1, 0, 1]]]


def test_from_a_shell(tmp_path):
    def shell(*arguments):
        command = [sys.executable, "-m", "fastconv.testing", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    folder, results = tmp_path / "cases", tmp_path / "results"
    run = shell("export", folder, "--ops", "affine_grid", "--dtypes", "f2", "--precision", "high")
    count = len(cases("affine_grid", "f2"))
    assert run.returncode == 0 and f"{count} of {count} cases" in run.stderr
    index = json.loads((folder / "index.json").read_text())
    assert index["precision"] == "high"
    (folder / "index.json").write_text(json.dumps(index | {"cases": index["cases"][:9]}))
    assert shell("check", folder, results).returncode == 2
    run_program(folder, results, fastconv)
    assert shell("check", folder, results, "--complete").returncode == 0
    (results / "affine_grid-float16-tiny.npy").unlink()
    assert shell("check", folder, results).returncode == 1
    assert shell("check", folder, results, "--partial").returncode == 0
    np.save(results / "affine_grid-float16-tiny.npy", np.zeros(3))
    run = shell("check", folder, results)
    assert run.returncode == 1 and "result has shape (3,)" in run.stdout
