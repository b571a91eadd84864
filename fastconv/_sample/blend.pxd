from .groups cimport PlaneToRead
from .sampling cimport Sampling

cdef void blend_plane(const Sampling* sampling, const PlaneToRead* plane) noexcept nogil
