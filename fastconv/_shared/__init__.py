"""The Cython that the families share: strided copies, the GEMM, scratch and tasks."""

from fastconv._core.isa import use_builds

use_builds(__path__)
