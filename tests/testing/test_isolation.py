"""A backend that crashes or hangs in a process of its own."""

import os
import signal
import time

import pytest

import fastconv
from fastconv.testing import cases, check_backend

pytestmark = [pytest.mark.any_isa, pytest.mark.usefixtures("small_catalogue")]


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "crashed its process with SIGKILL"),
        (lambda: os._exit(3), "crashed its process with exit status 3"),
        (lambda: time.sleep(60), "did not return within 2 s"),
    ],
)
def test_it_costs_one_case(mishap, message):
    def matmul(a, b):
        if a.shape == (129, 4):
            mishap()
        return fastconv.matmul(a, b) + (a.shape == (4, 129))

    report = check_backend({"matmul": matmul}, dtypes="float32", isolate=True, timeout=2)
    lost, wrong = report.wrong
    assert (lost.case.id, lost.message) == ("matmul-float32-m_129", message)
    assert wrong.case.id == "matmul-float32-k_129"
    assert len(report.passed) == len(cases("matmul", "float32")) - 2
    assert message in str(report)  # which shrinks the case, in further children


def test_an_error_that_spoils_the_context_costs_one_case():
    errors = []

    def matmul(a, b):
        if errors or a.shape == (129, 4):
            errors.append(RuntimeError("an illegal memory access was encountered"))
            raise errors[0]
        return fastconv.matmul(a, b)

    report = check_backend({"matmul": matmul}, dtypes="float32", isolate=True)
    assert [finding.case.id for finding in report.wrong] == ["matmul-float32-m_129"]
    assert len(report.passed) == len(cases("matmul", "float32")) - 1


def test_verdicts_are_those_of_one_process():
    def conv1d(x, weight, stride=(1,)):
        return fastconv.conv1d(x, weight)

    alone, isolated = (
        check_backend({"conv1d": conv1d}, dtypes="float32", isolate=flag) for flag in (False, True)
    )
    assert alone.wrong and alone.unsupported and str(alone) == str(isolated)
