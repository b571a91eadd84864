# The first stage of sampling: where each output point lies in the image, in float64 pixels.
# A position is a scaled grid point, an affine function of the output cell, or (a flow) their sum.

from libc.float cimport DBL_MAX

from fastconv._core.dtypes cimport DOUBLE, FLOAT, HALF, real
from .sample_job cimport DOUBLES, MAX_BAND_WIDTH, MAX_RANK, Band, Block, Frame, Plan, Positions
from .scratch cimport round_up
from fastconv._simd.convert cimport BFloat16, Half, load_as, load_part_as
from fastconv._simd.fields cimport load_fields
from fastconv._simd.vec cimport (
    Mask,
    Vec,
    absolute,
    iota,
    lanes,
    less_equal,
    load,
    maximum,
    minimum,
    select,
    splat,
    store,
)

ctypedef fused coordinate:
    Half
    BFloat16
    float
    double


cdef inline Mask[double] is_finite(Vec[double] v) noexcept nogil:
    return less_equal(absolute(v), splat(<double>DBL_MAX))


cdef inline Vec[real] clamp(Vec[real] v, double low, double high) noexcept nogil:
    return minimum(maximum(v, splat(<real>low)), splat(<real>high))


# In both terms of a matrix, dividing last keeps an identity and aligned corners on whole pixels.

cdef inline Vec[double] column_terms(
    const Frame* frame, const double* theta, int rank, int axis, Py_ssize_t x
) noexcept nogil:
    """Return the part of an axis's position that depends on the output's column, from `x` on."""
    cdef Vec[double] offset = iota(<double>(x - frame[0].output_centre))
    offset = offset * splat(frame[axis].scale) / splat(frame[0].output_scale)
    return offset * splat(theta[axis * (rank + 1)])


cdef inline void tabulate_columns(
    const Frame* frame,
    const double* theta,
    int rank,
    Py_ssize_t first,
    Py_ssize_t width,
    double* columns,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int axis
    for axis in range(rank):
        for x from 0 <= x < round_up(width, lanes(<float*>NULL)) by DOUBLES:
            store(columns + x, column_terms(frame, theta, rank, axis, first + x))
        columns += MAX_BAND_WIDTH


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


cdef inline void load_coordinates(
    const coordinate* first, Py_ssize_t plane, int rank, Py_ssize_t count, Vec[double]* points
) noexcept nogil:
    cdef const double* like = NULL
    cdef int axis
    if not plane:
        load_fields(first, count, points, rank)
        return
    for axis in range(rank):
        if count >= DOUBLES:
            points[axis] = load_as(first, like)
        else:
            points[axis] = load_part_as(first, count, like)
        first += plane


cdef inline void load_points(
    const Plan* plan, const void* first, int rank, Py_ssize_t count, Vec[double]* points
) noexcept nogil:
    """Load up to `count` points of the grid, which must be at least one."""
    if plan.grid_type == FLOAT:
        load_coordinates(<const float*>first, plan.grid_plane, rank, count, points)
    elif plan.grid_type == DOUBLE:
        load_coordinates(<const double*>first, plan.grid_plane, rank, count, points)
    elif plan.grid_type == HALF:
        load_coordinates(<const Half*>first, plan.grid_plane, rank, count, points)
    else:
        load_coordinates(<const BFloat16*>first, plan.grid_plane, rank, count, points)


cdef inline void tabulate_points(
    const Plan* plan, const Band* band, int rank, Py_ssize_t first
) noexcept nogil:
    """Fill in `band.row` from the grid, for a band that is at least a vector wide."""
    cdef Plan local = plan[0]  # the stores cannot reach a copy, so its tests leave the loop
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] term
    cdef const char* grid = band.grid + first * local.point_bytes
    cdef const double* columns = band.columns if band.theta else NULL
    cdef double* row = band.row
    cdef Py_ssize_t last = band.width - DOUBLES, step, x
    cdef int axis
    for step from 0 <= step < last + DOUBLES by DOUBLES:
        x = min(step, last)
        load_points(&local, grid + x * local.point_bytes, rank, DOUBLES, points)
        for axis in range(rank):
            term = points[axis] * splat(local.frame[axis].scale)
            if columns:
                term = term + load(columns + axis * MAX_BAND_WIDTH + x)
            store(row + axis * MAX_BAND_WIDTH + x, term)


cdef inline void locate(
    const Plan* plan, const Band* band, const Block* block, int rank, Positions* positions
) noexcept nogil:
    """Work out the positions of any one block. Spare lanes hold anything."""
    cdef Vec[double] points[MAX_RANK]
    cdef Vec[double] position[MAX_RANK]
    cdef Vec[double] centre
    cdef Mask[double] finite
    cdef Py_ssize_t x = 0, y = 0, half, lane, first
    cdef int axis
    for axis in range(rank):
        points[axis] = splat(<double>0)
    if band.theta:
        x = block.target % plan.size[0]
        y = block.target // plan.size[0] - band.start[2] * plan.size[1]
    for half in range(1 if plan.in_double else 2):
        lane = half * DOUBLES if half * DOUBLES < block.count else 0
        finite = is_finite(splat(<double>0))
        if band.grid:
            first = (block.target + lane) * plan.point_bytes
            load_points(plan, band.grid + first, rank, block.count - lane, points)
        for axis in range(rank):
            position[axis] = splat(row_term(plan.frame, band.theta, rank, axis, y, band.start[2]))
            if band.theta:
                position[axis] = position[axis] + column_terms(
                    plan.frame, band.theta, rank, axis, x + lane
                )
            if band.grid:
                # Scaling must leave a finite coordinate finite, and an infinite one infinite.
                position[axis] = points[axis] * splat(plan.frame[axis].scale) + position[axis]
                position[axis] = clamp(position[axis], -DBL_MAX, DBL_MAX)
                position[axis] = select(is_finite(points[axis]), position[axis], points[axis])
            finite = finite & is_finite(position[axis])
        for axis in range(rank):
            if plan.nonfinite_to_centre:
                centre = splat((plan.length[axis] - 1) / 2.0)
                position[axis] = select(finite, position[axis], centre)
            store(&positions.along[axis][half * DOUBLES], position[axis])
