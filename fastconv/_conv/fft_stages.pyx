"""The stages of a block's Fourier transform, and their twiddles. `fft_transform.pyx` runs them."""

from libc.math cimport M_PI, cos, sin

from fastconv._shared.sizes cimport ceil_div, gcd
from fastconv._shared.tensor cimport D, W

cdef enum:
    MOST_BITS = 10  # two tables of so many bits hold the roots of the longest axis
    FINE_VECTORS = 16  # what two stages of radix 4 make of one part

ctypedef struct Root:
    double cosine, sine

# Root k of a circle is `coarse[k >> bits] * fine[k % (1 << bits)]`, so that few sines are needed.
ctypedef struct Circle:
    int bits
    Root coarse[1 << MOST_BITS]
    Root fine[1 << MOST_BITS]


cdef Scratch plan_transform(Transform* transform, const Py_ssize_t* lengths, Word word):
    """Describe the transform of a block with these lengths, and return what holds its twiddles."""
    cdef Py_ssize_t points[3]
    cdef Py_ssize_t lanes = word.lanes, vectors, span
    cdef int axis, halved = 0 if lengths[D] > 1 else 1 if lengths[D + 1] > 1 else 2, first
    for axis in range(3):
        points[axis] = lengths[D + axis] // (2 if axis == halved else 1)
    vectors = points[2] // lanes
    transform.word, transform.count = word, 0
    transform.half = span = points[0] * points[1] * points[2]
    transform.fine_count = FINE_VECTORS
    if vectors % FINE_VECTORS:
        transform.fine_count = vectors * lanes // gcd(vectors, lanes)
    transform.coarse_count = max(vectors // transform.fine_count, 1)

    cdef Scratch memory = Scratch.__new__(Scratch)
    cdef Py_ssize_t twists = transform.fine_count + transform.coarse_count
    memory.reserve(2 * word.size * (points[0] + points[1] + vectors + lanes + twists * lanes))
    memory.allocate(1)
    cdef char* table = memory.start + 2 * word.size * twists * lanes
    cdef Circle circle
    for axis in range(halved, 3):
        first = transform.count
        divide_circle(&circle, 4 * points[axis])
        table = add_stages(
            transform, table, &circle, points[axis], lanes if axis == W - D else 1, span,
            axis == halved,
        )
        span //= points[axis]
    fill_twists(transform, memory.start, &circle, first, vectors, halved == W - D)
    transform.stages[transform.count] = Stage(TRANSPOSE, lanes * lanes, 1, NULL)
    transform.count += 1
    divide_circle(&circle, 4 * lanes)
    add_stages(transform, table, &circle, lanes, 1, lanes * lanes, False)
    memory.check_fences()
    return memory


cdef char* add_stages(
    Transform* transform, char* table, const Circle* circle, Py_ssize_t points, Py_ssize_t left,
    Py_ssize_t span, bint halved,
) noexcept nogil:
    """Split an axis of so many points, over `span` words, into parts of `left` points.

    Write the twiddles to `table`, and return their end.
    """
    cdef Py_ssize_t parts = 1, part, angle
    cdef int first = transform.count, radix, power
    while points > left:
        radix = next_radix(points // left)
        points, span = points // radix, span // radix
        transform.stages[transform.count] = Stage(radix, span, parts, table)
        for part in range(parts):
            angle = (halved + 4 * frequency_of(part, transform, first)) * points
            for power in range(1, radix):
                put_root(table, 1, circle, angle * power, transform.word)
                table += 2 * transform.word.size
        transform.count += 1
        parts *= radix
    return table


cdef inline int next_radix(Py_ssize_t points) noexcept nogil:
    """Radix 4 is the quickest, so it gets the last stages, which are in the nearest cache."""
    if points % 5 == 0:
        return 5
    if points % 3 == 0:
        return 3
    return 4 if points & 0x55555555 else 2


cdef inline Py_ssize_t frequency_of(
    Py_ssize_t part, const Transform* transform, int first
) noexcept nogil:
    """Reverse the digits of the number of a part that the stages from `first` on have made."""
    cdef unsigned digits = part, radix
    cdef Py_ssize_t frequency = 0
    cdef int stage
    for stage in range(transform.count - 1, first - 1, -1):
        radix = transform.stages[stage].radix
        frequency += (digits & 3 if radix == 4 else digits % radix) * transform.stages[stage].period
        digits = digits >> 2 if radix == 4 else digits // radix
    return frequency


cdef void fill_twists(
    Transform* transform, char* table, const Circle* circle, int first, Py_ssize_t vectors,
    bint halved,
) noexcept nogil:
    """A row's vectors are many, so each one's twiddles are a product from two short tables."""
    cdef Word word = transform.word
    cdef Py_ssize_t fine = transform.fine_count, i, angle, lane
    transform.fine, transform.coarse = table, table + 2 * fine * word.lanes * word.size
    for i in range(fine + transform.coarse_count):
        if i < fine:
            angle = halved + 4 * frequency_of(i % vectors, transform, first)
        else:
            angle = 4 * frequency_of((i - fine) * fine, transform, first)
        for lane in range(word.lanes):
            put_root(table + lane * word.size, word.lanes, circle, angle * lane, word)
        table += 2 * word.lanes * word.size


cdef void divide_circle(Circle* circle, Py_ssize_t roots) noexcept nogil:
    cdef Py_ssize_t k
    circle.bits = 0
    while roots > 1 << 2 * circle.bits:
        circle.bits += 1
    for k in range(1 << circle.bits):
        circle.fine[k] = root_at(<double>k / roots)
    for k in range(ceil_div(roots, 1 << circle.bits)):
        circle.coarse[k] = root_at(<double>(k << circle.bits) / roots)


cdef inline Root root_at(double turns) noexcept nogil:
    cdef double angle = 2 * M_PI * (turns - (turns > 0.5))  # a smaller angle is rounded less
    return Root(cos(angle), sin(angle))


cdef inline void put_root(
    char* words, Py_ssize_t pitch, const Circle* circle, Py_ssize_t k, Word word
) noexcept nogil:
    """Write the cosine of root `k`, and its sine `pitch` words on."""
    cdef Root a = circle.coarse[k >> circle.bits], b = circle.fine[k & (1 << circle.bits) - 1]
    cdef double cosine = a.cosine * b.cosine - a.sine * b.sine
    cdef double sine = a.sine * b.cosine + a.cosine * b.sine
    if word.size == sizeof(float):
        (<float*>words)[0], (<float*>words)[pitch] = cosine, sine
    else:
        (<double*>words)[0], (<double*>words)[pitch] = cosine, sine
