"""The grid of an affine map, from the same terms that sampling uses."""

from cython.parallel cimport prange, threadid
from libc.string cimport memcpy

from .sample_job cimport MAX_RANK, MAX_BAND_WIDTH, Frame
from .sample_points cimport coordinate, row_term, tabulate_columns
from .scratch cimport Scratch, allocate, ceil_div, share_of
from fastconv._simd.convert cimport store_as
from fastconv._simd.fields cimport Three, Two, store_fields
from fastconv._simd.gather cimport Real
from fastconv._simd.vec cimport Vec, lanes, load, splat

cdef enum:
    BAND_HEIGHT = 32

ctypedef struct Job:
    Frame frame[MAX_RANK]
    int rank
    const double* theta
    Py_ssize_t theta_step  # from one grid's to the next's; 0 if all share one
    Py_ssize_t depth, height, width
    Py_ssize_t down, across  # bands
    Scratch scratch


cdef inline void fill_row(
    const double* columns, const double* shift, int rank, Py_ssize_t width, coordinate* row
) noexcept nogil:
    cdef const Real[coordinate]* like = NULL
    cdef Py_ssize_t step = lanes(like), doubles = lanes(columns), x = 0, half
    cdef Vec[Real[coordinate]] points[MAX_RANK]
    cdef Vec[Real[coordinate]] spare[MAX_RANK]
    cdef coordinate* to
    cdef int axis
    while x < width:
        for axis in range(rank):
            for half in range(step // doubles):
                store_as(
                    <Real[coordinate]*>(points + axis) + half * doubles,
                    load(columns + axis * MAX_BAND_WIDTH + x + half * doubles) + splat(shift[axis]),
                )
        to = row + x * rank if x + step <= width else <coordinate*>spare
        if rank == 2:
            store_fields(to, points, <Two*>NULL)
        else:
            store_fields(to, points, <Three*>NULL)
        if x + step > width:
            memcpy(row + x * rank, spare, (width - x) * rank * sizeof(coordinate))
        x += step


cdef void fill_band(const Job* job, Py_ssize_t index, coordinate* grid) noexcept nogil:
    cdef Py_ssize_t left = index % job.across * MAX_BAND_WIDTH
    cdef Py_ssize_t top = index // job.across % job.down * BAND_HEIGHT
    cdef Py_ssize_t layer = index // job.across // job.down, y
    cdef Py_ssize_t width = min(<Py_ssize_t>MAX_BAND_WIDTH, job.width - left)
    cdef const double* theta = job.theta + layer // job.depth * job.theta_step
    cdef double* columns = <double*>share_of(&job.scratch, threadid())
    cdef double shift[MAX_RANK]
    cdef coordinate* row
    cdef int axis
    tabulate_columns(job.frame, theta, job.rank, left, width, columns)
    for y in range(top, min(top + BAND_HEIGHT, job.height)):
        for axis in range(job.rank):
            shift[axis] = row_term(job.frame, theta, job.rank, axis, y, layer % job.depth)
        row = grid + ((layer * job.height + y) * job.width + left) * job.rank
        if job.rank == 2:
            fill_row(columns, shift, 2, width, row)
        else:
            fill_row(columns, shift, 3, width, row)


def fill_grid(
    list frames, const double[:, :, ::1] theta, coordinate[:, :, :, ::1] grid, int threads
):
    """Fill a grid of shape (batch, depth, height, width * rank), which is not empty."""
    cdef Job job
    job.frame, job.rank, job.theta = frames, theta.shape[1], &theta[0, 0, 0]
    job.theta_step = job.rank * (job.rank + 1) if theta.shape[0] > 1 else 0
    job.depth, job.height, job.width = grid.shape[1], grid.shape[2], grid.shape[3] // job.rank
    job.down, job.across = ceil_div(job.height, BAND_HEIGHT), ceil_div(job.width, MAX_BAND_WIDTH)
    _owner = allocate(&job.scratch, MAX_RANK * MAX_BAND_WIDTH * sizeof(double), threads)
    cdef Py_ssize_t bands = grid.shape[0] * job.depth * job.down * job.across, index
    for index in prange(bands, nogil=True, num_threads=threads, schedule="static"):
        fill_band(&job, index, &grid[0, 0, 0, 0])
