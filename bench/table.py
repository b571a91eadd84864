"""Outcomes as rows of text, for the terminal and for the docs."""

import statistics
from collections.abc import Iterable

from bench.contenders import OTHER, OURS, PRECISIONS
from bench.race import Outcome
from bench.workloads import DENSE, SET_OF

# Each column's heading and its format in the terminal.
COLUMNS = {
    "workload": "<22",
    "fastconv ms": ">11",
    "fastest peer": "<17",
    "peer ms": ">8",
    "ratio": ">6",
    "high ms": ">8",
    "ncnn ms": ">8",
    "high ratio": ">10",
    "vs torch": ">8",
    "plain ms": ">8",
    "plain vs torch": ">14",
    "of limit": ">8",
    "scratch MB": ">10",
}
SUMMARY_COLUMNS = {
    "set": "<21",
    "precision": "<9",
    "workloads": ">9",
    "mean ratio": ">10",
    "median": ">6",
    "lowest": "<28",
    "vs torch": ">8",
    "plain vs torch": ">14",
    "of limit": ">8",
    "lowest vs highest": "<28",
}
# In a race against another checkout, these follow the columns above.
OTHER_COLUMNS = {"other ms": ">8", "vs other": ">8", "plain vs other": ">14"}
OTHER_SUMMARY_COLUMNS = {"vs other": ">8", "lowest vs other": "<28", "plain vs other": ">14"}


def number(value: float | None, style: str = ".2f") -> str:
    return "-" if value is None else format(value, style)


def milliseconds(outcome: Outcome, name: str | None) -> str:
    if name in outcome.faults:
        return outcome.faults[name][0]
    if name not in outcome.seconds:
        return "-"
    value = 1e3 * outcome.seconds[name]
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def row(outcome: Outcome) -> list[str]:
    ours = "fastconv" if "highest" in outcome.workload.precisions else "high"
    peer = outcome.fastest_peer("fastconv")
    torch_fault = outcome.faults.get("torch")
    return [
        outcome.workload.name + ("" if outcome.counted else " (AMX)"),
        milliseconds(outcome, "fastconv"),
        peer or "-",
        milliseconds(outcome, peer),
        number(outcome.ratio("fastconv")),
        milliseconds(outcome, "high"),
        milliseconds(outcome, "ncnn"),
        number(outcome.ratio("high")),
        torch_fault[0] if torch_fault else number(outcome.speedup("fastconv", "torch")),
        milliseconds(outcome, "plain"),
        number(outcome.speedup("plain", "torch")),
        number(outcome.share_of_limit(ours), ".0%"),
        number(None if outcome.scratch is None else outcome.scratch / 1e6),
        milliseconds(outcome, OTHER + ours),
        number(outcome.speedup(ours, OTHER + ours)),
        number(outcome.speedup("plain", OTHER + "plain")),
    ]


def by_set(outcomes: list[Outcome]) -> dict[str, list[Outcome]]:
    groups = {}
    for outcome in outcomes:
        groups.setdefault(SET_OF[outcome.workload], []).append(outcome)
    return groups


def geometric_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None


def lowest(ratios: dict[str, float | None]) -> str:
    known = [(ratio, name) for name, ratio in ratios.items() if ratio]
    return "{:.2f} {}".format(*min(known)) if known else "-"


def summary(outcomes: list[Outcome]) -> list[list[str]]:
    """Return a row for each set and precision, and for the dense layers among them."""
    dense = {title: [o for o in outcomes if o.workload in DENSE[title]] for title in DENSE}
    return [
        summary_row(title, group, ours)
        for title, group in (by_set(outcomes) | dense).items()
        for ours in PRECISIONS
        if any(ours in outcome.seconds for outcome in group)
    ]


def summary_row(title: str, outcomes: list[Outcome], ours: str) -> list[str]:
    outcomes = [o for o in outcomes if PRECISIONS[ours] in o.workload.precisions]
    counted = [o for o in outcomes if o.counted and ours in o.seconds]
    ratios = {o.workload.name: o.ratio(ours) for o in counted if o.ratio(ours)}
    gains = {o.workload.name: o.speedup(ours, OTHER + ours) for o in counted}
    plain, high = (counted, []) if ours == "fastconv" else ([], counted)
    return [
        title,
        PRECISIONS[ours],
        f"{len(counted)} of {len(outcomes)}",
        number(geometric_mean(ratios.values())),
        number(statistics.median(ratios.values()) if ratios else None),
        lowest(ratios),
        number(geometric_mean(o.speedup(ours, "torch") for o in counted)),
        number(geometric_mean(o.speedup("plain", "torch") for o in plain)),
        number(geometric_mean(o.share_of_limit(ours) for o in counted), ".0%"),
        lowest({o.workload.name: o.speedup("high", "fastconv") for o in high}),
        number(geometric_mean(gains.values())),
        lowest(gains),
        number(geometric_mean(o.speedup("plain", OTHER + "plain") for o in plain)),
    ]


def line(cells: Iterable[str], columns: dict[str, str]) -> str:
    return "  ".join(format(cell, style) for cell, style in zip(cells, columns.values()))


def remarks(outcome: Outcome, verbose: bool) -> list[str]:
    """Return why fastconv failed; when verbose, every contender's time or fault."""
    lines = [
        f"    {name} {verdict}: {reason}"
        for name, (verdict, reason) in outcome.faults.items()
        if verbose or name in OURS
    ]
    if verbose:
        times = (
            f"{name} {milliseconds(outcome, name)} (first {1e3 * outcome.first_seconds[name]:.3g})"
            for name in outcome.seconds
        )
        lines.insert(0, "    " + ", ".join(times))
    return lines
