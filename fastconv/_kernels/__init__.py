"""The kernels of the families that have no folder of their own yet."""

from fastconv._core.isa import use_builds

use_builds(__path__)
