"""Importing: what it loads, how it picks an instruction set, and what it says when it cannot."""

import platform
import shutil
import sysconfig
from pathlib import Path

import pytest

import fastconv
from fastconv._core import isa as _isa
from fastconv._core import openmp
from tests.operations import OPERATIONS
from tests.processes import linux_only, run_python

pytestmark = pytest.mark.any_isa

REPORT_FAILED_IMPORT = """
    try:
        import fastconv
    except Exception as error:
        print(type(error).__name__, error)
"""


def test_the_table_of_operations_is_complete():
    others = {"MatMulAxes", "axes", "shapes", "__version__", "show_config", "get_isa"}
    assert set(fastconv.__all__) == {*OPERATIONS, *others, "get_num_threads", "set_num_threads"}


def test_import_loads_only_numpy_and_changes_nothing():
    printed = run_python(
        """
        import os, sys, threading, numpy

        modules, environment = set(sys.modules), dict(os.environ)
        import fastconv

        fastconv.max_pool1d([1.0, 2.0], 2)
        assert dict(os.environ) == environment and threading.active_count() == 1
        loaded = {name.partition(".")[0] for name in set(sys.modules) - modules}
        print(*(name for name in sorted(loaded - sys.stdlib_module_names) if name[0] != "_"))
        """
    )
    assert set(printed.split()) - {"numpy", "cython_runtime"} == {"fastconv"}


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_import_leaves_the_gil_off():
    assert run_python("import sys, fastconv; print(sys._is_gil_enabled())") == "False"


@pytest.mark.unsanitized
@pytest.mark.parametrize("level", ["", *_isa.supported])
def test_only_the_chosen_instruction_set_is_loaded(level):
    printed = run_python(
        """
        import sys, fastconv

        ours = [vars(m) for name, m in sys.modules.items() if name.startswith("fastconv.")]
        files = [names["__file__"] for names in ours if "__file__" in names]
        folders = {file.split("/")[-2] for file in files}
        print(fastconv.get_isa(), *folders & set(fastconv._core.isa.LEVELS))
        """,
        FASTCONV_ISA=level,
    )
    assert printed.split() == [level or _isa.supported[-1]] * 2


@pytest.mark.parametrize("level", ["sse9", *sorted(set(_isa.LEVELS) - set(_isa.runnable))])
def test_an_impossible_instruction_set_is_refused(level):
    printed = run_python(REPORT_FAILED_IMPORT, FASTCONV_ISA=level)
    problem = "is not an instruction set" if level == "sse9" else "needs another CPU"
    assert printed.startswith(f"ValueError FASTCONV_ISA='{level}' {problem}")
    assert printed.endswith(", ".join(_isa.supported))


def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    source = Path(fastconv.__file__).parent
    shutil.copytree(source, tmp_path / "fastconv", ignore=shutil.ignore_patterns("*.so"))
    printed = run_python(REPORT_FAILED_IMPORT, tmp_path)
    assert printed.startswith("ImportError fastconv's kernels are not built")
    assert "make build" in printed


@pytest.mark.skipif(len(_isa.supported) < 2, reason="needs two builds")
def test_the_best_set_that_was_built_is_chosen(tmp_path):
    *_, lower, best = _isa.supported
    source = Path(fastconv.__file__).parent
    shutil.copytree(source, tmp_path / "fastconv", ignore=shutil.ignore_patterns(best))
    for libraries in source.parent.glob("fastconv.libs"):  # a wheel's OpenMP
        (tmp_path / libraries.name).symlink_to(libraries)
    code = "import fastconv; print(fastconv.get_isa(), fastconv.matmul([2], [3]))"
    assert run_python(code, tmp_path, FASTCONV_ISA="") == f"{lower} 6"
    printed = run_python(REPORT_FAILED_IMPORT, tmp_path, FASTCONV_ISA=best)
    assert printed.startswith(f"ValueError FASTCONV_ISA='{best}' was not built")


AVX512 = {"avx2", "avx2_vnni", "avx512", "avx512_vnni", "avx512_bf16"}


@pytest.mark.parametrize(
    ("lacking", "saved_registers", "expected"),
    [
        (None, 0xE7, AVX512),
        (None, 0x07, {"avx2", "avx2_vnni"}),  # a system that does not save AVX-512's registers
        (None, 0x03, set()),
        ((1, 0, "ecx", 29), 0xE7, set()),  # a virtual machine that hides F16C
        ((7, 0, "ebx", 30), 0xE7, {"avx2", "avx2_vnni"}),  # no AVX-512 BW
        ((7, 1, "eax", 5), 0xE7, AVX512 - {"avx512_bf16"}),
    ],
)
def test_features_follow_from_their_bits_and_not_from_the_vendor(
    lacking, saved_registers, expected
):
    def cpuid(leaf, subleaf):
        assert leaf != 0, "that leaf names the vendor"
        registers = dict.fromkeys(["eax", "ebx", "ecx", "edx"], 2**32 - 1)
        if lacking and lacking[:2] == (leaf, subleaf):
            registers[lacking[2]] ^= 1 << lacking[3]
        return registers

    assert _isa.cpu_features(cpuid, saved_registers) == expected


@pytest.mark.parametrize(
    ("vendor", "signature", "expected"),
    [
        (b"AuthenticAMD", 0x830F10, False),  # Zen 2
        (b"AuthenticAMD", 0xA00F11, True),  # Zen 3
        (b"AuthenticAMD", 0xB00F21, True),  # Zen 5
        (b"GenuineIntel", 0x0806F8, False),
    ],
)
def test_which_cpus_add_beside_multiplying(vendor, signature, expected):
    words = [int.from_bytes(vendor[at : at + 4], "little") for at in (0, 4, 8)]
    leaves = [dict(zip(["ebx", "edx", "ecx"], words)), {"eax": signature}]
    assert _isa.adds_beside_multiplying(lambda leaf, _: leaves[leaf]) == expected


@linux_only
def test_the_features_are_those_that_linux_lists():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    features = _isa.cpu_features(_isa.host.cpuid, _isa.host.saved_registers())
    names = {"avx2_vnni": "avx_vnni", "avx512": "avx512bw"}
    listed = {feature for feature in AVX512 if names.get(feature, feature) in flags}
    assert features == listed or platform.machine() != "x86_64"  # an emulator lists its host's


def test_show_config(capsys, set_threads):
    set_threads(7)
    fastconv.show_config()
    facts = {line[:16].strip(): line[17:] for line in capsys.readouterr().out.splitlines()}
    assert facts["fastconv"] == fastconv.__version__
    assert facts["instruction set"].startswith(fastconv.get_isa())
    serial = not openmp.version
    assert (facts["threads"], "serial" in facts["OpenMP"]) == ("1" if serial else "7", serial)
