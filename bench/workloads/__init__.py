"""The workloads, one file a family.

``CORE`` holds layers of real models and common jobs, and gives the headline figures. ``EXTRA``
holds other shapes of the same kinds, to show that the speed is general.
"""

from fnmatch import fnmatchcase

from bench.kinds import Workload
from bench.workloads import conv, conv_transpose, matmul, pooling, sampling

FAMILIES = {"conv_transpose": conv_transpose, "conv": conv, "pooling": pooling, "sampling": sampling, "matmul": matmul}


def everything() -> list[Workload]:
    workloads = []
    for family, module in FAMILIES.items():
        for workload in module.CORE + module.EXTRA:
            workload.family, workload.core = family, workload in module.CORE
            workloads.append(workload)
    return workloads


def select(patterns: list[str], extra: bool) -> list[Workload]:
    """Return the workloads whose name, family or operation matches a shell-style pattern.

    A family or an operation brings its extra workloads only with `extra`, or if it has no others.
    """
    workloads = everything()
    chosen = set()
    for pattern in patterns or FAMILIES:
        named = [w for w in workloads if fnmatchcase(w.name, pattern)]
        grouped = [w for w in workloads if fnmatchcase(w.family, pattern) or fnmatchcase(w.op, pattern)]
        if not named and not grouped:
            raise ValueError(f"no workload, family or operation matches {pattern!r}; see --list")
        chosen.update(named, [w for w in grouped if w.core or extra] or grouped)
    return [w for w in workloads if w in chosen]
