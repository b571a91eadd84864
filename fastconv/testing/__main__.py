"""Export test cases for a program in another language, and judge the results that it wrote.

The exit status is 0 for success, 1 if a result is wrong or missing, and 2 for a bad argument.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from fastconv.testing._case import Case
from fastconv.testing._export import is_small, write_cases
from fastconv.testing._results import judge_files


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fastconv.testing", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    add = commands.add_parser("export", help="write the cases into a folder").add_argument
    add("folder", type=Path)
    add("--ops", nargs="+", metavar="NAME", help="names or patterns; by default all")
    add("--dtypes", nargs="+", metavar="DTYPE", help="by default the usual floats and integers")
    add("--seed", type=int, default=0)
    add("--precision", choices=["highest", "high"], default="highest")
    add = commands.add_parser("check", help="judge the results for exported cases").add_argument
    add("cases", type=Path, help="the folder of the export")
    add("results", type=Path, help="the folder with an <id>.npy or <id>.npz for each case")
    add(
        "--partial",
        action="store_true",
        help="take a missing result for a case that the program declines, and not for a crash",
    )
    add("--complete", action="store_false", dest="partial", help="the opposite, and the default")
    return parser


def _progress(chosen: list[Case]) -> Iterator[Case]:
    for done, case in enumerate(chosen, 1):
        yield case
        if sys.stderr.isatty() or done == len(chosen):
            print(f"\r{done} of {len(chosen)} cases", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)


def main() -> int:
    parser = _parser()
    given = parser.parse_args()
    try:
        if given.command == "export":
            choice = given.ops, given.dtypes
            print(write_cases(given.folder, *choice, given.seed, given.precision, _progress))
            if is_small(*choice):
                print(
                    "Only the small cases were written: give both --ops and --dtypes for all.",
                    file=sys.stderr,
                )
            return 0
        report = judge_files(given.cases, given.results, _progress)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(report)
    missing = [finding for finding in report.unsupported if not finding.case.corner]
    if missing:
        print(
            f"{len(missing)} cases that are no corners have no result; see --partial",
            file=sys.stderr,
        )
    return 0 if report.ok and (given.partial or not missing) else 1


if __name__ == "__main__":
    sys.exit(main())
