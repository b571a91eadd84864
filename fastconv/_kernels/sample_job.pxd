# What the stages of sampling hand to each other. docs/sampling.md describes the stages.
# Axes are numbered as a grid's coordinates are: x, y, z.

from libc.stdint cimport uint16_t, uint32_t

from fastconv._core.dtypes cimport TypeCode
from fastconv._simd.vec cimport SIMD_BYTES, Vec

cdef enum:
    FLOATS = SIMD_BYTES // 4
    DOUBLES = SIMD_BYTES // 8
    MAX_RANK = 3
    MAX_TAPS = 4  # along one axis: 1 for nearest, 2 for linear, 4 for cubic
    MAX_BAND_WIDTH = 2048

# `_sample/options.py` lists these in the same order.
cdef enum Padding:
    ZEROS, BORDER, REFLECTION, CIRCULAR

# How coordinates along one axis become pixels of the image, and cells of the output coordinates.
ctypedef struct Frame:
    double scale  # pixel = coordinate * scale + centre
    double centre
    double output_scale  # coordinate = (cell - output_centre) / output_scale
    double output_centre

# All that follows from shapes and options. Strides count elements.
ctypedef struct Plan:
    int rank
    int taps
    Padding padding
    TypeCode grid_type  # a float, if there is a grid
    bint align_corners
    bint ties_away
    bint nonfinite_to_centre
    bint is_float  # the image can hold NaN
    bint in_double  # the image's values need double arithmetic
    bint vectorised  # otherwise every point is sampled on its own
    bint splits  # sample_inside.pxd may be tried first
    bint wide_offsets  # offsets within an image may exceed 31 bits
    Py_ssize_t element_bytes
    Py_ssize_t point_bytes  # from one point of the grid to the next
    Py_ssize_t grid_plane  # from a point's x to its y, if the grid is planar; otherwise 0
    Py_ssize_t source_plane  # elements in a plane of the image
    Py_ssize_t target_plane
    Py_ssize_t channels
    Py_ssize_t fields  # channels that are interleaved: all of them, or 1
    Py_ssize_t length[MAX_RANK]
    Py_ssize_t stride[MAX_RANK]
    Py_ssize_t size[MAX_RANK]  # of the output
    Frame frame[MAX_RANK]
    Py_ssize_t band_width
    Py_ssize_t band_height
    Py_ssize_t band_planes

cdef enum Kind:
    INSIDE  # all lanes are in use, and no tap needs padding
    EDGE
    OUTSIDE  # every point is the fill
    UNDEFINED  # every point is undefined

# Nearest sampling has no weights, so two offsets stand for points that read nothing.
cdef enum:
    READS_FILL = -1
    READS_UNDEFINED = -2

# As many neighbouring output points as a vector has lanes. Each reads a box of taps, which lies
# wholly inside the image. If the plan is `in_double`, doubles take the place of floats.
ctypedef struct Block:
    uint32_t offsets[FLOATS]  # of each box's first tap
    uint16_t kind
    uint16_t count  # lanes in use
    Py_ssize_t target  # the first point's index in an output plane
    size_t row  # of the output
    Detail* detail  # unless it was INSIDE from the start
    # `taps` for each axis in turn. A block ends after those that it needs, to spare the caches.
    Vec[float] weights[MAX_RANK * MAX_TAPS]

# What only a block that needs padding has.
ctypedef struct Detail:
    # Its positions, split into the first tap's cell and a fraction.
    Vec[float] first[MAX_RANK]
    Vec[float] fraction[MAX_RANK]
    # These two are for EDGE blocks.
    float fill_weight[FLOATS]
    float doubt[FLOATS]  # NaN where the point must be sampled again, on its own
    Block* block

# A block's points, in pixels.
ctypedef struct Positions:
    double along[MAX_RANK][FLOATS]

# A low, wide rectangle of one output image, in some of its planes.
ctypedef struct Band:
    Py_ssize_t start[MAX_RANK]
    Py_ssize_t width
    Py_ssize_t height
    Py_ssize_t planes
    const char* source  # the first of those planes
    Py_ssize_t origin  # added to all offsets
    char* target
    const char* fill  # of its first channel
    const char* grid  # this image's points, or NULL
    const double* theta  # this image's matrix, or NULL
    double* columns  # the matrix's terms in x: MAX_BAND_WIDTH for each axis
    double* row  # likewise, all terms of one row of the grid that vary along it
    Block* blocks
    Block* end
    Py_ssize_t block_bytes
    Detail* details
    Detail* details_end
    bint finite_fill


cdef inline Block* after(const Block* block, Py_ssize_t distance) noexcept nogil:
    return <Block*>(<const char*>block + distance)
