"""Capped memory and forbidden pages. Child processes use these, so the imports are kept light."""

import ctypes
import mmap
import resource
from contextlib import contextmanager

import numpy as np
from numpy.lib.array_utils import byte_bounds

PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def protect(memory, start=0, stop=None, access=0):
    assert _mprotect(memory.ctypes.data + start, (stop or len(memory)) - start, access) == 0


def guarded(array, side, writeable=False):
    """Copy an array, with its strides, to just after or just before a forbidden page."""
    low, high = byte_bounds(array)
    room = -(-(high - low) // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    offset = array.ctypes.data - low + PAGE + (room - (high - low)) * (side == "end")
    copy = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
    copy[...] = array
    protect(memory)
    protect(memory, PAGE, PAGE + room, mmap.PROT_READ | mmap.PROT_WRITE * writeable)
    return copy


@contextmanager
def spare_memory(size):
    """Cap the address space at `size` bytes beyond what is in use."""
    holes = [bytearray(3000) for _ in range(64)]  # OpenMP exits if even its small records fail
    del holes[::2]
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
