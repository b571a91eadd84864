"""Check another implementation of these operations against fastconv.

`check_backend` gives a report in one call, `cases` feeds pytest, and `export` writes the same cases
to files for other languages.

>>> from fastconv.testing import check_backend
>>> check_backend({"matmul": lambda a, b: a @ b}, dtypes="float32").ok
True
"""

from fastconv.testing._case import Case
from fastconv.testing._catalogue import cases
from fastconv.testing._export import export
from fastconv.testing._report import Finding, Report, check_backend

__all__ = ["Case", "Finding", "Report", "cases", "check_backend", "export"]
