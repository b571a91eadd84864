"""Translate each kernel once, then compile it once per instruction set."""

import copy
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import ClassVar

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform == "win32":
    sys.exit("fastconv does not support Windows. It runs on Linux, which WSL provides.")

PACKAGE = Path("fastconv")
SHARED_UTILITY = "fastconv._core._cyutility"  # Cython writes it, for code that all modules share
VECTOR_CODE = re.compile(r"\bsimd::Vec\b|\bsimd::lanes\b|\bSIMD_[A-Z]")
SANITIZE = bool(os.environ.get("FASTCONV_SANITIZE"))  # set by `make sanitize`
FOLDERS = os.environ.get("FASTCONV_FOLDERS", "*")  # which may compile only some, as "_shared"
MOST_JOBS = 8  # each compiler takes hundreds of megabytes

ISA_FLAGS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):  # the target, also in a cross build
    ISA_FLAGS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}

# The instructions that `_simd/dot.h` writes as assembly. An older assembler lacks some of them.
DOT_PRODUCTS = {
    "AVX2_VNNI": "{vex} vpdpbusd %ymm0, %ymm1, %ymm2",
    "AVX512_VNNI": "vpdpbusd %zmm0, %zmm1, %zmm2",
    "AVX512_BF16": "vdpbf16ps %zmm0, %zmm1, %zmm2",
}

COMPILE_FLAGS = [
    "-std=c++17",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # only fma() fuses, so a loop's tail rounds like its body
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-Wno-psabi",
    "-Wno-unused-function",  # a module uses only some versions of a fused function
]
LINK_FLAGS = []
if SANITIZE:
    LINK_FLAGS += ["-fsanitize=address,undefined,float-cast-overflow"]
    COMPILE_FLAGS += [*LINK_FLAGS, "-fno-sanitize-recover=all", "-O1", "-g1", "-w"]
    # These checks take minutes to compile, and a null pointer faults without them.
    COMPILE_FLAGS += ["-fno-sanitize-address-use-after-scope", "-fno-sanitize=null,vptr"]
else:
    COMPILE_FLAGS += [
        "-O3",  # at -O2 a tile's sums stay in memory
        "-g0",
        # Kernels specialise by passing constants to inline functions.
        "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    ]

# These keep a gcc build short. The first passes are slow on long vector loops, and gain nothing.
GCC_FLAGS = ["-fno-gcse", "-fno-gcse-after-reload", "-fno-split-paths", "-fno-tree-partial-pre"]
# A precompiled header loses the pragmas by which gcc's intrinsics silence this warning.
GCC_FLAGS += ["-Wno-maybe-uninitialized"]
# The others copy loops for each branch in them. The tile has specialised its own, and on x86 the
# baseline is only a fallback.
NO_LOOP_COPIES = ["-fno-unswitch-loops", "-fno-split-loops", "-fno-thread-jumps"]
# Parsing these takes half the time of a small module, so they are precompiled.
COMMON_HEADERS = """\
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include "fastconv/_simd/convert.h"
"""

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "initializedcheck": SANITIZE,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
    "show_performance_hints": not SANITIZE,
}


def sources() -> list[Extension]:
    """List each `.pyx` file as the module that the others import."""
    files = [
        *sorted(PACKAGE.glob(f"{FOLDERS}/*.pyx")),
        Path(*SHARED_UTILITY.split(".")).with_suffix(".cpp"),
    ]
    return [
        Extension(
            ".".join(file.with_suffix("").parts),
            [str(file)],
            language="c++" if file.suffix == ".pyx" else None,
        )
        for file in files
    ]


def translate(modules: list[Extension], jobs: int) -> list[Extension]:
    """Turn modules into C++, which all instruction sets share."""
    return cythonize(
        modules,
        nthreads=jobs,
        build_dir="build/cython-checked" if SANITIZE else "build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_UTILITY,
    )


def builds_of(module: Extension) -> list[Extension]:
    """A module that uses vectors is built for each instruction set, in a folder named after it.

    `use_builds` in `fastconv/_core/isa.py` adds one of those folders to the package's path.
    """
    package, _, stem = module.name.rpartition(".")
    names = {module.name: []}
    code = Path(module.sources[0]).read_text("utf-8")
    if VECTOR_CODE.search(code):
        names = {f"{package}.{isa}.{stem}": flags for isa, flags in ISA_FLAGS.items()}
    return [
        Extension(
            name,
            module.sources,
            language="c++",
            include_dirs=[".", *[numpy.get_include()] * ("numpy/arrayobject.h" in code)],
            depends=["setup.py", *map(str, PACKAGE.glob("_simd/*.h"))],
            extra_compile_args=COMPILE_FLAGS + flags,
            extra_link_args=list(LINK_FLAGS),
        )
        for name, flags in names.items()
    ]


class BuildKernels(build_ext):
    """Compile in parallel, with as much as the compiler and its assembler can do."""

    user_options: ClassVar = [
        *build_ext.user_options,
        ("only=", None, "of the vector builds, make only those whose name contains this, as avx2"),
    ]

    def initialize_options(self) -> None:
        super().initialize_options()
        self.only = ""
        self.parallel = min(os.cpu_count() or 1, MOST_JOBS)

    def run(self) -> None:
        builds = [
            build
            for module in translate(sources(), self.parallel)
            for build in builds_of(module)
            if build.name == module.name or self.only in build.name
        ]
        # Starting the largest first leaves no core idle at the end.
        builds.sort(key=lambda build: -os.path.getsize(build.sources[0]))
        for build in builds:
            build._needs_stub = False  # setuptools expects this of every extension
            if self.inplace:
                Path(*build.name.split(".")).parent.mkdir(exist_ok=True)
        self.extensions = builds
        super().run()

    def build_extensions(self) -> None:
        openmp = ["-fopenmp"]
        if not self.can_build("#include <omp.h>\nint threads = omp_get_max_threads();", openmp):
            self.warn("this compiler has no OpenMP, so fastconv will run on one thread")
            openmp = []
        for isa, flags in ISA_FLAGS.items():
            if flags and not self.can_build("", flags):
                self.warn(f"this compiler lacks {flags[0]}, so fastconv will not use {isa}")
                self.extensions = [m for m in self.extensions if f".{isa}." not in m.name]
        missing = [
            f"-DLACKS_{name}"
            for name, instruction in DOT_PRODUCTS.items()
            if "avx2" in ISA_FLAGS and not self.can_build(f'asm("{instruction}");', [])
        ]
        for module in self.extensions:
            module.extra_compile_args += openmp + missing
            module.extra_link_args += openmp
        if self.can_build("", ["-Werror", *GCC_FLAGS, *NO_LOOP_COPIES]):
            self.shorten_build(openmp + missing)
        super().build_extensions()

    def shorten_build(self, shared_flags: list[str]) -> None:
        headers: dict[str, Path] = {}
        for module in self.extensions:
            isa = next((isa for isa in ISA_FLAGS if f".{isa}." in module.name), "baseline")
            if isa not in headers:
                headers[isa] = self.precompile(isa, COMPILE_FLAGS + ISA_FLAGS[isa] + shared_flags)
            module.extra_compile_args += [*GCC_FLAGS, "-include", str(headers[isa])]
            if module.name.endswith(".gemm") or (isa == "baseline" and len(ISA_FLAGS) > 1):
                module.extra_compile_args += NO_LOOP_COPIES

    def precompile(self, isa: str, flags: list[str]) -> Path:
        """Return a header for one instruction set. gcc reads it as text if it must."""
        header = Path(self.build_temp, isa, "common.h")
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(COMMON_HEADERS)
        folders = [f"-I{folder}" for folder in (".", *self.include_dirs)]
        command = [*self.compiler.compiler_so_cxx, *folders, *flags, "-x", "c++-header", header]
        subprocess.run([*command, "-o", f"{header}.gch"], check=True)
        return header

    def build_extension(self, module: Extension) -> None:
        # The instruction sets share a source file, so each needs its own folder for the object.
        builder = copy.copy(self)
        builder.build_temp = os.path.join(self.build_temp, module.name)
        build_ext.build_extension(builder, module)

    def can_build(self, code: str, flags: list[str]) -> bool:
        """Compile and link a probe, quietly: its failure is not the build's."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text(code + "\nint main() {}\n")
            command = [*self.compiler.compiler_so_cxx, *flags, source, "-o", Path(folder, "probe")]
            return subprocess.run(command, capture_output=True).returncode == 0


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(ext_modules=sources(), cmdclass={"build_ext": BuildKernels})
