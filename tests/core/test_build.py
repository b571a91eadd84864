"""What `setup.py` does on a platform or with tools that lack something."""

import subprocess
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.processes import run_python

ROOT = Path(__file__).parents[2]
pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(
        not ((ROOT / "setup.py").exists() and find_spec("Cython")), reason="installed"
    ),
]
on_x86 = pytest.mark.skipif(not sysconfig.get_platform().endswith("x86_64"), reason="needs x86-64")

PLANNED_BUILDS = """
    import setup, setuptools

    def show(command):
        for module in command.extensions:
            print(module.name, *(flag for flag in module.extra_compile_args if "LACKS" in flag))

    setup.build_ext.build_extensions = show
    setup.BuildKernels.precompile = lambda *_: "common.h"  # seconds, for modules never compiled
    setup.translate = lambda modules, jobs: [setup.Extension("p.m", ["fastconv/_simd/dot.h"])]
    hooks = {"build_ext": setup.BuildKernels}
    setuptools.setup(ext_modules=setup.sources(), cmdclass=hooks, script_args=["-q", "build_ext"])
"""


@on_x86
def test_what_the_tools_lack_is_left_out(tmp_path):
    compiler = tmp_path / "old-c++"
    compiler.write_text(
        "#!/bin/sh\n"
        'for word; do case "$word" in\n'
        '    *x86-64-v4) exit 1;; *.cpp) ! grep -q "{vex}" "$word" || exit 1;;\n'
        "esac; done\n"
        'exec c++ "$@"\n'
    )
    compiler.chmod(0o755)
    builds = run_python(PLANNED_BUILDS, CXX=str(compiler)).splitlines()
    assert sorted(builds) == ["p.avx2.m -DLACKS_AVX2_VNNI", "p.baseline.m -DLACKS_AVX2_VNNI"]


@on_x86
@pytest.mark.parametrize("lacking", [0, 1])
def test_an_instruction_that_the_assembler_lacks_is_not_emitted(lacking):
    code = """
        #include "fastconv/_simd/dot.h"
        using Ints = simd::Vec<int32_t>;
        Ints dot(Ints a, Ints b, Ints sum, int depth) { return simd::dot_add(a, b, sum, depth); }
    """
    flags = f"-std=c++17 -march=x86-64-v3 -DLACKS_AVX2_VNNI={lacking} -I. -S -o - -x c++ -"
    assembly = subprocess.check_output(["c++", *flags.split()], input=code, cwd=ROOT, text=True)
    assert ("vpdpbusd" in assembly) != lacking


def test_windows_is_refused_in_a_sentence():
    code = """
        import sys, Cython.Build, setuptools.command.build_ext

        sys.platform = "win32"
        import setup
    """
    with pytest.raises(AssertionError, match=r"status 1\s+fastconv does not support Windows"):
        run_python(code)
