"""The choice of instruction set, made once at import."""

import os
from collections.abc import MutableSequence
from importlib import import_module
from types import ModuleType

try:
    host = import_module("fastconv._core.host")
except ModuleNotFoundError as error:
    raise ImportError(
        f"fastconv's kernels are not built ({error}). In a checkout, run `make build`, "
        "or run `pip install .` and import fastconv from another folder."
    ) from None

LEVELS = ("baseline", "avx2", "avx512")
supported = tuple(level for level in LEVELS if level == "baseline" or level in host.features)

_level = os.environ.get("FASTCONV_ISA") or supported[-1]
if _level not in supported:
    _problem = "needs another CPU" if _level in LEVELS else "is not an instruction set"
    raise ValueError(
        f"FASTCONV_ISA={_level!r} {_problem}: unset it, or use one of {', '.join(supported)}"
    )

# Dot-product instructions that the chosen level may use on this CPU, such as "vnni".
extensions = frozenset(
    feature.removeprefix(f"{_level}_")
    for feature in host.features
    if feature.startswith(f"{_level}_")
)


def use_builds(package_path: MutableSequence[str]) -> None:
    """Let `import` and `cimport` find a package's modules as built for the chosen set.

    `setup.py` puts them in a subfolder that is named after the set.
    """
    package_path.append(os.path.join(package_path[0], _level))


def kernels(name: str) -> ModuleType:
    return import_module(f"fastconv._kernels.{name}")


def get_isa() -> str:
    """Return the instruction set that the kernels run on.

    It is the best that the CPU has, unless the environment variable ``FASTCONV_ISA`` named a
    lower one when fastconv was imported.

    Returns
    -------
    {"baseline", "avx2", "avx512"}
        The baseline is SSE2 on x86-64 and NEON on Arm.

    Examples
    --------
    >>> get_isa() in ("baseline", "avx2", "avx512")
    True
    """
    return _level
