"""Working memory for a team of threads.

A kernel reserves the pieces that one thread needs, allocates a share of them for each thread,
runs, and calls `check_fences`. Python's allocator provides the memory, so a shortage is a
MemoryError and tracemalloc sees it.

All pieces lie in one allocation, where no sanitizer would see one overrun into the next. So under
test each is followed by a fence, and starts out full of NaN.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memset

from .sizes cimport CACHE_LINE, round_up

cdef extern from *:
    """
    #if defined(__SANITIZE_ADDRESS__)
    #include <sanitizer/asan_interface.h>
    #else
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define ASAN_UNPOISON_MEMORY_REGION(start, size)
    #endif
    """
    void forbid "ASAN_POISON_MEMORY_REGION"(const void* start, size_t size)
    void permit "ASAN_UNPOISON_MEMORY_REGION"(const void* start, size_t size)

cdef enum:
    FENCE_BYTES = 4 * CACHE_LINE
    FENCE = 0xFB
    POISON = 0xFF  # NaN in every float

# glibc gives freed memory back to the system until it has seen a larger block come and go. A call
# whose scratch and result are alike in size would take page faults for both, every time.
PyMem_Free(PyMem_Malloc(8 << 20))

cdef bint fencing = False
cdef int budget_halvings = 0


cdef Py_ssize_t budget(Py_ssize_t size) noexcept nogil:
    """Planners pass their limits on a block's size through this, so that tests can lower them."""
    return max(size >> budget_halvings, 1)


def shrink_budgets(int halvings):
    """Make later calls cut small arrays as they would cut large ones. This is for tests."""
    global budget_halvings
    budget_halvings = halvings


def set_fencing(bint on):
    """Fence and poison the scratch of later calls. This is for tests."""
    global fencing
    fencing = on


@cython.final
cdef class Scratch:
    def __cinit__(self):
        self.fenced = fencing

    def __dealloc__(self):
        permit(self.start, self.shares * self.share_bytes)
        PyMem_Free(self.memory)

    cdef Py_ssize_t reserve(self, Py_ssize_t size) except -1:
        """Add a piece of `size` bytes, on a cache line of its own, and return its offset."""
        cdef Py_ssize_t offset = self.share_bytes
        assert self.pieces < MAX_PIECES and size >= 0
        self.ends[self.pieces] = offset + size
        self.pieces += 1
        self.share_bytes += round_up(size + FENCE_BYTES * self.fenced, CACHE_LINE)
        return offset

    cdef int allocate(self, int shares) except -1:
        cdef int share, piece
        if self.pieces == 0:
            return 0
        self.memory = <char*>PyMem_Malloc(shares * self.share_bytes + CACHE_LINE)
        if self.memory == NULL:
            raise MemoryError(f"no room for {shares * self.share_bytes} bytes of scratch")
        self.start, self.shares = self.memory + -<size_t>self.memory % CACHE_LINE, shares
        for share in range(shares if self.fenced else 0):
            memset(self.piece(share, 0), POISON, self.share_bytes)
            for piece in range(self.pieces):
                memset(self.piece(share, self.ends[piece]), FENCE, FENCE_BYTES)
                forbid(self.piece(share, self.ends[piece]), FENCE_BYTES)
        return 0

    cdef int check_fences(self) except -1:
        cdef const char* fence
        cdef int share, piece, i
        for share in range(self.shares if self.fenced else 0):
            for piece in range(self.pieces):
                fence = self.piece(share, self.ends[piece])
                permit(fence, FENCE_BYTES)
                for i in range(FENCE_BYTES):
                    if fence[i] != <char>FENCE:
                        raise AssertionError(f"piece {piece} of the scratch was overrun")
        return 0


def write_piece(Py_ssize_t size, Py_ssize_t written):
    """Write zeros to a piece of scratch and return its bytes, so that a test can try the fences."""
    cdef Scratch scratch = Scratch()
    cdef Py_ssize_t offset = scratch.reserve(size)
    scratch.reserve(written)
    scratch.allocate(1)
    memset(scratch.piece(0, offset), 0, written)
    scratch.check_fences()
    return scratch.piece(0, offset)[:size]
