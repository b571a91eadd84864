# Fourier transforms of 2 to 5 points, one in each lane: y[k] = sum of x[j] exp(2 pi i j k / n).
#
# A point is a vector of real parts and a vector of imaginary ones, so nothing is shuffled.

from fastconv._core.dtypes cimport real
from fastconv._simd.vec cimport Vec, fma, splat

cdef enum:
    MAX_RADIX = 5


cdef inline Vec[real] negated(Vec[real] v, const real* like) noexcept nogil:
    """The compiler folds this into a multiply-add that follows."""
    return v * splat(<real>-1)


cdef inline void rotate(
    Vec[real]* re, Vec[real]* im, Vec[real] cosine, Vec[real] sine, const real* like
) noexcept nogil:
    """Multiply a point by `cosine + i sine`."""
    cdef Vec[real] minus_im = negated(im[0], like)
    re[0], im[0] = fma(minus_im, sine, re[0] * cosine), fma(im[0], cosine, re[0] * sine)


cdef inline void butterfly(
    Vec[real]* re, Vec[real]* im, int radix, const real* like
) noexcept nogil:
    """Transform a constant number of points in place."""
    if radix == 2:
        re[0], re[1] = re[0] + re[1], re[0] - re[1]
        im[0], im[1] = im[0] + im[1], im[0] - im[1]
    elif radix == 3:
        three_points[real](re, im, like)
    elif radix == 4:
        four_points[real](re, im, like)
    else:
        five_points[real](re, im, like)


cdef inline void three_points(Vec[real]* re, Vec[real]* im, const real* like) noexcept nogil:
    cdef Vec[real] cosine = splat(<real>-0.5), sine = splat(<real>0.8660254037844386)  # of 120°
    cdef Vec[real] sum_re = re[1] + re[2], gap_re = re[1] - re[2]
    cdef Vec[real] sum_im = im[1] + im[2], gap_im = im[1] - im[2]
    cdef Vec[real] even_re = fma(cosine, sum_re, re[0]), even_im = fma(cosine, sum_im, im[0])
    re[0], im[0] = re[0] + sum_re, im[0] + sum_im
    re[1], im[1] = fma(negated(sine, like), gap_im, even_re), fma(sine, gap_re, even_im)
    re[2], im[2] = fma(sine, gap_im, even_re), fma(negated(sine, like), gap_re, even_im)


cdef inline void four_points(Vec[real]* re, Vec[real]* im, const real* like) noexcept nogil:
    re[0], re[2], im[0], im[2] = re[0] + re[2], re[0] - re[2], im[0] + im[2], im[0] - im[2]
    re[1], re[3], im[1], im[3] = re[1] + re[3], re[1] - re[3], im[1] + im[3], im[1] - im[3]
    re[0], re[1], re[2], re[3], im[0], im[1], im[2], im[3] = (
        re[0] + re[1], re[2] - im[3], re[0] - re[1], re[2] + im[3],
        im[0] + im[1], im[2] + re[3], im[0] - im[1], im[2] - re[3],
    )


cdef inline void five_points(Vec[real]* re, Vec[real]* im, const real* like) noexcept nogil:
    """Points k and 5 - k are `even + i odd` and `even - i odd`."""
    fold_five[real](re, like)
    fold_five[real](im, like)
    re[1], im[1], re[4], im[4] = re[1] - im[4], im[1] + re[4], re[1] + im[4], im[1] - re[4]
    re[2], im[2], re[3], im[3] = re[2] - im[3], im[2] + re[3], re[2] + im[3], im[2] - re[3]


cdef inline void fold_five(Vec[real]* x, const real* like) noexcept nogil:
    """Turn five real numbers into their sum, the even parts 1 and 2, and the odd parts 2 and 1."""
    cdef Vec[real] cos72 = splat(<real>0.30901699437494745), sin72 = splat(<real>0.9510565162951535)
    cdef Vec[real] cos144 = splat(<real>-0.8090169943749475)
    cdef Vec[real] sin144 = splat(<real>0.5877852522924731)
    x[1], x[4], x[2], x[3] = x[1] + x[4], x[1] - x[4], x[2] + x[3], x[2] - x[3]
    x[0], x[1], x[2], x[3], x[4] = (
        x[0] + x[1] + x[2],
        fma(cos144, x[2], fma(cos72, x[1], x[0])),
        fma(cos72, x[2], fma(cos144, x[1], x[0])),
        fma(negated(sin72, like), x[3], sin144 * x[4]),
        fma(sin144, x[3], sin72 * x[4]),
    )
