# The first stage of sampling: where each output point lies in the image, in float64 pixels.
# A position is a scaled grid point, an affine function of the output cell, or (a flow) their sum.

from libc.float cimport DBL_MAX

from .dtypes cimport DOUBLE, FLOAT, HALF, TypeCode
from .sample_job cimport MAX_BAND_WIDTH, Frame
from .scratch cimport round_up
from .simd.convert cimport BFloat16, Half
from .simd.fields cimport load_fields
from .simd.vec cimport Mask, Vec, absolute, iota, lanes, less_equal, splat, store


cdef inline Mask[double] is_finite(Vec[double] v) noexcept nogil:
    return less_equal(absolute(v), splat(<double>DBL_MAX))


cdef inline void load_points(
    const void* grid,
    TypeCode grid_type,
    int rank,
    Py_ssize_t first,
    Py_ssize_t count,
    Vec[double]* points,
) noexcept nogil:
    if grid_type == FLOAT:
        load_fields(<const float*>grid + first * rank, count, points, rank)
    elif grid_type == DOUBLE:
        load_fields(<const double*>grid + first * rank, count, points, rank)
    elif grid_type == HALF:
        load_fields(<const Half*>grid + first * rank, count, points, rank)
    else:
        load_fields(<const BFloat16*>grid + first * rank, count, points, rank)


# In both terms, dividing last keeps an identity warp and aligned corners on whole pixels.

cdef inline void tabulate_columns(
    const Frame* frame,
    const double* theta,
    int rank,
    Py_ssize_t first,
    Py_ssize_t width,
    double* columns,
) noexcept nogil:
    """Tabulate the part of each axis's position that depends on the output's x."""
    cdef Vec[double] offset, scaled
    cdef Py_ssize_t x = 0
    cdef int axis
    while x < round_up(width, lanes(<float*>NULL)):
        offset = iota(<double>(first + x - frame[0].output_centre))
        for axis in range(rank):
            scaled = offset * splat(frame[axis].scale) / splat(frame[0].output_scale)
            store(columns + axis * MAX_BAND_WIDTH + x, scaled * splat(theta[axis * (rank + 1)]))
        x += lanes(columns)


cdef inline double row_term(
    const Frame* frame, const double* theta, int rank, int axis, Py_ssize_t y, Py_ssize_t z
) noexcept nogil:
    """Return the part of an axis's position that all points of an output row share."""
    cdef double scale = frame[axis].scale, total
    if theta == NULL:
        return frame[axis].centre
    theta += axis * (rank + 1)
    total = theta[1] * ((y - frame[1].output_centre) * scale / frame[1].output_scale)
    if rank == 3:
        total += theta[2] * ((z - frame[2].output_centre) * scale / frame[2].output_scale)
    return total + theta[rank] * scale + frame[axis].centre
