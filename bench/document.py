"""Writes a run into docs/benchmarks.md, and draws the chart beside it."""

import platform
import re
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench import machine, table
from bench.race import Outcome, Race

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
CHART = PAGE.with_suffix(".png")
TITLES = {
    "conv_transpose": "Transposed convolution",
    "conv": "Convolution",
    "pooling": "Pooling",
    "sampling": "Sampling",
    "matmul": "Matmul",
}
CHART_COLUMNS = [["conv_transpose", "conv"], ["pooling"], ["sampling", "matmul"]]
AHEAD, BEHIND = "#2a6fb0", "#d9662b"


def write(race: Race, outcomes: list[Outcome], chart: bool) -> None:
    """Replace this configuration's section of the page, or append it, and keep all other text."""
    key = f"threads={race.threads} isa={race.isa}"
    begin, end = f"<!-- bench {key} -->", f"<!-- end bench {key} -->"
    marked = f"{begin}\n{section(race, outcomes)}\n{end}"
    page = PAGE.read_text() if PAGE.exists() else "# Benchmarks\n"
    page, found = re.subn(f"{begin}.*?{end}", lambda _: marked, page, flags=re.DOTALL)
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text(page if found else f"{page}\n{marked}\n")
    print(f"\nWrote {PAGE}")
    if chart:
        draw(race, outcomes).savefig(CHART, dpi=110, metadata={"Software": None})
        print(f"Wrote {CHART}")


def markdown(columns: dict[str, str], rows: list[list[str]]) -> str:
    """Return a table without the columns that are empty throughout."""
    rules = ["--:" if style.startswith(">") else "---" for style in columns.values()]
    kept = [column for column in zip(columns, rules, *rows) if set(column[2:]) != {"-"}]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*kept))


def section(race: Race, outcomes: list[Outcome]) -> str:
    versions = [f"{name} {version}" for name, version in race.versions().items() if name != "plain"]
    groups = table.by_set(outcomes)
    parts = [
        f"{machine.describe(race.threads, race.isa, race.peak)}.\n"
        f"{platform.system()}, Python {platform.python_version()}, {', '.join(versions)}.",
        markdown(table.SUMMARY_COLUMNS, [table.summary_row(*group) for group in groups.items()]),
    ]
    if race.isa == "avx2" and machine.cpu_has("avx512f") and race.runners.get("onnxruntime"):
        parts.append("ONNX Runtime has no switch that holds it to AVX2, so it still uses AVX-512.")
    if not all(outcome.counted for outcome in outcomes):
        parts.append("Peers can run the rows marked AMX on matrix units; the means leave them out.")
    for title, group in groups.items():
        rows = markdown(table.COLUMNS, [table.row(outcome) for outcome in group])
        parts.append(f"<details><summary>{title}</summary>\n\n{rows}\n\n</details>")
    return "\n\n".join(parts)


def draw(race: Race, outcomes: list[Outcome]) -> Figure:
    """Chart each core workload's ratio to its fastest peer, one panel a family."""
    shown = [outcome for outcome in outcomes if outcome.ratio and outcome.counted]
    groups = table.by_set(shown)
    ratios = [outcome.ratio for family in TITLES for outcome in groups[family]]
    figure = Figure(figsize=(13, 6.8), layout="constrained")
    figure.suptitle("fastconv's speed over the fastest peer of each workload", fontsize=15)
    figure.supxlabel(machine.describe(race.threads, race.isa, race.peak), fontsize=9)
    for column, families in zip(figure.subfigures(1, len(CHART_COLUMNS)), CHART_COLUMNS):
        heights = [len(groups[family]) for family in families]
        panels = column.subplots(len(families), squeeze=False, height_ratios=heights)
        for panel, family in zip(panels.flat, families):
            draw_family(panel, family, groups[family], (min(ratios), max(ratios)))
    return figure


def draw_family(panel: Axes, family: str, group: list[Outcome], span: tuple[float, float]) -> None:
    group = sorted(group, key=lambda outcome: outcome.ratio)
    ratios = [outcome.ratio for outcome in group]
    panel.barh(
        [outcome.workload.name for outcome in group],
        [ratio - 1 for ratio in ratios],
        left=1,
        color=[AHEAD if ratio >= 1 else BEHIND for ratio in ratios],
    )
    for position, outcome in enumerate(group):
        label = f"{outcome.ratio:.2f}x {outcome.fastest_peer}"
        where = max(outcome.ratio, 1), position
        panel.annotate(label, where, (4, 0), textcoords="offset points", va="center", size=8)
    low, high = min(span[0], 0.7) / 1.1, max(span[1], 2)
    panel.set_xscale("log", base=2)
    panel.set_xlim(low, high * (high / low) ** 0.5)  # leaves room for the longest bar's label
    panel.xaxis.set_major_formatter("{x:g}x")
    panel.axvline(1, color="black", linewidth=0.8)
    panel.margins(y=0.02)
    panel.tick_params(labelsize=8.5, left=False)
    panel.spines[["top", "right", "left"]].set_visible(False)
    mean = table.geometric_mean(ratios)
    panel.set_title(f"{TITLES[family]}: {mean:.2f}x", loc="left", size=11, weight="bold")
