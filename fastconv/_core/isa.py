"""The choice of instruction set, made once at import."""

import os
from collections.abc import Callable, MutableSequence
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES

LEVELS = ("baseline", "avx2", "avx512")

# The CPUID bits that each feature needs, as (leaf, subleaf, register, bits), and the bits of XCR0
# that say that its registers are saved. The compiler's own test knows only Intel and AMD.
_AVX2 = [
    (1, 0, "ecx", (0, 9, 12, 19, 20, 22, 23, 28, 29)),  # SSE3 to 4.2, FMA, MOVBE, POPCNT, AVX, F16C
    (7, 0, "ebx", (3, 5, 8)),  # BMI1, AVX2, BMI2
    (0x80000001, 0, "ecx", (5,)),  # LZCNT
]
_AVX512 = [*_AVX2, (7, 0, "ebx", (16, 17, 28, 30, 31))]  # F, DQ, CD, BW, VL
_FEATURES = {
    "avx2": (_AVX2, 0x06),
    "avx2_vnni": ([*_AVX2, (7, 1, "eax", (4,))], 0x06),
    "avx512": (_AVX512, 0xE6),
    "avx512_vnni": ([*_AVX512, (7, 0, "ecx", (11,))], 0xE6),
    "avx512_bf16": ([*_AVX512, (7, 1, "eax", (5,))], 0xE6),
}


def cpu_features(cpuid: Callable[[int, int], dict[str, int]], saved_registers: int) -> set[str]:
    """Return the features that a CPU and its system support."""
    leaves = {leaf: cpuid(*leaf) for leaf in [(1, 0), (7, 0), (7, 1), (0x80000001, 0)]}
    return {
        name
        for name, (needs, registers) in _FEATURES.items()
        if saved_registers & registers == registers
        and all(leaves[leaf, sub][at] >> bit & 1 for leaf, sub, at, bits in needs for bit in bits)
    }


def adds_beside_multiplying(cpuid: Callable[[int, int], dict[str, int]]) -> bool:
    """Tell whether vector adds have pipes of their own, as on AMD's Zen 3 and later.

    Earlier Zens have such pipes too, but a multiply-add borrows a register port from them.
    """
    vendor = b"".join(cpuid(0, 0)[at].to_bytes(4, "little") for at in ("ebx", "edx", "ecx"))
    signature = cpuid(1, 0)["eax"]
    return vendor == b"AuthenticAMD" and (signature >> 8 & 0xF) + (signature >> 20 & 0xFF) >= 0x19


def _is_built(level: str) -> bool:
    folder = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_shared", level)
    return any(os.path.exists(os.path.join(folder, f"move{end}")) for end in EXTENSION_SUFFIXES)


def _not_built(reason: object) -> ImportError:
    return ImportError(
        f"fastconv's kernels are not built ({reason}). In a checkout, run `make build`, "
        "or run `pip install .` and import fastconv from another folder."
    )


def _choose(wanted: str | None) -> str:
    if not supported:
        raise _not_built(f"there are none for {', '.join(runnable)}")
    if not wanted or wanted in supported:
        return wanted or supported[-1]
    problem = "needs another CPU" if wanted in LEVELS else "is not an instruction set"
    raise ValueError(
        f"FASTCONV_ISA={wanted!r} {'was not built' if wanted in runnable else problem}: "
        f"unset it, or use one of {', '.join(supported)}"
    )


try:
    host = import_module("fastconv._core.host")
except ModuleNotFoundError as error:
    raise _not_built(error) from None

_features = cpu_features(host.cpuid, host.saved_registers()) - host.not_assembled
runnable = tuple(level for level in LEVELS if level == "baseline" or level in _features)
supported = tuple(filter(_is_built, runnable))
_level = _choose(os.environ.get("FASTCONV_ISA"))

# Dot-product instructions that the chosen level may use on this CPU, such as "vnni".
extensions = frozenset(
    feature.removeprefix(f"{_level}_") for feature in _features if feature.startswith(f"{_level}_")
)
# Paired products take more instructions than plain ones, too many for narrower vectors to gain.
suits_paired_products = _level == "avx512" and adds_beside_multiplying(host.cpuid)


def use_builds(package_path: MutableSequence[str]) -> None:
    """Let `import` and `cimport` find a package's modules as built for the chosen set.

    `setup.py` puts them in a subfolder that is named after the set.
    """
    package_path.append(os.path.join(package_path[0], _level))


def get_isa() -> str:
    """Return the instruction set that the kernels run on.

    It is the best that was built and that the CPU has, unless the environment variable
    ``FASTCONV_ISA`` named a lower one when fastconv was imported.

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
