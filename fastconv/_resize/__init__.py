"""Resizing and separable filters. `api.py` has the public functions, `kernel.pyx` the design."""

from fastconv._core.isa import use_builds

use_builds(__path__)
