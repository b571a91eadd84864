"""A report of how fastconv was built and how it runs."""

import numpy as np

from fastconv import _isa
from fastconv._threads import get_num_threads
from fastconv._version import __version__


def show_config() -> None:
    """Print the version, instruction set, threads and compiler, for a bug report.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    fastconv ...
    """
    openmp = _isa.host.openmp_version
    facts = {
        "fastconv": __version__,
        "NumPy": np.__version__,
        "instruction set": f"{_isa.get_isa()} (this CPU runs {', '.join(_isa.supported)})",
        "dot products": ", ".join(sorted(_isa.extensions)) or "none",
        "threads": get_num_threads(),
        "OpenMP": openmp or "none: this build is serial",
        "compiler": _isa.host.compiler,
    }
    for name, value in facts.items():
        print(f"{name:<16} {value}")
