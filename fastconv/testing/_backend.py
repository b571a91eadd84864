"""Checking a whole backend."""

import itertools
import math
import reprlib
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

from fastconv.testing._case import Case, function_of, member
from fastconv.testing._catalogue import Names, choose_ops, generate, listed
from fastconv.testing._isolation import HANG, isolated_run, isolated_trials
from fastconv.testing._judge import Fault
from fastconv.testing._ops import GRAD, OPS, unknown
from fastconv.testing._report import Finding, Report
from fastconv.testing._shrink import Run
from fastconv.testing._trials import trials

# A backend without some dtypes may still answer a few of their cases, by a shortcut such as a copy.
_SHARE_OF_SHORTCUTS = 0.2


def check_backend(
    backend: Any,
    ops: Names = None,
    dtypes: Any = None,
    seed: int = 0,
    *,
    precision: str = "highest",
    isolate: bool = False,
    timeout: float = 20,
) -> Report:
    """Run a backend on generated cases, and report where it departs from fastconv.

    Parameters
    ----------
    backend : namespace or dict
        Functions with the names and arguments of `torch.nn.functional` (and ``matmul``), which
        take and return NumPy arrays. One declines a case by raising NotImplementedError.
        Its member ``grad`` may hold gradients in the same way, as `fastconv.grad` does.
    ops : str or iterable of str, optional
        Names, or patterns such as ``"conv*"``. By default, all that the backend has.
    dtypes, seed, precision
        As for `cases`. The backend is not told the precision.
    isolate : bool
        Call the backend in a forked process, so that a crash or a hang costs one case.
    timeout : float
        With `isolate`, the seconds after which one call counts as a hang.

    Returns
    -------
    Report

    Examples
    --------
    >>> report = check_backend({"matmul": lambda a, b: abs(a @ b)}, dtypes="float32")
    >>> report.ok, report.wrong[0].case
    (False, <Case matmul-float32-tiny>)
    """
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a positive number of seconds, got {timeout!r}")
    for prefix, namespace in (("", backend), (GRAD, member(backend, "grad"))):
        for name in namespace if isinstance(namespace, Mapping) else ():
            if f"{prefix}{name}" not in (*OPS, "grad"):
                raise unknown("operation in the backend", f"{prefix}{name}", OPS)
    patterns = listed(ops)
    chosen = choose_ops(patterns)
    functions = {op: function for op in chosen if (function := function_of(backend, op))}
    if missing := [op for op in patterns if op in OPS and op not in functions]:
        raise ValueError(f"the backend has no function named {', '.join(missing)}")
    if chosen and not functions:
        raise ValueError(
            f"the backend has no function to check: got {reprlib.repr(backend)}, expected a "
            f"module, an object or a dict such as {{{chosen[0]!r}: function}}"
        )
    passed, findings = [], []
    found = generate(list(functions), patterns, dtypes, seed, precision)
    for (op, _), members in itertools.groupby(found, lambda case: case.id.split("-")[:2]):
        group, function = list(members), functions[op]
        run: Run = partial(_run, function=function)
        outcomes = trials(group, function)
        if isolate:
            run = partial(isolated_run, function=function, timeout=timeout)
            outcomes = isolated_trials(group, function, timeout)
        failed: dict[int, Finding] = {}
        for number, fault in outcomes:
            if fault and number not in failed:
                again = None if fault.kind == HANG else run
                failed[number] = Finding(group[number], fault, again, seed)
        for number in _false_refusals(group, failed):
            fault, again = _as_wrong(failed[number]._fault), partial(_run_strictly, run=run)
            failed[number] = Finding(group[number], fault, again, seed)
        passed += [case for number, case in enumerate(group) if number not in failed]
        findings += [failed[number] for number in sorted(failed)]
    return Report(passed, findings)


def _run(case: Case, function: Callable[..., Any]) -> Fault | None:
    return case._judge.run(function)


def _false_refusals(group: list[Case], failed: dict[int, Finding]) -> list[int]:
    """Number the cases whose exception cannot be about their dtypes, which others show to work."""
    refused = [number for number in failed if failed[number]._fault.may_refuse_dtypes]
    if not refused:
        return []
    kernels = list(map(_kernel_of, group))
    answers = Counter(
        kernel
        for number, kernel in enumerate(kernels)
        if number not in failed or failed[number]._fault.verdict == "differs"
    )
    totals = Counter(kernels)
    return [n for n in refused if answers[kernels[n]] > _SHARE_OF_SHORTCUTS * totals[kernels[n]]]


def _kernel_of(case: Case) -> Hashable:
    """What decides in most libraries whether there is a kernel for a call."""
    arrays, get = case._call.arrays, case.options.get
    return tuple(a.dtype for a in arrays[:2]), arrays[0].ndim, get("mode"), bool(get("antialias"))


def _as_wrong(fault: Fault) -> Fault:
    return fault._replace(verdict="wrong") if fault.may_refuse_dtypes else fault


def _run_strictly(case: Case, run: Run) -> Fault | None:
    fault = run(case)
    return fault and _as_wrong(fault)
