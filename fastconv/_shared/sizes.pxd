# Integer arithmetic for cutting work into blocks.

cdef enum:
    CACHE_LINE = 64

ctypedef struct Range:
    Py_ssize_t first
    Py_ssize_t count


cdef inline Py_ssize_t ceil_div(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    """Divide, rounding up. `size` must not be negative."""
    return (size + step - 1) // step


cdef inline Py_ssize_t floor_div(Py_ssize_t value, Py_ssize_t step) noexcept nogil:
    """Divide as Python does. In the kernels, `//` rounds towards zero, as in C."""
    return value // step if value >= 0 else -ceil_div(-value, step)


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    return ceil_div(size, step) * step


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline Py_ssize_t magnitude(Py_ssize_t value) noexcept nogil:
    return value if value >= 0 else -value


cdef inline Py_ssize_t gcd(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef inline Py_ssize_t even_block(Py_ssize_t size, Py_ssize_t most) noexcept nogil:
    """The block that cuts `size` into the fewest, most nearly equal parts of at most `most`."""
    return size if size <= most else ceil_div(size, ceil_div(size, most))


cdef inline Range overlap(Range a, Range b) noexcept nogil:
    cdef Py_ssize_t first = max(a.first, b.first)
    return Range(first, max(min(a.first + a.count, b.first + b.count) - first, 0))


cdef inline Range take_block(Py_ssize_t* number, Range whole, Py_ssize_t block) noexcept nogil:
    """Cut `whole` into blocks, and let the lowest digit of `number` choose one.

    The digit is removed, so one call for each axis decodes the number of a task or of a block.
    """
    if whole.count <= block:
        return whole
    cdef Py_ssize_t blocks = ceil_div(whole.count, block), skipped = number[0] % blocks * block
    number[0] //= blocks
    return Range(whole.first + skipped, min(block, whole.count - skipped))


cdef inline Py_ssize_t spaced(Py_ssize_t words) noexcept nogil:
    """Round a long row up to an odd number of cache lines, so that rows fall in different sets."""
    return (ceil_div(words, 16) | 1) * 16 if words > 64 else words
