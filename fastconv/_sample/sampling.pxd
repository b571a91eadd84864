# All that is settled before a call starts to sample. `planning.pyx` fills it in.
#
# Two numberings of axes meet here. *Coordinates* count as a grid's do: x, y, z. The tensors of the
# output and of the grid are transposed until W is the output's densest axis, so their D, H and W
# may stand for any of the coordinates.

from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport AXES, H, Tensor

cdef enum:
    MAX_RANK = 3
    MAX_ROWS = MAX_RANK + 1  # of a matrix: a homography has one for its denominator
    MAX_TAPS = 4  # along one axis: 1 for nearest, 2 for linear, 4 for cubic
    MAX_FIELDS = 4  # of a pixel, that are blended together with a point in each lane
    MAX_RUN_PAIRS = MAX_TAPS * MAX_TAPS * MAX_TAPS // 2
    FLOAT_CELL_LIMIT = 1 << 19  # float lanes handle the cells that are nearer to 0 than this
    LONGEST_OFFSET = 0x7FFFFFFF

# `options.py` lists these in the same order.
cdef enum Padding:
    ZEROS, BORDER, REFLECTION, CIRCULAR

cdef enum Units:
    NORMALIZED, PIXELS, FLOW

# The image along one coordinate.
ctypedef struct ImageAxis:
    Py_ssize_t length
    Py_ssize_t stride
    double last  # the last cell
    double period  # of reflection or circular padding
    double inverse_period

# How a position in the image becomes taps.
ctypedef struct TapRules:
    int rank
    int taps
    Padding padding
    bint align_corners
    bint ties_away
    bint nonfinite_to_centre
    bint finite_fill
    bint zero_fill  # its bits are all zero, so it adds nothing to a sum
    double edge_tolerance  # in pixels: a point this near the edge is on it
    ImageAxis axes[MAX_RANK]

# pixel = coordinate * radius + centre
ctypedef struct Frame:
    double radius
    double centre

# Where the points come from: a grid, a matrix, or, for a flow, their sum.
ctypedef struct Warp:
    int rank
    Tensor grid  # with the coordinates along C. Its data is NULL if there is no grid.
    Tensor theta  # a matrix along H and W. Likewise. A square one is a homography.
    int output_axis[MAX_RANK]  # D, H or W, for each coordinate
    Frame image_frames[MAX_ROWS]
    Frame output_frames[MAX_RANK]
    bint reversed  # the position's coordinates are z, y, x, as the image is in Fortran order
    bint double_grid  # the grid's points are read as doubles, not as floats
    bint planar_grid  # they are read from a row for each coordinate, not side by side
    bint stages_grid  # they are copied to scratch first

# How the output is cut into blocks.
ctypedef struct SampleBlocking:
    Py_ssize_t shape[AXES]  # of the output
    Py_ssize_t block[AXES]  # of the largest block
    Py_ssize_t count
    bint joins_rows  # rows are short, so all points of a block count as one row
    bint batch_first  # neighbouring tasks are neighbours in the batch, as they share cache lines

# The part of the output that one task makes.
ctypedef struct SampleBlock:
    Range parts[AXES]
    Py_ssize_t depth, height, width  # 1, 1 and all points, if rows are joined

# A *run* is what one load reads: one tap's pixel, or those of taps that lie close in memory.
# Runs are read in pairs. Weights are named by their place in `PointGroup.weights`, in elements.
ctypedef struct RunPair:
    Py_ssize_t top, bottom  # bytes from a point's first tap to each run; `top` is the lower address
    Py_ssize_t across_weight  # of the first pixel in both runs
    Py_ssize_t top_weight, bottom_weight
    Py_ssize_t layer_weight  # in a volume

# How the image's pixels are read.
ctypedef struct PixelAccess:
    bint interleaved  # channels are read together, as the fields of a pixel; otherwise as planes
    Py_ssize_t channel_step  # fields from one channel to the next
    Py_ssize_t plane_fields  # the most that are read in one pass over a block
    bint channels_in_lanes  # those are more than MAX_FIELDS, and there are no runs
    int run_taps
    Py_ssize_t run_step  # elements from one pixel of a run to the next
    Py_ssize_t weight_step  # likewise, among the weights
    int pairs
    bint plain_rows  # each run is a whole row of taps along x, and no row is repeated
    bint has_gaps  # between pixels, so that a row touches more cache lines
    Py_ssize_t last_run  # bytes from a point's first tap to its last run

ctypedef struct Sampling:
    Tensor image, out
    Tensor fill  # along N: each channel's fill, and its value at an undefined point
    Warp warp
    TapRules rules
    SampleBlocking blocking
    PixelAccess access
    RunPair run_pairs[MAX_RUN_PAIRS]
    bint in_double  # weights and sums are doubles, not floats
    bint pointwise  # no vector holds the image's values, so every point is sampled on its own
    Py_ssize_t origin  # of a plane's lowest pixel, from its first: negative if it is flipped
    bint wide_offsets  # a plane spans more than LONGEST_OFFSET, so each group has its own origin
    bint float_cells  # float lanes hold every cell and offset
    bint stages_out  # a block is made in scratch, and then copied to `out`
    Py_ssize_t lanes  # points in a group


cdef inline bint is_homography(const Warp* warp) noexcept nogil:
    return warp.theta.shape[H] > warp.rank


cdef inline Py_ssize_t fields_of(const PixelAccess* access, Py_ssize_t channels) noexcept nogil:
    """The elements of a pixel: from its first channel to its last, with any that lie between."""
    return (channels - 1) * access.channel_step + 1 if access.interleaved else 1
