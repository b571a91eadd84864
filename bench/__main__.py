"""Time fastconv beside its peers.

A ratio is the fastest peer's time over fastconv's, so above 1 fastconv is ahead. "plain" is a
convolution function, which packs its weights on each call. "high" is fastconv with that precision,
which also races ncnn. Means are geometric. The exit status is 1 if fastconv raised or gave a
wrong result.
"""

import argparse
import os
import sys
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from bench import contenders, machine, table, workloads
from bench.process import Failure
from bench.race import Outcome, Race
from bench.runner import Settings

NAMES = [*contenders.OURS, *contenders.PEERS]
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, got {text}")
    return int(text)


def checkout(text: str) -> str:
    if not Path(text, "fastconv", "__init__.py").exists():
        raise argparse.ArgumentTypeError(f"{text} holds no fastconv package")
    return os.path.abspath(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help="a workload, set or operation; may hold *")
    add("--extra", action="store_true", help="add the other sets to the core ones")
    add("--only", default=",".join(NAMES), metavar="A,B", help="contenders (%(default)s)")
    add("--threads", type=positive, default=CORES, help="for every contender (%(default)s)")
    add("--isa", choices=["avx2"], help="hold fastconv and the peers to this instruction set")
    add("--rounds", type=positive, help="turns for each contender (5, or 3 if quick)")
    add("--quick", action="store_true", help="fewer and shorter turns, for development")
    add("--against", type=checkout, metavar="FOLDER", help="also race the build in this checkout")
    add("-v", "--verbose", action="store_true", help="show every contender's time or fault")
    add("--list", action="store_true", help="list the workloads and stop")
    add("--write", action="store_true", help="update docs/benchmarks.md and its chart")
    options = parser.parse_args()
    options.only = options.only.split(",")
    if unknown := set(options.only) - set(NAMES):
        parser.error(f"unknown contender {min(unknown)!r}; choose from {', '.join(NAMES)}")
    if options.write and (options.filters or options.only != NAMES or options.quick):
        parser.error("--write replaces a whole section, so it takes no filter, --only or --quick")
    try:
        options.workloads = workloads.select(options.filters, options.extra or options.list)
    except ValueError as error:
        parser.error(str(error))
    return options


def run(race: Race, options: argparse.Namespace) -> list[Outcome]:
    outcomes = []
    columns = table.COLUMNS | (table.OTHER_COLUMNS if options.against else {})
    summary = table.SUMMARY_COLUMNS | (table.OTHER_SUMMARY_COLUMNS if options.against else {})
    print(table.line(columns, columns), flush=True)
    for workload in (progress := tqdm(options.workloads, leave=False, disable=None)):
        progress.set_description(workload.name)
        outcomes.append(outcome := race.run(workload))
        row = table.line(table.row(outcome), columns)
        with tqdm.external_write_mode():
            print(row, *table.remarks(outcome, options.verbose), sep="\n", flush=True)
    print("\n" + table.line(summary, summary))
    for row in table.summary(outcomes):
        print(table.line(row, summary))
    return outcomes


def main() -> int | str:
    options = parse()
    if options.list:
        for w in options.workloads:
            print(f"{w.name:24}{workloads.SET_OF[w]:24}{w.op:22}{w.dtype.name}")
        return 0
    names = [name for name in options.only if contenders.installed(name)]
    if missing := [name for name in options.only if name not in names]:
        print("Not installed, so skipped:", ", ".join(missing))
    names = [name for name in names if any(contenders.enters(name, w) for w in options.workloads)]
    if options.against:
        names += [contenders.OTHER + name for name in names if name in contenders.OURS]
    rounds, seconds = (3, 0.01) if options.quick else (5, 0.02)
    settings = Settings(options.threads, options.rounds or rounds, seconds, options.against)
    machine.set_environment(options.threads, options.isa)
    with closing(Race(names, settings)) as race:
        try:
            # New threads may share one core for a second before the system spreads them.
            race.start(peak_seconds=0.1 if options.quick else 4)
            print(machine.describe(race.threads, race.isa, race.peak), end="\n\n")
            outcomes = run(race, options)
        except Failure as failure:
            return f"fastconv could not supply the expected results or the peak: {failure}"
        if any(outcome.failed for outcome in outcomes):
            return "fastconv raised or gave a wrong result" + options.write * "; nothing written"
        if options.write:
            from bench import document  # Matplotlib is slow to import

            headline = options.threads == CORES and not options.isa
            document.write(race, outcomes, chart=headline)
    return 0


if __name__ == "__main__":
    sys.exit(main())
