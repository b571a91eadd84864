from .groups cimport PlacedBlock
from .sampling cimport Sampling

cdef void redo_points(
    const Sampling* sampling, const PlacedBlock* placed, const char* fill, const char* undefined
) noexcept nogil
