"""Check another implementation of these operations against fastconv.

`check_backend` gives a report in one call, `cases` feeds pytest, and `export` writes the same cases
to files for other languages, whose results `check_results` judges.

>>> from fastconv.testing import check_backend
>>> check_backend({"matmul": lambda a, b: a @ b}, dtypes="float32").ok
True
"""

from fastconv.testing._backend import check_backend
from fastconv.testing._case import Case
from fastconv.testing._catalogue import cases
from fastconv.testing._export import export
from fastconv.testing._report import Finding, Report
from fastconv.testing._results import check_results

__all__ = ["Case", "Finding", "Report", "cases", "check_backend", "check_results", "export"]
