"""Writes a run into docs/benchmarks.md, and draws the chart beside it."""

import platform
import re
from pathlib import Path

from bench import machine, table
from bench.chart import draw
from bench.race import Outcome, Race

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
CHART = PAGE.with_suffix(".png")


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
    named = (item for item in race.versions().items() if item[0] not in ("plain", "high"))
    versions = [f"{name} {version}" for name, version in named]
    groups = table.by_set(outcomes)
    parts = [
        f"{machine.describe(race.threads, race.isa, race.peak)}.\n"
        f"{platform.system()}, Python {platform.python_version()}, {', '.join(versions)}.",
        markdown(table.SUMMARY_COLUMNS, table.summary(outcomes)),
    ]
    if race.isa == "avx2" and machine.cpu_has("avx512f"):
        parts.append("ONNX Runtime and ncnn have no switch for AVX2, so they still use AVX-512.")
    if not all(outcome.counted for outcome in outcomes):
        parts.append("Peers can run the rows marked AMX on matrix units; the means leave them out.")
    for title, group in groups.items():
        rows = markdown(table.COLUMNS, [table.row(outcome) for outcome in group])
        parts.append(f"<details><summary>{title}</summary>\n\n{rows}\n\n</details>")
    return "\n\n".join(parts)
