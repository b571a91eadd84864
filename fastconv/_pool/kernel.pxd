from .axis cimport PoolAxis

cdef PoolAxis adaptive_axis(Py_ssize_t size, Py_ssize_t out_size) noexcept
cdef PoolAxis sliding_axis(window, bint counts_padding, list tables) except *
