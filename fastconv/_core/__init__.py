"""What every family needs: arrays, dtypes, layouts, windows, argument checks and threads."""

from fastconv._core import isa  # noqa: F401  first, as it explains a missing build
