"""The workloads, in sets that are summed up apart.

A family's core set holds layers of real models and common jobs, and gives the headline figures.
Its extra set and its layers hold other shapes of the same kinds, to show that the speed is general.
"""

from fnmatch import fnmatchcase

from bench.kinds import Workload
from bench.workloads import cliffs, conv, conv_transpose, jobs, layers, matmul, pooling, sampling

CORE = {
    "conv_transpose": conv_transpose.CORE,
    "conv": conv.CORE,
    "pooling": pooling.CORE,
    "sampling": sampling.CORE,
    "matmul": matmul.CORE,
    "fresh": jobs.FRESH,
    "tiny": jobs.TINY,
    "view": jobs.VIEW,
}
SETS = CORE | {
    "conv_transpose_extra": conv_transpose.EXTRA,
    "conv_extra": conv.EXTRA,
    "pooling_extra": pooling.EXTRA,
    "sampling_extra": sampling.EXTRA,
    "matmul_extra": matmul.EXTRA,
    "conv_transpose_layers": layers.CONV_TRANSPOSE,
    "conv_layers": layers.CONV,
    "pooling_layers": layers.POOLING,
    "matmul_layers": layers.MATMUL,
    "cliffs": cliffs.ALL,
}
SET_OF = {workload: title for title, members in SETS.items() for workload in members}


def select(patterns: list[str], extra: bool) -> list[Workload]:
    """Return the workloads that match any of the shell-style patterns.

    A pattern names a workload, a set, "extra", "layers", a family or an operation. The last two
    bring more than their core workloads only with `extra`, or if they have no others.
    """
    chosen = set()
    for pattern in patterns or (SETS if extra else CORE):
        named, related = [], []
        for workload, title in SET_OF.items():
            family = title.removesuffix("_extra").removesuffix("_layers")
            if any(fnmatchcase(name, pattern) for name in (workload.name, title, title.removeprefix(f"{family}_"))):
                named.append(workload)
            if any(fnmatchcase(name, pattern) for name in (family, workload.op)):
                related.append(workload)
        if not named and not related:
            raise ValueError(f"no workload, set or operation matches {pattern!r}; see --list")
        chosen.update(named, [w for w in related if extra or SET_OF[w] in CORE] or related)
    return [workload for workload in SET_OF if workload in chosen]
