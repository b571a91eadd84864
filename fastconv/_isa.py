"""The choice of instruction set, made once at import, and the kernels built for it."""

import os
from importlib import import_module
from types import ModuleType

_LEVELS = ("baseline", "avx2", "avx512")


def _load(name: str) -> ModuleType:
    try:
        return import_module(f"fastconv._kernels.{name}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"fastconv's kernels are not built ({error}). In a checkout, run `make build`, "
            "or run `pip install .` and import fastconv from another folder."
        ) from None


host = _load("host")
supported = tuple(level for level in _LEVELS if level == "baseline" or level in host.features)

_level = os.environ.get("FASTCONV_ISA") or supported[-1]
if _level not in supported:
    _problem = "needs another CPU" if _level in _LEVELS else "is not an instruction set"
    raise ValueError(
        f"FASTCONV_ISA={_level!r} {_problem}: unset it, or use one of {', '.join(supported)}"
    )

# Dot-product instructions that the chosen level may use on this CPU, such as "vnni".
extensions = frozenset(
    feature.removeprefix(f"{_level}_")
    for feature in host.features
    if feature.startswith(f"{_level}_")
)


def kernels(name: str) -> ModuleType:
    """Import a kernel module. Fronts call this at import, so that all bind one OpenMP runtime."""
    return _load(f"{_level}.{name}")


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
