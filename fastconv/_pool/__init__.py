"""Pooling and unpooling. `kernel.pyx` opens with a map of the modules."""

from fastconv._core.isa import use_builds

use_builds(__path__)
