# A thread's working memory, and the copies between it and the arrays.

ctypedef struct Workspace:
    char* strip
    char* sums
    Py_ssize_t filled  # the number of the strip that it holds, or -1
    Py_ssize_t corner[4]  # where that strip starts, which decides where its zeros are
    # Where each pixel lies in the strip and in the sums, when pixels are a tile's rows.
    Py_ssize_t pixels
    Py_ssize_t* strip_places
    Py_ssize_t* sums_places
    Lookahead outputs, inputs


cdef inline Py_ssize_t listed_pixels(const Geometry* geometry) noexcept nogil:
    if geometry.walk != CHANNEL_LANES:
        return 0
    return geometry.block[N] * geometry.block[D] * geometry.block[H] * geometry.block[W]


cdef Py_ssize_t workspace_bytes(const Geometry* geometry, Py_ssize_t word_bytes) noexcept nogil:
    return (
        round_up(sizeof(Workspace), CACHE_LINE)
        + (geometry.strip_words + geometry.sums_words) * word_bytes
        + 2 * listed_pixels(geometry) * sizeof(Py_ssize_t)
    )


cdef void start_workspace(
    char* memory, const Geometry* geometry, Py_ssize_t word_bytes
) noexcept nogil:
    cdef Workspace* space = <Workspace*>memory
    space.filled = -1
    space.strip = memory + round_up(sizeof(Workspace), CACHE_LINE)
    space.sums = space.strip + geometry.strip_words * word_bytes
    space.strip_places = <Py_ssize_t*>(space.sums + geometry.sums_words * word_bytes)
    space.sums_places = space.strip_places + listed_pixels(geometry)


cdef void list_pixels(const Geometry* geometry, const Task* task, Workspace* space) noexcept nogil:
    cdef const Py_ssize_t* strip = &geometry.strip_steps[0]
    cdef const Py_ssize_t* sums = &geometry.sums_steps[0]
    cdef Py_ssize_t n, d, h, w, pixel = 0
    for n in range(task.extent[N]):
        for d in range(task.extent[D]):
            for h in range(task.extent[H]):
                for w in range(task.extent[W]):
                    space.strip_places[pixel] = (
                        n * strip[N] + d * strip[D] + h * strip[H] + w * strip[W]
                    )
                    space.sums_places[pixel] = n * sums[N] + d * sums[D] + h * sums[H] + w * sums[W]
                    pixel += 1
    space.pixels = pixel


cdef inline Py_ssize_t cells_of(
    const Geometry* geometry, const Task* task, Py_ssize_t axis
) noexcept nogil:
    return task.extent[axis] * geometry.cells[axis] + geometry.halo[axis]


cdef bint has_padding(const Job* job, const Task* task, int axis) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t i, start = task.start[axis] * geometry.cells[axis]
    cdef Py_ssize_t end = start + cells_of(geometry, task, axis)
    for i in range(geometry.first_segment[axis], geometry.first_segment[axis + 1]):
        if start < job.segments[i].begin or end > job.segments[i].end:
            return True
    return False


cdef bint lacks_zeros(const Job* job, const Task* task, Workspace* space) noexcept nogil:
    """Whether the task's padding lies where the last strip's did not."""
    cdef bint lacks = space.filled < 0
    cdef int axis
    for axis in range(D, W + 1):
        lacks = lacks or (space.corner[axis] != task.start[axis] and has_padding(job, task, axis))
        space.corner[axis] = task.start[axis]
    return lacks


cdef void fill_strip(
    const Job* job, const Task* task, Workspace* space, real* strip
) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    if space.filled == task.strip:
        return
    if lacks_zeros(job, task, space):
        memset(strip, 0, geometry.strip_words * sizeof(real))
    space.filled = task.strip
    if geometry.walk == CHANNEL_LANES:
        list_pixels(geometry, task, space)

    cdef Py_ssize_t first = task.group * geometry.group_inputs
    cdef Py_ssize_t channel_step = geometry.depth * geometry.x_steps[C]
    cdef Box box
    clear(&box)
    add_axis(&box, task.extent[N], geometry.x_steps[N], geometry.strip_steps[N])
    add_axis(
        &box, min(task.groups * geometry.group_inputs, geometry.inputs - first),
        channel_step, geometry.strip_steps[C],
    )
    cdef Elements source = advanced(job.x, task.start[N] * geometry.x_steps[N])
    source = advanced(source, first * channel_step)
    fill_segments(job, task, strip, source, geometry.x_steps, &box, D)

    cdef real one = 1
    cdef Py_ssize_t nowhere[4]
    if geometry.skip_padding:  # one more plane tells real pixels from padding
        memset(nowhere, 0, sizeof(nowhere))
        source.data, source.itemsize = <char*>&one, sizeof(real)
        source.code = dtypes.FLOAT if sizeof(real) == 4 else dtypes.DOUBLE
        clear(&box)
        add_axis(&box, task.extent[N], 0, geometry.strip_steps[N])
        fill_segments(job, task, strip + geometry.real_plane, source, nowhere, &box, D)


cdef void fill_segments(
    const Job* job, const Task* task, real* strip, Elements source, const Py_ssize_t* steps,
    Box* outer, int axis,
) noexcept nogil:
    """Copy the real pixels of every combination of one segment from each axis from `axis` on."""
    cdef const Geometry* geometry = job.geometry
    cdef const Segment* segment
    cdef Py_ssize_t i, begin, end, start, stride
    cdef Box box
    if axis > W:
        read_box(strip, source, outer)
        return
    start, stride = task.start[axis] * geometry.cells[axis], geometry.in_stride[axis]
    for i in range(geometry.first_segment[axis], geometry.first_segment[axis + 1]):
        segment = &job.segments[i]
        begin = max(segment.begin, start)
        end = min(segment.end, start + cells_of(geometry, task, axis))
        if begin < end:
            box = outer[0]
            add_axis(&box, end - begin, stride * steps[axis], geometry.cell_steps[axis])
            fill_segments(
                job, task, strip + segment.place + (begin - start) * geometry.cell_steps[axis],
                advanced(source, (segment.source + (begin - segment.begin) * stride) * steps[axis]),
                steps, &box, axis + 1,
            )


cdef Elements first_output(const Job* job, const Task* task) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t channel = task.group * geometry.group_outputs + task.channel
    cdef Py_ssize_t start = channel * geometry.out_steps[C]
    cdef int axis
    for axis in range(4):
        start += (
            task.start[axis] * geometry.out_stride[axis] + task.band.first_phase[axis]
        ) * geometry.out_steps[axis]
    return advanced(job.out, start)


cdef void plan_prefetches(
    const Job* job, const Task* task, Py_ssize_t index, Workspace* space
) noexcept nogil:
    """Aim at this task's outputs and, roughly, at the next one's inputs."""
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t step, start, reach
    cdef int axis
    cdef Box box
    clear(&box)
    add_axis(&box, task.channels, geometry.out_steps[C], 0)
    for axis in range(4):
        step = geometry.out_steps[axis]
        add_axis(&box, task.extent[axis], geometry.out_stride[axis] * step, 0)
        add_axis(&box, task.band.phases[axis], step, 0)
    look_ahead(&space.outputs, first_output(job, task), &box)

    cdef Task following = locate(geometry, job.bands, min(index + 1, geometry.tasks - 1))
    clear(&box)
    box.empty = following.strip == task.strip
    add_axis(&box, geometry.group_inputs * geometry.depth, geometry.x_steps[C], 0)
    start = following.group * geometry.group_inputs * geometry.depth * geometry.x_steps[C]
    for axis in range(4):
        step = geometry.x_steps[axis]
        reach = cells_of(geometry, &following, axis) - geometry.halo[axis] // 2
        add_axis(&box, reach * geometry.in_stride[axis], step, 0)
        start += following.start[axis] * geometry.cells[axis] * geometry.in_stride[axis] * step
    look_ahead(&space.inputs, advanced(job.x, start), &box)


cdef void write_sums(const Job* job, const Task* task, const real* sums) noexcept nogil:
    cdef const Geometry* geometry = job.geometry
    cdef Py_ssize_t channel = task.group * geometry.group_outputs + task.channel
    cdef Box box
    clear(&box)
    add_axis(&box, task.extent[N], geometry.out_steps[N], geometry.sums_steps[N])
    add_axis(&box, task.groups * task.channels, geometry.out_steps[C], geometry.sums_steps[C])
    cdef Py_ssize_t start = task.start[N] * geometry.out_steps[N] + channel * geometry.out_steps[C]
    write_pieces(geometry, task, sums, advanced(job.out, start), &box, D)


cdef void write_pieces(
    const Geometry* geometry, const Task* task, const real* sums, Elements target,
    Box* outer, int axis,
) noexcept nogil:
    """Write all that is not cropped. Only the first and last positions can lack some phases."""
    if axis > W:
        write_box(sums, target, outer)
        return
    cdef Py_ssize_t stride = geometry.out_stride[axis], size = geometry.out_size[axis]
    cdef Py_ssize_t phases = task.band.phases[axis], step = geometry.out_steps[axis]
    cdef Py_ssize_t done = 0, first, begin, end, positions
    cdef Box box
    while done < task.extent[axis]:
        first = (task.start[axis] + done) * stride + task.band.first_phase[axis]
        begin, end, positions = max(-first, 0), min(phases, size - first), 1
        if end - begin == phases:
            positions = min(task.extent[axis] - done, (size - first - phases) // stride + 1)
        if begin < end:
            box = outer[0]
            add_axis(&box, positions, stride * step, geometry.sums_steps[axis])
            add_axis(&box, end - begin, step, geometry.phase_steps[axis])
            write_pieces(
                geometry, task,
                sums + done * geometry.sums_steps[axis] + begin * geometry.phase_steps[axis],
                advanced(target, (first + begin) * step), &box, axis + 1,
            )
        done += positions
