# Copying one chunk of x and of dy to scratch, for the gradient to a weight.

from libc.string cimport memset

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words
from fastconv._shared.padding cimport ZEROS, Run, run_from
from fastconv._shared.sizes cimport Range, ceil_div, round_up
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._shared.word cimport skip

from .gradient_plan cimport PIXEL_LANES, StripAxis, WeightBlock, WeightGradient, line_length

# Evenly spaced cells of x along one axis, and their place in the strip.
ctypedef struct Stretch:
    Py_ssize_t phase, first, count  # in the strip
    Py_ssize_t source, source_step  # in x


cdef inline Py_ssize_t cell_at(
    const WeightGradient* job, int axis, Py_ssize_t position, Py_ssize_t tap
) noexcept nogil:
    cdef Py_ssize_t start = position * job.windows[axis].stride - job.windows[axis].begin
    return start + tap * job.windows[axis].dilation


cdef inline bint next_stretch(
    const WeightGradient* job, int axis, Range positions, Range taps, Stretch* stretch
) noexcept nogil:
    """Move on to the next stretch that is not zeros. Before the first, `stretch` is all zeros."""
    cdef const StripAxis* along = &job.strip_axes[axis]
    cdef Py_ssize_t own_taps, length, cell
    cdef Run run
    while stretch.phase < min(along.phases, taps.count):
        stretch.first += stretch.count
        own_taps = ceil_div(taps.count - stretch.phase, along.phases)
        length = line_length(along, positions.count, own_taps)
        if stretch.first == length:
            stretch[0] = Stretch(stretch.phase + 1, 0, 0, 0, 0)
            continue
        cell = cell_at(job, axis, positions.first, taps.first + stretch.phase)
        run = run_from(cell + stretch.first * along.cell_step, job.x.shape[axis], job.padding_mode)
        stretch.count = min((run.count - 1) // along.cell_step + 1, length - stretch.first)
        stretch.source, stretch.source_step = run.source, run.direction * along.cell_step
        if run.source >= 0:
            return True
    return False


cdef inline bint reads_padding(
    const WeightGradient* job, const WeightBlock* block, const Range* chunk
) noexcept nogil:
    cdef Range taps, positions
    cdef Py_ssize_t last
    cdef int axis
    for axis in range(D, AXES):
        taps, positions = block.parts[axis], chunk[axis]
        last = cell_at(
            job, axis, positions.first + positions.count - 1, taps.first + taps.count - 1
        )
        if cell_at(job, axis, positions.first, taps.first) < 0 or last >= job.x.shape[axis]:
            return True
    return False


cdef inline void fill_strip(
    const WeightGradient* job, const WeightBlock* block, const Range* chunk, char* strip
) noexcept nogil:
    cdef const Py_ssize_t* strides = &job.x.strides[0]
    cdef Py_ssize_t channel = block.groups.first * job.dw.shape[C] + block.parts[C].first
    cdef const char* start = job.x.data + chunk[N].first * strides[N] + channel * strides[C]
    cdef Stretch stretches[AXES]
    cdef Stretch before_first = Stretch(0, 0, 0, 0, 0)
    cdef Box channels
    if job.padding_mode == ZEROS and reads_padding(job, block, chunk):
        memset(strip, 0, job.strip.size * job.word.size)
    clear(&channels)
    add_axis(&channels, chunk[N].count, strides[N], job.strip.item)
    add_axis(&channels, block.groups.count, job.dw.shape[C] * strides[C], job.strip.group)
    add_axis(&channels, block.parts[C].count, strides[C], job.strip.channel)
    stretches[D] = before_first
    while next_stretch(job, D, chunk[D], block.parts[D], &stretches[D]):
        stretches[H] = before_first
        while next_stretch(job, H, chunk[H], block.parts[H], &stretches[H]):
            stretches[W] = before_first
            while next_stretch(job, W, chunk[W], block.parts[W], &stretches[W]):
                copy_stretches(job, stretches, channels, start, strip)


cdef inline void copy_stretches(
    const WeightGradient* job, const Stretch* stretches, Box box, const char* source, char* strip
) noexcept nogil:
    cdef const StripAxis* along
    cdef Stretch stretch
    cdef int axis
    for axis in range(D, AXES):
        along = &job.strip_axes[axis]
        stretch = stretches[axis]
        add_axis(&box, stretch.count, stretch.source_step * job.x.strides[axis], along.pitch)
        source += stretch.source * job.x.strides[axis]
        strip = skip(strip, (stretch.phase * along.length + stretch.first) * along.pitch, job.word)
    read_words(strip, job.word, source, job.x.format, &box)


cdef inline void pack_panels(
    const WeightGradient* job, const WeightBlock* block, const Range* chunk, char* panels
) noexcept nogil:
    """Copy dy. With pixels in lanes, each row starts on a whole vector."""
    cdef const Py_ssize_t* strides = &job.dy.strides[0]
    cdef Range outputs = block.parts[N]
    cdef Py_ssize_t channel = block.groups.first * job.dw.shape[N] + outputs.first
    cdef Py_ssize_t pitch = job.panels.item, whole = outputs.count // job.nr
    cdef const char* source = job.dy.data + channel * strides[C]
    cdef Box box, last
    cdef int axis
    clear(&box)
    add_axis(&box, block.groups.count, job.dw.shape[N] * strides[C], job.panels.group)
    for axis in range(W, -1, -1):
        source += chunk[axis].first * strides[axis]
        add_axis(&box, chunk[axis].count, strides[axis], pitch)
        pitch *= chunk[axis].count
        if axis == W and job.lanes == PIXEL_LANES:
            pitch = round_up(pitch, job.word.lanes)
    last = box
    add_axis(&box, whole, job.nr * strides[C], job.panels.channel)
    add_axis(&box, job.nr, strides[C], 1)
    read_words(panels, job.word, source, job.dy.format, &box)
    add_axis(&last, outputs.count % job.nr, strides[C], 1)
    panels = skip(panels, whole * job.panels.channel, job.word)
    read_words(panels, job.word, source + whole * job.nr * strides[C], job.dy.format, &last)
