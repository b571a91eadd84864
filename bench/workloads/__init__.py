"""The workloads, in sets that are summed up apart.

A family's core set holds layers of real models and common jobs, and gives the headline figures.
Its extra set and its layers hold other shapes of the same kinds, to show that the speed is general.
"""

from fnmatch import fnmatchcase

from bench.kinds import Conv, Workload
from bench.workloads import cliffs, conv, conv_transpose, grad, jobs, layers, matmul, pooling, resize, sampling

CORE = {
    "conv_transpose": conv_transpose.CORE,
    "conv": conv.CORE,
    "pooling": pooling.CORE,
    "sampling": sampling.CORE,
    "matmul": matmul.CORE,
    "resize": resize.RESIZE,
    "filter": resize.FILTER,
    "long": conv.LONG,
    "grad": grad.CORE,
    "network": conv.NETWORK,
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
    "resize_extra": resize.RESIZE_EXTRA,
    "filter_extra": resize.FILTER_EXTRA,
    "long_extra": conv.LONG_EXTRA,
    "grad_extra": grad.EXTRA,
    "conv_transpose_layers": layers.CONV_TRANSPOSE,
    "conv_layers": layers.CONV,
    "pooling_layers": layers.POOLING,
    "matmul_layers": layers.MATMUL,
    "cliffs": cliffs.ALL,
}
SET_OF = {workload: title for title, members in SETS.items() for workload in members}


def dense(layers: list[Conv]) -> list[Workload]:
    return [layer for layer in layers if layer.dtype == "float32" and layer.is_dense()]


# These cut across the sets, and are summed up as well.
DENSE = {
    "conv_transpose_dense": dense(conv_transpose.CORE + layers.CONV_TRANSPOSE),
    "conv_dense": dense(conv.CORE + layers.CONV),
}


def select(patterns: list[str], extra: bool) -> list[Workload]:
    """Return the workloads that match any of the shell-style patterns.

    A pattern names a workload, a set, "extra", "layers", "dense", a family or an operation. The last
    two bring more than their core workloads only with `extra`, or if they have no others.
    """
    chosen = set()
    for pattern in patterns or (SETS if extra else CORE):
        named, related = [], []
        for workload, title in SET_OF.items():
            family = title.removesuffix("_extra").removesuffix("_layers")
            names = [workload.name, title, title.removeprefix(f"{family}_")]
            if workload in DENSE.get(f"{family}_dense", []):
                names += ["dense", f"{family}_dense"]
            if any(fnmatchcase(name, pattern) for name in names):
                named.append(workload)
            if any(fnmatchcase(name, pattern) for name in (family, workload.op)):
                related.append(workload)
        if not named and not related:
            raise ValueError(f"no workload, set or operation matches {pattern!r}; see --list")
        chosen.update(named, [w for w in related if extra or SET_OF[w] in CORE] or related)
    return [workload for workload in SET_OF if workload in chosen]
