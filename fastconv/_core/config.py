"""A report of how fastconv was built and how it runs."""

import numpy as np

from fastconv._core import isa, openmp  # type: ignore[attr-defined]
from fastconv._core.threads import get_num_threads
from fastconv._core.version import __version__


def show_config() -> None:
    """Print the version, instruction set, threads and compiler, for a bug report.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    fastconv ...
    """
    facts = {
        "fastconv": __version__,
        "NumPy": np.__version__,
        "instruction set": f"{isa.get_isa()} (this CPU runs {', '.join(isa.runnable)})",
        "dot products": ", ".join(sorted(isa.extensions)) or "none",
        "threads": get_num_threads(),
        "OpenMP": openmp.version or "none: this build is serial",
        "compiler": isa.host.compiler,
    }
    for name, value in facts.items():
        print(f"{name:<16} {value}")
