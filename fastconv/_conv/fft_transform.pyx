"""The Fourier transform of a real block of one to three axes, in place.

Read a row of n numbers as a polynomial. Cyclic convolution is then multiplication modulo z^n - 1,
and a spectrum is the list of remainders modulo that polynomial's factors. A stage splits each
remainder modulo z^n - c into those modulo z^(n/r) - c^(1/r), for the r roots of c. Its twiddles are
the same all along a part, so lanes never meet, whichever axis is being split.

The first half of a block serves as real parts, and the second as imaginary ones: that is the
remainder modulo z^(n/2) - i along the outermost axis, and loses nothing of a real polynomial modulo
z^n + 1. So real data cost no extra work, and what wraps around that axis only changes its sign.

Once a row is split into single vectors, squares of them are transposed, and further stages split
what were the lanes. The frequencies are left in that scrambled order, which products ignore.
"""

from fastconv._core.dtypes cimport real
from fastconv._simd.shuffle cimport transpose
from fastconv._simd.vec cimport SIMD_BYTES, Vec, lanes, load, splat, store

from .fft_butterflies cimport MAX_RADIX, butterfly, rotate
from .fft_stages cimport TRANSPOSE, Stage

cdef enum:
    MAX_LANES = SIMD_BYTES // 4
    NEAR_BYTES = 24 << 10  # a part this small stays in L1 through all its stages


cdef void to_spectrum(const Transform* transform, char* block) noexcept nogil:
    transform_block(transform, block, False)


cdef void from_spectrum(const Transform* transform, char* block) noexcept nogil:
    """Undo `to_spectrum`, but for a factor of `transform.half`."""
    transform_block(transform, block, True)


cdef inline void transform_block(
    const Transform* transform, char* block, bint inverse
) noexcept nogil:
    """With real and imaginary parts swapped, the same butterflies and twiddles turn backwards."""
    cdef char* re = block + inverse * transform.half * transform.word.size
    cdef char* im = block + (not inverse) * transform.half * transform.word.size
    if transform.word.size == sizeof(float):
        transform_part(transform, <float*>re, <float*>im, 0, 0, transform.half, inverse)
    else:
        transform_part(transform, <double*>re, <double*>im, 0, 0, transform.half, inverse)


cdef void transform_part(
    const Transform* transform, real* re, real* im, int level, Py_ssize_t start, Py_ssize_t size,
    bint inverse,
) noexcept nogil:
    """Run the stages from `level` on over one part, depth first until it fits the cache."""
    cdef const Stage* stage = &transform.stages[level]
    cdef Py_ssize_t i
    if 2 * size * sizeof(real) <= NEAR_BYTES or stage.span % (lanes(re) * lanes(re)):
        for i in range(level, transform.count):
            stage = &transform.stages[transform.count - 1 + level - i if inverse else i]
            run_stage(transform, stage, re, im, start, size, inverse)
        return
    if not inverse:
        run_stage(transform, stage, re, im, start, size, False)
    for i in range(stage.radix):
        transform_part(transform, re, im, level + 1, start + i * stage.span, stage.span, inverse)
    if inverse:
        run_stage(transform, stage, re, im, start, size, True)


cdef void run_stage(
    const Transform* transform, const Stage* stage, real* re, real* im, Py_ssize_t start,
    Py_ssize_t size, bint inverse,
) noexcept nogil:
    if inverse:
        run_radix(transform, stage, re, im, start, start + size, True)
    else:
        run_radix(transform, stage, re, im, start, start + size, False)


cdef inline void run_radix(
    const Transform* transform, const Stage* stage, real* re, real* im, Py_ssize_t start,
    Py_ssize_t end, bint inverse,
) noexcept nogil:
    if stage.radix == 4:
        split_parts(stage, re, im, start, end, 4, inverse)
    elif stage.radix == TRANSPOSE:
        transpose_squares(transform, re, im, start, end, inverse)
    elif stage.radix == 2:
        split_parts(stage, re, im, start, end, 2, inverse)
    elif stage.radix == 3:
        split_parts(stage, re, im, start, end, 3, inverse)
    else:
        split_parts(stage, re, im, start, end, 5, inverse)


cdef inline void split_parts(
    const Stage* stage, real* re, real* im, Py_ssize_t start, Py_ssize_t end, int radix,
    bint inverse,
) noexcept nogil:
    cdef Vec[real] x[MAX_RADIX]
    cdef Vec[real] y[MAX_RADIX]
    cdef Vec[real] cosines[MAX_RADIX]
    cdef Vec[real] sines[MAX_RADIX]
    cdef Py_ssize_t span = stage.span, width = lanes(re), row = 2 * (radix - 1), part, at
    cdef const real* table = <const real*>stage.twiddles
    cdef const real* table_end = table + stage.period * row
    cdef const real* twiddles = table + start // (radix * span) % stage.period * row
    cdef int j
    for part from start <= part < end by radix * span:
        for j in range(1, radix):
            cosines[j], sines[j] = splat(twiddles[2 * j - 2]), splat(twiddles[2 * j - 1])
        twiddles = table if twiddles + row == table_end else twiddles + row
        at = part
        while True:
            for j in range(radix):
                x[j], y[j] = load(re + at + j * span), load(im + at + j * span)
                if j and not inverse:
                    rotate[real](x + j, y + j, cosines[j], sines[j], re)
            butterfly[real](x, y, radix, re)
            for j in range(radix):
                if j and inverse:
                    rotate[real](x + j, y + j, cosines[j], sines[j], re)
                store(re + at + j * span, x[j])
                store(im + at + j * span, y[j])
            at += width
            if at == part + span:
                break


cdef inline void transpose_squares(
    const Transform* transform, real* re, real* im, Py_ssize_t start, Py_ssize_t end, bint inverse
) noexcept nogil:
    """Turn each vector, a remainder modulo z^lanes - c, into one modulo z^lanes - 1 and a lane."""
    cdef Vec[real] x[MAX_LANES]
    cdef Vec[real] y[MAX_LANES]
    cdef Vec[real] twist[2]  # its cosines and its sines
    cdef Py_ssize_t width = lanes(re), at, i
    cdef Py_ssize_t fine = start // width % transform.fine_count
    cdef Py_ssize_t coarse = start // width // transform.fine_count % transform.coarse_count
    cdef const real* twiddles
    cdef const real* factor
    for at from start <= at < end by width * width:
        twiddles = <const real*>transform.fine + 2 * width * fine
        factor = <const real*>transform.coarse + 2 * width * coarse
        if inverse:
            for i in range(width):
                x[i] = load(re + at + i * width)
            transpose(x, re)
            for i in range(width):
                y[i] = load(im + at + i * width)
            transpose(y, re)
        for i in range(width):
            twist[0] = load(twiddles + 2 * i * width)
            twist[1] = load(twiddles + (2 * i + 1) * width)
            rotate[real](twist, twist + 1, load(factor), load(factor + width), re)
            if not inverse:
                x[i], y[i] = load(re + at + i * width), load(im + at + i * width)
            rotate[real](x + i, y + i, twist[0], twist[1], re)
            if inverse:
                store(re + at + i * width, x[i])
                store(im + at + i * width, y[i])
        if not inverse:
            transpose(x, re)
            for i in range(width):
                store(re + at + i * width, x[i])
            transpose(y, re)
            for i in range(width):
                store(im + at + i * width, y[i])
        fine += width
        if fine == transform.fine_count:
            fine, coarse = 0, 0 if coarse + 1 == transform.coarse_count else coarse + 1
