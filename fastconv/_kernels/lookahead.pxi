# Prefetching a box of an array a few cache lines at a time, in the shadow of the arithmetic.

ctypedef struct Lookahead:
    Box box  # its first axis is a run of cache lines; steps are in bytes
    Py_ssize_t position[MAX_AXES]
    const char* run


cdef void look_ahead(Lookahead* ahead, Elements array, const Box* box) noexcept nogil:
    cdef Py_ssize_t span = array.itemsize, step
    cdef int i, rank = 1
    ahead.run, ahead.box.empty = array.data, box.empty
    for i in range(box.rank):
        step = box.axes[i].array_step * array.itemsize
        if rank == 1 and step < span + CACHE_LINE:
            span += (box.axes[i].extent - 1) * step
        else:
            ahead.box.axes[rank], ahead.position[rank] = Axis(box.axes[i].extent, step, 0), 0
            rank += 1
    ahead.box.axes[0].extent, ahead.position[0] = ceil_div(span, CACHE_LINE), 0
    ahead.box.rank = rank


cdef inline void fetch_lines(Lookahead* ahead, Py_ssize_t lines) noexcept nogil:
    cdef Py_ssize_t line, end
    cdef int i
    while lines and not ahead.box.empty:
        end = min(ahead.position[0] + lines, ahead.box.axes[0].extent)
        for line in range(ahead.position[0], end):
            prefetch_far(ahead.run + line * CACHE_LINE)
        lines -= end - ahead.position[0]
        ahead.position[0] = end
        if end == ahead.box.axes[0].extent:
            ahead.position[0] = 0
            for i in range(1, ahead.box.rank):
                ahead.position[i] += 1
                ahead.run += ahead.box.axes[i].array_step
                if ahead.position[i] < ahead.box.axes[i].extent:
                    break
                ahead.run -= ahead.position[i] * ahead.box.axes[i].array_step
                ahead.position[i] = 0
            else:
                ahead.box.empty = True
