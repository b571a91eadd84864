"""The checker's reports, cases, errors and exported files."""

import json
import subprocess
import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import fastconv
from fastconv.testing import Case, cases, check_backend, export

pytestmark = [pytest.mark.any_isa, pytest.mark.usefixtures("small_catalogue")]


def check_matmul(function):
    return check_backend({"matmul": function}, dtypes="float32")


def raising(error):
    def function(*arrays, **options):
        raise error

    return function


def overwriting(a, b):
    result = a @ b
    b[...] = 0
    return result


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raising(IndexError("past\nthe end")), "raised IndexError: past"),
        (raising(AssertionError()), "raised AssertionError"),
        (lambda a, b: np.zeros(1, unknown=1), "raised TypeError"),
        (lambda a, b: (a @ b)[None], "result has shape (1, 2, 2), expected (2, 2)"),
        (lambda a, b: (a @ b).astype(float), "result has dtype float64, expected float32"),
        (lambda a, b: (a @ b).astype(object), "result has dtype object"),
        (lambda a, b: None, "result is a NoneType, not a NumPy array"),
        (lambda a, b: (a @ b) * np.float32("nan"), "result[0, 0] is nan"),
        (overwriting, "wrote into its input b"),
    ],
)
def test_misbehaviour_is_reported_and_reproduced(function, message):
    report = check_matmul(function)
    assert not report.ok and not report
    assert report.wrong[0].message.startswith(message)
    assert report.wrong[0].message in str(report)
    with pytest.raises(AssertionError, match=message.split()[0][:6]):
        exec(report.wrong[0].code, {"backend": function})


def test_missing_indices_are_reported():
    def values_only(x, return_indices=False, **options):
        return fastconv.max_pool1d(x, **options)

    report = check_backend({"max_pool1d": values_only}, dtypes="int8")
    assert {finding.message for finding in report.wrong} == {
        "returned ndarray, not (values, indices)"
    }


def test_a_function_need_not_take_every_argument():
    report = check_backend(SimpleNamespace(conv2d=lambda x, w: fastconv.conv2d(x, w)), dtypes="f4")
    assert report.ok and report
    declined = {finding.case.id for finding in report.unsupported}
    assert {"conv2d-float32-bias", "conv2d-float32-stride"} <= declined
    with pytest.raises(AssertionError, match="positional arguments"):
        exec(report.unsupported[0].code, {"backend": lambda x, w: None})


class Unbiased:
    def conv2d(self, x, weight):
        return fastconv.conv2d(x, weight)


@pytest.mark.parametrize(
    "function",
    [
        Unbiased().conv2d,
        lambda x, weight, stride=1: fastconv.conv2d(x, weight, stride=stride),
        lambda x, weight, *, stride=1: fastconv.conv2d(x, weight, stride=stride),
        lambda *arrays, **options: Unbiased().conv2d(*arrays, **options),
    ],
)
def test_a_function_without_a_bias_declines_one(function):
    report = check_backend({"conv2d": function}, dtypes="float32")
    assert report.ok, str(report)
    assert "conv2d-float32-bias" in [finding.case.id for finding in report.unsupported]


def test_a_missing_default_is_explained():
    report = check_backend({"max_pool1d": lambda x, kernel_size, stride: x}, dtypes="int8")
    assert report.wrong[0].message.endswith("'stride'; a case leaves out what has torch's default")


def test_weights_cached_by_their_shape_are_caught():
    packed = {}

    def conv1d(x, weight, *bias, **options):
        key = x.shape, x.strides, weight.shape, len(bias), str(options)
        return fastconv.conv1d(x, packed.setdefault(key, weight), *bias, **options)

    report = check_backend({"conv1d": conv1d}, dtypes="float32")
    assert report.wrong[0].case.id == "conv1d-float32-plain_again"


def test_a_fault_that_does_not_recur_is_marked():
    errors = iter([1])
    assert "passed when run again" in str(check_matmul(lambda a, b: a @ b + next(errors, 0)))
    assert "passed when run again" not in str(check_matmul(lambda a, b: a @ b + 1))


def test_only_a_tie_within_its_window_excuses_an_index():
    case = Case("max_pool1d", np.float32([[[5, 5, 0, 5]]]), kernel_size=2, return_indices=True)
    values, _ = case.expected
    with pytest.raises(AssertionError, match="float32: the index of equal maxima"):
        case.check_result((np.float32(values), np.array([[[1, 3]]])))
    with pytest.raises(AssertionError, match=r"float32: index\[0, 0, 1\] is 2"):
        case.check_result((np.float32(values), np.array([[[0, 2]]])))


def test_a_case_may_sample_a_mask():
    case = Case("grid_sample", np.eye(2, dtype=bool)[None, None], [[[(-1.0, -1)]]], mode="nearest")
    case.check(fastconv)
    with pytest.raises(AssertionError, match="is False"):
        case.check_result(np.zeros((1, 1, 1, 1), bool))


def test_declining_everything_is_no_pass():
    report = check_matmul(raising(NotImplementedError()))
    assert not report.wrong and not report.ok
    assert "No case passed" in str(report)


@pytest.mark.parametrize("refusal", [RuntimeError, ValueError, AssertionError])
def test_a_refusal_declines_a_corner(refusal):
    report = check_matmul(raising(refusal()))
    assert {finding.case.corner for finding in report.unsupported} == {"an empty array"}


@pytest.mark.parametrize("mistake", [NameError, AttributeError, IndexError, TypeError])
def test_a_mistake_declines_nothing(mistake):
    assert not check_matmul(raising(mistake())).unsupported
    report = check_backend({"avg_pool1d": raising(mistake())}, dtypes="int8")
    assert bool(report.unsupported) == (mistake is TypeError)  # which may refuse the dtype


@pytest.mark.parametrize("error", [RuntimeError, TypeError])
@pytest.mark.parametrize("op", ["avg_pool2d", "grid_sample", "interpolate"])
def test_an_exception_does_not_refuse_a_dtype_that_works_elsewhere(op, error):
    def fails_on_long_rows(x, *others, **options):
        result = getattr(fastconv, op)(x, *others, **options)
        if max(x.shape[-1], result.shape[-1]) > 40 and options.get("mode") != "nearest":
            raise error("an illegal memory access")
        return result

    report = check_backend({op: fails_on_long_rows}, dtypes="uint8")
    assert report.wrong and all(finding.case.corner for finding in report.unsupported)
    with pytest.raises(AssertionError, match="illegal"):
        exec(report.wrong[0].code, {"backend": fails_on_long_rows})


def test_a_dtype_may_be_refused_in_one_mode():
    def interpolate(x, **options):
        if options.get("mode") == "bicubic" and options.get("size") != x.shape[2:]:
            raise RuntimeError("no kernel for bytes")
        return fastconv.interpolate(x, **options)

    report = check_backend({"interpolate": interpolate}, dtypes="uint8")
    assert report.ok and report.unsupported, str(report)


@pytest.mark.parametrize("namespace", [dict, SimpleNamespace])
def test_gradients_are_found_under_grad(namespace):
    backend = namespace(grad=namespace(avg_pool1d=fastconv.grad.avg_pool1d))
    assert {case.op for case in check_backend(backend, dtypes="f4").passed} == {"grad.avg_pool1d"}
    assert not any("grad" in case.op for case in cases("*pool1d", "f4"))


def test_table_counts_each_verdict():
    def max_pool1d(x, **options):
        if x.dtype == np.int8:
            raise NotImplementedError
        return fastconv.max_pool1d(x + (x.dtype == np.float16), ignore_nan=True, **options)

    dtypes = ["float32", "float16", "int8"]
    report = check_backend({"max_pool1d": max_pool1d}, dtypes=dtypes)
    counts = [
        len(part) for part in (report.passed, report.unsupported, report.differs, report.wrong)
    ]
    assert all(counts) and sum(counts) == len(cases("max_pool1d", dtypes))
    header, row = str(report).splitlines()[:2]
    assert header.split()[:5] == ["operation", "passed", "unsupported", "differs", "wrong"]
    assert row.split() == ["max_pool1d", *map(str, counts), "float16"]
    assert str(report).count("Case(") == 3


def test_the_summary_shows_each_kind_of_fault():
    report = check_matmul(lambda a, b: a @ b + 1 if a.ndim < 3 else a[9])
    assert "are off" in str(report) and "raised IndexError" in str(report)


def test_ordinary_cases_come_before_corners():
    report = check_backend({"conv1d": raising(NotImplementedError())}, dtypes=["f4", "f8"])
    is_corner = [finding.case.corner is not None for finding in report.unsupported]
    assert any(is_corner) and is_corner == sorted(is_corner)


def test_a_failing_case_shrinks_to_the_edge_of_the_fault():
    report = check_matmul(lambda a, b: a @ b + (a.shape[-1] > 20))
    names = {"backend": fastconv}
    exec(report.wrong[0].code, names)
    assert (names["a"].shape, names["b"].shape) == ((1, 21), (21, 1))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((fastconv, "conv2D"), ValueError, "did you mean .*conv2d"),
        ((fastconv, ["matmul", "relu*"]), ValueError, "unknown operation 'relu"),
        ((fastconv, []), ValueError, "ops is empty"),
        ((fastconv, fastconv.matmul), TypeError, "ops must be names"),
        ((fastconv, "matmul", "flaot32"), ValueError, "did you mean .*float32"),
        ((fastconv, "matmul", np.complex64), ValueError, "unknown dtype 'complex64'"),
        ((fastconv, "matmul", []), ValueError, "no cases"),
        ((fastconv, "conv*", "int8"), ValueError, "no cases"),
        ((fastconv, ["matmul", "conv2d"], "int8"), ValueError, "conv2d has no cases"),
        ((fastconv, "matmul", None, -1), ValueError, "seed"),
        ((fastconv, "matmul", None, 1.5), TypeError, "seed must be an integer"),
        ((fastconv, "matmul", "float32,,"), ValueError, "unknown dtype"),
        (("fastconv",), ValueError, "got 'fastconv', expected a module"),
        (({},), ValueError, "has no function"),
        ((json,), ValueError, "has no function"),
        ((fastconv.matmul,), ValueError, "or a dict"),
        (({"matmul": np.matmul}, ["matmul", "conv2d"]), ValueError, "no function named conv2d"),
        (({"matmul": np.matmul, "maxpool2d": max},), ValueError, "did you mean .*max_pool2d"),
        (({"grad": {"conv": max}},), ValueError, "did you mean .*grad.conv"),
        (({"matmul": 3},), TypeError, "must be a function"),
    ],
)
def test_mistakes_are_errors_not_passes(arguments, error, message):
    with pytest.raises(error, match=message):
        check_backend(*arguments)


@pytest.mark.parametrize("case", cases("affine_grid", np.float32)[:2])
def test_cases_name_their_tests(case, request):
    assert request.node.name.endswith(f"[{case.id}]")
    case.check(fastconv)
    case.check(fastconv.affine_grid)
    case.check_result(fastconv.affine_grid(*case.args, **case.options))
    with pytest.raises(AssertionError, match=case.id):
        case.check_result(-fastconv.affine_grid(*case.args, **case.options))


def test_values_depend_on_the_seed_alone():
    def values(*arguments):
        chosen = cases(*arguments)
        assert len({case.id for case in chosen}) == len(chosen)
        return {case.id: case.args[0].tobytes() for case in chosen}

    few, many = values("conv1d", "float32"), values("*1d", ["int16", "float32", "f4"])
    assert few.items() < many.items()
    reseeded = values("conv1d", "float32", 1)
    assert reseeded.keys() == few.keys() and reseeded != few


def test_a_case_keeps_its_inputs():
    a = np.ones((2, 2), np.float32)
    case = Case("matmul", a, a)
    a[...] = case.args[0][...] = 0
    case.check(np.matmul)


def test_the_tolerance_follows_each_element():
    a = np.float32([[1, -1, 1, -1], [1024, -1024, 1024, -1024]])
    case = Case("matmul", a, np.ones(4, np.float32))
    np.testing.assert_allclose(case.tolerance, np.array([4, 4096]) * 4 * 2.0**-24, rtol=1e-6)
    case.check_result(np.float32([0, 9e-4]))
    with pytest.raises(AssertionError, match=r"result\[0\]"):
        case.check_result(np.float32([1e-6, 0]))


def test_overflow_and_underflow_are_expected():
    a = np.float16([[300], [1e-6]])
    Case("matmul", a, a.T).check(fastconv)
    small = np.full(9, 2e-23, np.float32)  # each product rounds to zero
    Case("matmul", small, small).check(lambda a, b: (a * b).sum())
    with pytest.raises(AssertionError, match="expected inf"):
        Case("matmul", a[0], a[0]).check_result(np.float16(65504))


def test_nearest_may_fall_either_way_only_close_to_a_tie():
    row = np.float32([[[[1, 2]]]])
    Case("grid_sample", row, np.float32([[[(1e-8, 0)]]]), mode="nearest").check_result(row[..., :1])
    clear = Case("grid_sample", row, np.float32([[[(1e-4, 0)]]]), mode="nearest")
    with pytest.raises(AssertionError, match="is 1, expected 2"):
        clear.check_result(row[..., :1])


IMAGE = np.ones((2, 1, 4, 4), np.float32)


@pytest.mark.parametrize(
    ("op", "arrays", "options", "error", "message"),
    [
        ("maxpool2d", [IMAGE], {}, ValueError, "max_pool2d"),
        ("max_pool2d", [IMAGE, 2], {}, TypeError, "by keyword"),
        ("conv2d", [IMAGE, IMAGE, None], {}, TypeError, "leave out"),
        ("conv2d", [IMAGE, IMAGE], {"bias": np.ones(2)}, TypeError, "bias by position"),
        ("conv2d", [IMAGE, IMAGE], {"channels_last": True}, TypeError, "not 'channels_last'"),
        ("conv2d", [IMAGE, IMAGE], {"padding": [(0, 1), (0, 1)]}, ValueError, "does not take"),
        ("conv2d", [IMAGE[0, 0], IMAGE[0, 0]], {}, ValueError, "more axes"),
        ("max_pool2d", [IMAGE], {"kernel_size": 2, "padding": "same"}, ValueError, "does not take"),
        ("grid_sample", [IMAGE, IMAGE[:1, ..., :2]], {}, ValueError, "equal batches"),
    ],
)
def test_a_case_takes_only_what_torch_takes(op, arrays, options, error, message):
    with pytest.raises(error, match=message):
        Case(op, *arrays, **options)


def test_exported_files_are_enough_to_check_a_backend(tmp_path):
    selection = (["conv1d", "max_pool1d", "matmul"], ["bfloat16", "int64"], 5)
    path = export(tmp_path / "new" / "folder", *selection)
    index = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert (index["version"], index["seed"]) == (1, 5)
    assert [entry["id"] for entry in index["cases"]] == [case.id for case in cases(*selection)]

    for entry in index["cases"]:
        with np.load(path.parent / entry["file"], allow_pickle=False) as file:
            stored = dict(file)
        assert all(a.flags.c_contiguous and a.dtype.kind in "iuf" for a in stored.values())
        arrays = [stored[array["name"]].view(array["dtype"]) for array in entry["inputs"]]
        result = getattr(fastconv, entry["op"])(*arrays, **entry["options"])
        if "expected_indices" in stored:
            result, indices = result
            np.testing.assert_array_equal(indices, stored["expected_indices"])
        assert {"dtype": result.dtype.name, "shape": list(result.shape)} == entry["result"]
        if result.dtype == ml_dtypes.bfloat16:
            close = np.isclose(
                result.astype(float), stored["expected"], 0, stored["tolerance"], True
            )
            assert close.all(), entry["id"]
        else:
            np.testing.assert_array_equal(result, stored["expected"], strict=True)


def test_numpy_is_enough():
    program = """
import sys
sys.modules.update(dict.fromkeys(["ml_dtypes", "pytest", "hypothesis"]))
from fastconv.testing import cases
assert len({case.dtype for case in cases("affine_grid")}) == 3
cases("affine_grid", "bfloat16")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stderr.splitlines()[-1].startswith("ValueError: bfloat16 needs the ml_dtypes")
