"""Grid and affine sampling. `api.py` has the public functions, and `kernel.pyx` the design."""

from fastconv._core.isa import use_builds

use_builds(__path__)
