from fastconv._shared.sizes cimport Range

from .convolution cimport Convolution

cdef int run_cheapest(tuple routes, Convolution conv, dict kept) except -1
cdef int redo_directly(const Convolution* conv, const Range* outputs, dict kept) except -1
