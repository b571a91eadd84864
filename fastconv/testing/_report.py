"""The report on a backend."""

import textwrap
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from fastconv.testing import _snippet
from fastconv.testing._case import Case
from fastconv.testing._judge import Fault
from fastconv.testing._ops import OPS
from fastconv.testing._shrink import Run, shrink
from fastconv.testing._trials import STATE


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

    def __init__(self, case: Case, fault: Fault, run: Run | None, seed: int) -> None:
        """`run` calls the backend again, where that can be done."""
        self.case, self.message = case, fault.message
        # An exception would keep its frames alive, and with them a backend's device memory.
        self._fault, self._run, self._seed = fault._replace(error=None), run, seed
        self._is_corner = case.corner is not None  # asked now, while the case's arrays are at hand

    @cached_property
    def code(self) -> str:
        case, fault = self.case, self._fault
        if self._run and fault.kind != STATE:
            case, fault = shrink(case, fault, self._run)
        if _snippet.can_list(case):
            code = _snippet.listing(case, fault.message)
        else:
            case, code = self.case, _snippet.look_up(self.case, self._seed, self.message)
        if self._run and self._run(case) is None:
            code += "\n# It passed when run again: look for a race, unwritten memory or kept state."
        return code

    def __repr__(self) -> str:
        return f"{self.case.id}: {self.message}"


class Report:
    """What a check found. It prints as a table, and is true if it is `ok`.

    In each list of findings, ordinary cases come before corners.

    Attributes
    ----------
    ok : bool
        Whether something passed and nothing was wrong.
    passed : list of Case
    wrong : list of Finding
        Faults: a wrong value, shape or dtype, an exception, a crash, or a write into an input.
    differs : list of Finding
        Other answers than fastconv's, only where libraries disagree.
    unsupported : list of Finding
        Cases that the backend declined.
    """

    def __init__(self, passed: list[Case], findings: list[Finding]) -> None:
        self.passed = passed
        findings = sorted(findings, key=lambda f: (f._is_corner, f._fault.kind == STATE))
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
    return finding.case.op.rstrip("123d")


def _dtype(finding: Finding) -> str:
    return finding.case.id.split("-")[1]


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
