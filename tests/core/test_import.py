"""Importing: what it loads, how it picks an instruction set, and what it says when it cannot."""

import shutil
from pathlib import Path

import pytest

import fastconv
from fastconv._core import isa as _isa
from tests.operations import OPERATIONS
from tests.processes import run_python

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


@pytest.mark.unsanitized
@pytest.mark.parametrize("level", ["", *_isa.supported])
def test_only_the_chosen_instruction_set_is_loaded(level):
    printed = run_python(
        """
        import sys, fastconv

        files = [m.__file__ for name, m in sys.modules.items() if name.startswith("fastconv.")]
        folders = {file.split("/")[-2] for file in files}
        print(fastconv.get_isa(), *folders & set(fastconv._core.isa.LEVELS))
        """,
        FASTCONV_ISA=level,
    )
    assert printed.split() == [level or _isa.supported[-1]] * 2


@pytest.mark.parametrize("level", ["sse9", *sorted(set(_isa.LEVELS) - set(_isa.supported))])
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


def test_show_config(capsys, set_threads):
    set_threads(7)
    fastconv.show_config()
    facts = {line[:16].strip(): line[17:] for line in capsys.readouterr().out.splitlines()}
    assert facts["fastconv"] == fastconv.__version__
    assert facts["instruction set"].startswith(fastconv.get_isa())
    serial = not _isa.host.openmp_version
    assert (facts["threads"], "serial" in facts["OpenMP"]) == ("1" if serial else "7", serial)
