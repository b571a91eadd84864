"""Matrix products over any axes. `api.py` is the way in, and `kernel.pyx` lists the routes."""

from fastconv._core.isa import use_builds

use_builds(__path__)
