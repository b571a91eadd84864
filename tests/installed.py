"""Check an installed fastconv that has only NumPy beside it: ``python -I tests/installed.py``."""

import sysconfig
from importlib import metadata

import fastconv
from fastconv import reference
from fastconv.testing import cases, check_backend

if __name__ == "__main__":
    fastconv.show_config()
    assert fastconv.__file__.startswith(sysconfig.get_path("platlib")), fastconv.__file__
    required = [line for line in metadata.requires("fastconv") if "extra ==" not in line]
    assert [line.partition(">")[0] for line in required] == ["numpy"], required
    files = [file.name for file in metadata.files("fastconv")]
    assert "libgomp.txt" in files, "a wheel that bundles libgomp must carry its licence"
    for number, case in enumerate(cases(dtypes=["float32", "uint8"])):
        if number % 10 == 0:
            case.check(fastconv)
        if "grad" not in case.op and case.id.endswith(("-tiny", "-plain")):  # it is slow
            case.check(reference)
    report = check_backend(fastconv, "matmul", "float32")
    print(report)
    assert report.ok
