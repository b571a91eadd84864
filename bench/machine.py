"""The machine: what it is, how fast it can go, and the switches that hold every library back."""

import importlib.util
import math
import os
import platform
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from bench.kinds import Arrays, Workload
from bench.timing import spread_threads

ROOT = Path(__file__).parents[1]
THREAD_SWITCHES = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
# ONNX Runtime and ncnn have no such switch, and keep the CPU's widest instructions.
AVX2_SWITCHES = {
    "FASTCONV_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",  # PyTorch and OpenVINO
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-ICL",
    "OPENCV_IPP": "avx2",
}


def set_environment(threads: int, isa: str | None) -> None:
    """Set what the contenders' processes inherit."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OMP_WAIT_POLICY"):
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(THREAD_SWITCHES, str(threads)), ORT_DISABLE_TELEMETRY="1")
    if isa == "avx2":
        os.environ.update(AVX2_SWITCHES)


@cache
def cpu_field(name: str) -> str:
    """Return a field of Linux's CPU description; elsewhere, nothing."""
    path = Path("/proc/cpuinfo")
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def describe(threads: int, isa: str, peak: float) -> str:
    cpu = cpu_field("model name") or platform.machine()
    return f"{cpu}, {isa}, threads: {threads}, float32 peak: {2 * peak / 1e9:.0f} GFLOP/s"


def cpu_has(flag: str) -> bool:
    return flag in cpu_field("flags").split()


def runs_on_amx(workload: Workload, isa: str) -> bool:
    """Say whether peers can use matrix units for this workload, which fastconv does not."""
    narrow = workload.dtype.name in ("int8", "uint8", "bfloat16")
    return narrow and workload.multiply_adds(1) > 0 and isa == "avx512" and cpu_has("amx_tile")


def relative_peak(dtype: np.dtype, isa: str) -> float:
    """Return how many multiply-adds of a type the CPU does in the time of a float32 one."""
    if dtype.itemsize == 1:
        return 4 if isa == "avx512" and cpu_has("avx512_vnni") else 2
    if dtype.name == "bfloat16" and isa == "avx512" and cpu_has("avx512_bf16"):
        return 2
    return 0.5 if dtype.itemsize == 8 else 1


def peak_kernel(isa: str) -> ModuleType:
    """Import `peak.pyx`, which is compiled when it is first needed, with the package's flags."""
    source, folder = ROOT / "bench" / "peak.pyx", ROOT / "build" / "bench" / isa
    translated, built = (
        folder / "peak.cpp",
        folder / f"peak{sysconfig.get_config_var('EXT_SUFFIX')}",
    )
    if not built.exists() or built.stat().st_mtime < source.stat().st_mtime:
        from setup import COMPILE_FLAGS, ISA_FLAGS

        folder.mkdir(parents=True, exist_ok=True)
        cython = [sys.executable, "-m", "cython", "-3", "--cplus", "--module-name", "peak"]
        subprocess.run([*cython, "-I", ROOT, source, "-o", translated], check=True)
        compiler = [*os.environ.get("CXX", "c++").split(), "-shared", "-fPIC", *COMPILE_FLAGS]
        includes = ["-I", ROOT, "-I", sysconfig.get_path("include")]
        subprocess.run([*compiler, *ISA_FLAGS[isa], *includes, translated, "-o", built], check=True)
    spec = importlib.util.spec_from_file_location("peak", built)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Judge:
    """Gives the right answers and the machine's limits, from a process of its own."""

    def __init__(self, threads: int) -> None:
        self.fastconv = importlib.import_module("fastconv")
        self.threads = threads
        self.bandwidths: dict[int, float] = {}

    def isa(self) -> str:
        return self.fastconv.get_isa()

    def expected(self, workload: Workload) -> Arrays:
        return workload.expected(importlib.import_module("fastconv.reference"))

    def peak(self, seconds: float) -> float:
        """Return float32 multiply-adds a second, with every operand in a register."""
        kernel = peak_kernel(self.isa())
        rates, deadline = [], time.perf_counter() + seconds
        with ThreadPoolExecutor(self.threads) as pool:
            while (start := time.perf_counter()) < deadline:
                done = sum(pool.map(kernel.multiply_adds, [4_000_000] * self.threads))
                rates.append(done / (time.perf_counter() - start))
                spread_threads()
        return max(rates)

    def bandwidth(self, size: int) -> float:
        """Return bytes read and written a second by copies whose working set is about `size`."""
        size = round(2 ** (round(2 * math.log2(max(size, 1 << 19))) / 2))
        if size not in self.bandwidths:
            self.bandwidths[size] = self.time_copies(size)
        return self.bandwidths[size]

    def time_copies(self, size: int) -> float:
        share = max(size // (2 * self.threads), 1 << 18)
        repeats = max((64 << 20) // share, 2)
        buffers = [np.ones((2, share), np.uint8) for _ in range(self.threads)]

        def copy(buffer: np.ndarray) -> None:
            source, target = buffer
            for _ in range(repeats):
                np.copyto(target, source)

        times = []
        with ThreadPoolExecutor(self.threads) as pool:
            for _ in range(4):
                start = time.perf_counter()
                list(pool.map(copy, buffers))
                times.append(time.perf_counter() - start)
        return 2 * share * repeats * self.threads / min(times)
