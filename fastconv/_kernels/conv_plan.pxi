# A convolution's plan as the kernel reads it. `_conv/tables.py` fills it in.

cdef enum:
    N, D, H, W, C  # the order of every per-axis array

ctypedef struct Geometry:
    Walk walk
    int depth
    bint skip_padding
    bint slides
    bint sums_in_place  # the sums' steps are the output's
    Py_ssize_t tasks, fetch_lines

    # Channels. Inputs count words. The last group may be short.
    Py_ssize_t groups, group_inputs, group_outputs, inputs, outputs, group_weights
    Py_ssize_t block_groups, block_channels, band_count

    # Position q of a phase is output `q * out_stride + phase`.
    Py_ssize_t positions[4]
    Py_ssize_t block[4]
    Py_ssize_t in_stride[4]  # from one cell of the strip to the next
    Py_ssize_t out_stride[4]
    Py_ssize_t out_size[4]
    Py_ssize_t x_steps[5]
    Py_ssize_t out_steps[5]

    Py_ssize_t strip_words, real_plane
    Py_ssize_t strip_steps[5]  # between positions, which are this many cells apart:
    Py_ssize_t cells[4]
    Py_ssize_t cell_steps[4]
    Py_ssize_t halo[4]
    Py_ssize_t first_segment[5]  # axis i has the segments from entry i to entry i + 1

    Py_ssize_t sums_words
    Py_ssize_t sums_steps[5]
    Py_ssize_t phase_steps[4]

# Evenly spaced inputs along one axis. Cells from `begin` to `end` exist; the rest are padding.
ctypedef struct Segment:
    Py_ssize_t begin, end
    Py_ssize_t source  # the input at `begin`
    Py_ssize_t place  # in the strip

ctypedef struct Band:
    Py_ssize_t first_phase[4]
    Py_ssize_t phases[4]
    Py_ssize_t first_pass, end_pass

ctypedef struct Pass:
    Py_ssize_t phases, taps, steps, block_steps, chains
    Py_ssize_t weights, weight_pitch  # from row to row, or from panel to panel
    Py_ssize_t offsets, places  # where the table lists its steps, or chains, and its phases

ctypedef struct Job:
    const Geometry* geometry
    const Segment* segments
    const Band* bands
    const Pass* passes
    const Py_ssize_t* table
    Elements x, out

ctypedef struct Task:
    Py_ssize_t start[4]
    Py_ssize_t extent[4]
    Py_ssize_t group, groups
    Py_ssize_t channel, channels  # within a group
    Py_ssize_t strip  # tasks with the same number here read the same strip
    const Band* band


cdef class Plan:
    """Each row of `segments`, `bands` and `passes` holds the fields of one struct."""

    cdef Geometry geometry
    cdef Job job
    cdef tuple tables

    def __init__(
        self, Geometry geometry, const Py_ssize_t[:, ::1] segments, const Py_ssize_t[:, ::1] bands,
        const Py_ssize_t[:, ::1] passes, const Py_ssize_t[::1] table,
    ):
        self.geometry, self.tables = geometry, (segments, bands, passes, table)
        self.job.geometry = &self.geometry
        self.job.segments = <const Segment*>&segments[0, 0]
        self.job.bands = <const Band*>&bands[0, 0]
        self.job.passes = <const Pass*>&passes[0, 0]
        self.job.table = &table[0]


cdef Task locate(const Geometry* geometry, const Band* bands, Py_ssize_t index) noexcept nogil:
    cdef Task task
    cdef int axis
    task.band = &bands[take_block(&index, geometry.band_count, 1)]
    task.channel = take_block(&index, geometry.group_outputs, geometry.block_channels)
    task.strip = index
    # Planes are visited one after another; interleaved channels, all of a block's together.
    if geometry.x_steps[C] == 1:
        task.group = take_block(&index, geometry.groups, geometry.block_groups)
    for axis in range(W, N, -1):
        task.start[axis] = take_block(&index, geometry.positions[axis], geometry.block[axis])
    if geometry.x_steps[C] != 1:
        task.group = take_block(&index, geometry.groups, geometry.block_groups)
    task.start[N] = index * geometry.block[N]

    for axis in range(4):
        task.extent[axis] = min(geometry.block[axis], geometry.positions[axis] - task.start[axis])
    task.groups = min(geometry.block_groups, geometry.groups - task.group)
    task.channels = min(
        geometry.block_channels,
        min(geometry.group_outputs, geometry.outputs - task.group * geometry.group_outputs)
        - task.channel,
    )
    return task
