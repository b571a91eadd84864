"""The checker on real libraries, through the example's adapters. Skipped without them."""

import pytest

from fastconv.testing import check_backend

pytestmark = [pytest.mark.any_isa, pytest.mark.usefixtures("few_mixes")]


def adapter(library):
    pytest.importorskip(library)
    return pytest.importorskip(f"examples.backends.{library}_backend").BACKEND


@pytest.mark.parametrize(
    "ops", ["conv*2d", "matmul", "*pool2d", "*grid*", "interpolate", "grad.*_pool2d", "grad.[gi]*"]
)
def test_torch_is_right_in_float32(ops):
    """But for one fault: with antialiasing, each row of a single column gets the first's value."""
    report = check_backend(adapter("torch"), ops, "float32")
    for finding in report.wrong:
        assert finding.case.tolerance.shape[-1] == 1, str(report)
        assert finding.case.options["antialias"], str(report)
    assert len(report.passed) > 10 * len(report.unsupported + report.differs)


def test_torch_rounds_float16_coordinates():
    report = check_backend(adapter("torch"), "grid_sample", "float16")
    assert "grid_sample-float16-wide_image" in [finding.case.id for finding in report.wrong]


def test_onnxruntime_drops_nan_from_a_maximum():
    report = check_backend(adapter("onnxruntime"), "max_pool2d", "float32")
    assert report.ok, str(report)
    assert "NaN in a maximum" in [finding.case.corner for finding in report.differs]
