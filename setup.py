"""Translate each kernel once, then compile it once per instruction set."""

import copy
import os
import sysconfig
import tempfile
from pathlib import Path
from typing import ClassVar

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError, OptionError

KERNELS = Path("fastconv/_kernels")
PACKAGE = "fastconv._kernels"
BUILT_ONCE = {"host", "_cyutility"}  # Cython writes the second, for code that all modules share
SANITIZE = bool(os.environ.get("FASTCONV_SANITIZE"))  # set by `make sanitize`
MOST_JOBS = 8  # each compiler takes hundreds of megabytes

ISA_FLAGS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):  # the target, also in a cross build
    ISA_FLAGS |= {"avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}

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

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": SANITIZE,
    "wraparound": False,
    "initializedcheck": SANITIZE,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": not SANITIZE,
}


def extensions() -> list[Extension]:
    """List the modules that are built once, and a copy of every other for each instruction set."""
    modules = []
    for source in [*sorted(KERNELS.glob("*.pyx")), KERNELS / "_cyutility.cpp"]:
        names = {f"{PACKAGE}.{source.stem}": []}
        if source.stem not in BUILT_ONCE:
            names = {f"{PACKAGE}.{isa}.{source.stem}": flags for isa, flags in ISA_FLAGS.items()}
        modules += [
            Extension(
                name,
                [str(source)],
                language="c++",
                include_dirs=[str(KERNELS)],
                depends=["setup.py", *map(str, KERNELS.glob("simd/*.h"))],
                extra_compile_args=COMPILE_FLAGS + flags,
                extra_link_args=list(LINK_FLAGS),
            )
            for name, flags in names.items()
        ]
    return modules


def translate(modules: list[Extension], jobs: int) -> None:
    """Replace each module's source by its C++, which all instruction sets share."""
    sources = {f"{PACKAGE}.{Path(module.sources[0]).stem}": module.sources for module in modules}
    translated = cythonize(
        [
            Extension(name, files, language="c++" if files[0].endswith(".pyx") else None)
            for name, files in sources.items()
        ],
        nthreads=jobs,
        build_dir="build/cython-checked" if SANITIZE else "build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=f"{PACKAGE}._cyutility",
    )
    cpp = {Path(module.sources[0]).stem: module.sources for module in translated}
    for module in modules:
        module.sources = cpp[Path(module.sources[0]).stem]


class BuildKernels(build_ext):
    """Compile in parallel, with OpenMP if the compiler has it."""

    user_options: ClassVar = [
        *build_ext.user_options,
        ("only=", None, "build only modules whose name contains one of these, as in host,avx2"),
    ]

    def initialize_options(self) -> None:
        super().initialize_options()
        self.only = ""
        self.parallel = min(os.cpu_count() or 1, MOST_JOBS)

    def run(self) -> None:
        parts = self.only.split(",")
        self.extensions = [m for m in self.extensions if any(part in m.name for part in parts)]
        if not self.extensions:
            raise OptionError(f"no module's name contains {self.only}")
        translate(self.extensions, self.parallel)
        # Starting the largest first leaves no core idle at the end.
        self.extensions.sort(key=lambda module: -os.path.getsize(module.sources[0]))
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


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels})
