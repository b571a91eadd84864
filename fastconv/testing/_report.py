"""Checking a whole backend, and the report on it."""

import reprlib
import textwrap
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from fastconv.testing import _snippet
from fastconv.testing._case import Case, function_of
from fastconv.testing._catalogue import Names, choose_ops, generate, listed
from fastconv.testing._judge import Fault
from fastconv.testing._ops import OPS, unknown
from fastconv.testing._shrink import shrink


def check_backend(backend: Any, ops: Names = None, dtypes: Any = None, seed: int = 0) -> "Report":
    """Run a backend on generated cases, and report where it departs from fastconv.

    Parameters
    ----------
    backend : namespace or dict
        Functions with the names and arguments of `torch.nn.functional` (and ``matmul``), which
        take and return NumPy arrays. One declines a case by raising NotImplementedError.
    ops : str or iterable of str, optional
        Names, or patterns such as ``"conv*"``. By default, all that the backend has.
    dtypes, seed
        As for `cases`.

    Returns
    -------
    Report

    Examples
    --------
    >>> report = check_backend({"matmul": lambda a, b: abs(a @ b)}, dtypes="float32")
    >>> report.ok, report.wrong[0].case
    (False, <Case matmul-float32-tiny>)
    """
    for name in backend if isinstance(backend, Mapping) else ():
        if name not in OPS:
            raise unknown("operation in the backend", name, OPS)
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
    for case in generate(list(functions), patterns, dtypes, seed):
        if fault := case._judge.run(functions[case.op]):
            findings.append(Finding(case, fault, functions[case.op], seed))
        else:
            passed.append(case)
    return Report(passed, findings)


class Finding:
    """A case that did not pass. `check_backend` makes these.

    Attributes
    ----------
    case : Case
    message : str
        What the backend did.
    code : str
        A program that fails in the same way once ``backend`` is defined. Its case is shrunk, by
        calling the backend again, when this is first read.
    """

    def __init__(self, case: Case, fault: Fault, function: Callable[..., Any], seed: int) -> None:
        self.case, self.message = case, fault.message
        # An exception would keep its frames alive, and with them a backend's device memory.
        self._fault, self._function, self._seed = fault._replace(error=None), function, seed

    @cached_property
    def code(self) -> str:
        case, fault = shrink(self.case, self._fault, self._function)
        if sum(array.size for array in case.args) <= _snippet.MOST_LISTED:
            code = _snippet.listing(case, fault.message)
        else:
            case, code = self.case, _snippet.look_up(self.case, self._seed, self.message)
        if case._judge.run(self._function) is None:
            code += "\n# It passed when run again: look for a race, unwritten memory or kept state."
        return code

    def __repr__(self) -> str:
        return f"{self.case.id}: {self.message}"


class Report:
    """What `check_backend` found. It prints as a table, and is true if it is `ok`.

    In each list of findings, ordinary cases come before corners.

    Attributes
    ----------
    ok : bool
        Whether something passed and nothing was wrong.
    passed : list of Case
    wrong : list of Finding
        Faults: a wrong value, shape or dtype, an exception, or a write into an input.
    differs : list of Finding
        Other answers than fastconv's, only where libraries disagree.
    unsupported : list of Finding
        Cases that the backend declined.
    """

    def __init__(self, passed: list[Case], findings: list[Finding]) -> None:
        self.passed = passed
        findings = sorted(findings, key=lambda finding: finding.case.corner is not None)
        self.wrong, self.differs, self.unsupported = (
            [finding for finding in findings if finding._fault.verdict == verdict]
            for verdict in ("wrong", "differs", "unsupported")
        )

    @property
    def ok(self) -> bool:
        return bool(self.passed) and not self.wrong

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        sections = [self._table()]
        # One line stands for all the findings that are likely to have one cause.
        causes: dict[str, Callable[[Finding], object]] = {
            "wrong": lambda finding: (_family(finding), _dtype(finding), finding._fault.kind),
            "differs": lambda finding: finding._fault.kind,
            "unsupported": _family,
        }
        for verdict, cause in causes.items():
            if findings := getattr(self, verdict):
                sections.append(_summary(verdict, findings, cause))
        if not self.passed:
            sections.append("No case passed.")
        return "\n\n".join(sections)

    def _table(self) -> str:
        columns = {"passed": Counter(case.op for case in self.passed)}
        for verdict in ("unsupported", "differs", "wrong"):
            columns[verdict] = Counter(finding.case.op for finding in getattr(self, verdict))
        rows = [["operation", *columns, "wrong in"]]
        for op in OPS:
            if any(counts[op] for counts in columns.values()):
                dtypes = {_dtype(f): 0 for f in self.wrong if f.case.op == op}
                rows.append([op, *(str(c[op] or "-") for c in columns.values()), ", ".join(dtypes)])
        rows.append(["total", *(str(counts.total()) for counts in columns.values()), ""])
        width = max(len(row[0]) for row in rows)
        return "\n".join(
            "{:{width}}  {:>6}  {:>11}  {:>7}  {:>5}  {}".format(*row, width=width).rstrip()
            for row in rows
        )


def _family(finding: Finding) -> str:
    return OPS[finding.case.op].family


def _dtype(finding: Finding) -> str:
    return finding.case.args[0].dtype.name


def _summary(verdict: str, findings: list[Finding], cause: Callable[[Finding], object]) -> str:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(cause(finding), []).append(finding)
    lines = [f"{verdict}:"]
    for first, *others in groups.values():
        lines.append(f"  {first}")
        if others:
            ids = (other.case.id.removeprefix(f"{first.case.op}-") for other in others)
            more = f"and {len(others)} more: {', '.join(ids)}"
            lines.append(
                "    " + textwrap.shorten(more, 96, placeholder=" ...", break_on_hyphens=False)
            )
    lines += ["", f"  report.{verdict}[0].code:", textwrap.indent(findings[0].code, "    ")]
    return "\n".join(lines)
