from .groups cimport PlacedBlock
from .positions cimport Locator
from .sampling cimport Sampling

cdef void place_taps(
    const Sampling* sampling, Locator* locator, PlacedBlock* placed
) noexcept nogil
