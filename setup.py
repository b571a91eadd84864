"""Translate each kernel once, then compile it once per instruction set."""

import copy
import os
import platform
import tempfile
from pathlib import Path
from typing import ClassVar

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

KERNELS = Path("fastconv/_kernels")
PACKAGE = "fastconv._kernels"
SHARED_UTILITIES = f"{PACKAGE}._cyutility"
BUILT_ONCE = {f"{PACKAGE}.host", SHARED_UTILITIES}

ISA_FLAGS = {"baseline": []}
if platform.machine() == "x86_64":
    ISA_FLAGS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}

COMPILE_FLAGS = [
    "-std=c++17",
    "-O3",  # at -O2 a tile's sums stay in memory
    "-g0",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # only fma() fuses, so a loop's tail rounds like its body
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-Wno-psabi",
    "-Wno-unused-function",  # a module uses only some versions of a fused function
    # Kernels specialise by passing constants to inline functions.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}


def extensions() -> list[Extension]:
    """List the modules that are built once, and a copy of every other for each instruction set."""
    sources = {f"{PACKAGE}.{path.stem}": [str(path)] for path in sorted(KERNELS.glob("*.pyx"))}
    utilities = Extension(SHARED_UTILITIES, [f"{KERNELS}/_cyutility.cpp"])
    translated = cythonize(
        [utilities, *(Extension(name, files, language="c++") for name, files in sources.items())],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_UTILITIES,
    )
    modules = []
    for module in translated:
        names = {module.name: []}
        if module.name not in BUILT_ONCE:
            stem = module.name.rpartition(".")[2]
            names = {f"{PACKAGE}.{isa}.{stem}": flags for isa, flags in ISA_FLAGS.items()}
        modules += [
            Extension(
                name,
                module.sources,
                language="c++",
                include_dirs=[str(KERNELS)],
                depends=[str(header) for header in KERNELS.glob("simd/*.h")],
                extra_compile_args=COMPILE_FLAGS + flags,
            )
            for name, flags in names.items()
        ]
    return modules


class BuildKernels(build_ext):
    """Compile in parallel, with OpenMP if the compiler has it."""

    user_options: ClassVar = [
        *build_ext.user_options,
        ("only=", None, "build only the modules whose name contains this, such as avx2.pool"),
    ]

    def initialize_options(self) -> None:
        super().initialize_options()
        self.only = ""
        self.parallel = os.cpu_count()

    def run(self) -> None:
        self.extensions = [module for module in self.extensions if self.only in module.name]
        if self.inplace:
            for isa in ISA_FLAGS:
                (KERNELS / isa).mkdir(exist_ok=True)
        super().run()

    def build_extensions(self) -> None:
        if self.has_openmp():
            for module in self.extensions:
                module.extra_compile_args.append("-fopenmp")
                module.extra_link_args.append("-fopenmp")
        else:
            self.warn("this compiler has no OpenMP, so fastconv will run on one thread")
        super().build_extensions()

    def build_extension(self, module: Extension) -> None:
        # The instruction sets share a source file, so each needs its own folder for the object.
        builder = copy.copy(self)
        builder.build_temp = os.path.join(self.build_temp, module.name)
        build_ext.build_extension(builder, module)

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text("#include <omp.h>\nint main() { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(
                    objects, "probe", folder, extra_postargs=["-fopenmp"], target_lang="c++"
                )
            except (CompileError, LinkError):
                return False
        return True


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels})
