"""Vary one size at a time, and list the jumps in time per unit of work.

A call's work is the time that an ideal kernel would take: a fixed cost, plus its multiply-adds at
the peak, plus its bytes at the speed of a copy. The batch grows or shrinks to keep that about
constant. A jump is between neighbouring sizes, and is measured again in alternation before it is
listed. The exit status is 1 if there is one.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import fastconv
from bench import machine, timing
from bench.contenders import Call as Prepared
from bench.contenders.fastconv import prepare
from bench.kinds import Conv, ConvTranspose, Sample, Workload
from bench.kinds.pool import Pool
from bench.series import FAMILIES, Call

FIXED_SECONDS = 10e-6
WORK_SECONDS = 60e-6  # of one point, if a batch of 1 is not more
TURN_SECONDS = 1.5e-3
CACHE_LINE = 64
TAPS = {"nearest": 1, "bilinear": 4, "bicubic": 16}


class Point(NamedTuple):
    size: int
    workload: Workload
    call: Prepared
    work: float
    seconds: float

    @property
    def cost(self) -> float:
        return self.seconds / self.work


def unread(workload: Workload) -> float:
    """The share of x that a long stride skips. Along a row, only wide pixels skip cache lines."""
    if isinstance(workload, Conv) and not isinstance(workload, ConvTranspose):
        kernel = workload.weight[2:]
    elif isinstance(workload, Pool) and "stride" in workload.options:
        kernel = workload.kernel
    else:
        return 0
    read = np.minimum(np.divide(kernel, workload.per_axis("stride", 1)), 1)
    is_wide = workload.channels_last and workload.shape[1] * workload.dtype.itemsize >= CACHE_LINE
    return 1 - float(read.prod() if is_wide else read[:-1].prod())


class Sweep:
    def __init__(self) -> None:
        self.threads = fastconv.get_num_threads()
        judge = machine.Judge(self.threads)
        self.peak, self.bandwidth = judge.peak(0.3), judge.bandwidth(2 << 20)

    def prepared(self, workload: Workload) -> tuple[Prepared, float]:
        """Return the call, which has run once, and its work without the fixed cost."""
        inputs = workload.inputs()
        call = prepare(workload, inputs, self.threads)
        result = call()
        moved = workload.bytes_moved(inputs, (result,)) - inputs[0].nbytes * unread(workload)
        if isinstance(workload, Sample):
            moved += TAPS[workload.mode] * result.size * 4  # each tap is gathered into a lane
        peak = self.peak * machine.relative_peak(workload.dtype, fastconv.get_isa())
        return call, workload.multiply_adds(result.size) / peak + moved / self.bandwidth

    def point(self, call: Call, sizes: dict[str, Any], varied: str) -> Point:
        if varied != "batch":
            one, two = (self.prepared(call.make(batch=n, **sizes))[1] for n in (1, 2))
            sizes = sizes | {"batch": max(round(WORK_SECONDS / (two - one)), 1)}
        workload = call.make(**sizes)
        run, work = self.prepared(workload)
        seconds = min(timing.time_calls(run, TURN_SECONDS))
        return Point(sizes[varied], workload, run, FIXED_SECONDS + work, seconds)

    def neighbours(
        self, call: Call, variant: dict[str, Any], varied: str, factor: float
    ) -> Iterator[tuple[Point, Point]]:
        """Yield each pair of neighbours whose costs differ by `factor`, the cheaper one first."""
        sizes = (call.usual | variant | {varied: size} for size in call.varied[varied])
        for pair in pairwise(self.point(call, each, varied) for each in sizes):
            if pair[0].cost > factor * pair[1].cost or pair[1].cost > factor * pair[0].cost:
                timing.spread_threads()
                again = timing.alternate([point.call for point in pair], 5, TURN_SECONDS)
                pair = [point._replace(seconds=seconds) for point, seconds in zip(pair, again)]
                cheap, dear = sorted(pair, key=lambda point: point.cost)
                if dear.cost > factor * cheap.cost:
                    yield cheap, dear


def describe(point: Point) -> str:
    names = ("shape", "weight", "a", "b")
    shapes = [str(getattr(point.workload, name)) for name in names if hasattr(point.workload, name)]
    return f"{' by '.join(shapes)}: {1e6 * point.seconds:.0f} µs, {point.cost:.1f}x its work"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("family", nargs="?", choices=FAMILIES)
    parser.add_argument("--factor", type=float, default=2, help="of a jump (%(default)s)")
    parser.add_argument("-k", default="", metavar="TEXT", help="only series whose title holds this")
    options = parser.parse_args()
    sweep, jumps = Sweep(), 0
    for family in [options.family] if options.family else FAMILIES:
        series = [(c, v, name) for c in FAMILIES[family] for v in c.variants() for name in c.varied]
        for call, variant, varied in series:
            layout = ", channels last" if variant.get("channels_last") else ""
            title = f"{family}: {call.title}, {variant['dtype']}{layout}, {varied}"
            if options.k not in title:
                continue
            for cheap, dear in sweep.neighbours(call, variant, varied, options.factor):
                jumps += 1
                print(f"{dear.cost / cheap.cost:4.1f}x  {title} {dear.size} against {cheap.size}")
                print(f"       {describe(dear)}; {describe(cheap)}", flush=True)
    print(f"Jumps of over {options.factor:g}x: {jumps}")
    return int(jumps > 0)


if __name__ == "__main__":
    sys.exit(main())
