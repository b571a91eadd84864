from fastconv._shared.epilogue cimport Epilogue
from fastconv._shared.tensor cimport AXES
from fastconv._shared.word cimport Word

from .toom_cook cimport ToomCook

cdef enum Stage:
    INPUTS  # from cells to points
    WEIGHTS  # from taps to points
    OUTPUTS  # from points to sums

# The cells of a tile, each a run of channels. Its arrays are indexed by the spatial axes.
ctypedef struct Cells:
    char* data
    Py_ssize_t counts[AXES]
    Py_ssize_t pitches[AXES]  # in words

# One of the three transforms, nested over the spatial axes.
ctypedef struct Transform:
    Stage stage
    Word word
    const ToomCook* axes[AXES]
    Cells source, target  # missing taps are zeros, and missing sums are left out
    Py_ssize_t channels  # they move in whole vectors, except to the sums
    char* spare  # SPARE_BYTES of scratch
    bint accumulate  # these two are for the sums
    Epilogue epilogue

cdef enum:
    SPARE_BYTES = 32 << 10  # a vector for each point of the largest tile

cdef void transform_tile(const Transform* transform) noexcept nogil
