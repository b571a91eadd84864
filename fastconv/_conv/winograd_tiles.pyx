"""Winograd's algorithm on one block, from its strip of inputs to its sums. For each phase:

    transform each tile of inputs             [tile][point][piece][input]
    for each point, multiply by its weights   [tile][point][output]
    transform each tile back, with the epilogue

A tile's points lie together, so the transforms run through memory in order. It is the GEMM that
jumps from tile to tile, where its arithmetic hides that.
"""

from fastconv._shared.epilogue cimport no_epilogue
from fastconv._shared.gemm cimport Gemm, matrix_at, multiply
from fastconv._shared.sizes cimport Range, ceil_div, even_block, round_up, spaced, take_block
from fastconv._shared.tensor cimport AXES, C, D, H, N, W
from fastconv._shared.word cimport Word, skip

from .convolution cimport last_epilogue, phase_count
from .phases cimport positions_writing, taps_of
from .schedule cimport StripAxis, position_pitch
from .winograd_plan cimport KC, Pieces, first_tap, pieces_of, tiles_in
from .winograd_transforms cimport INPUTS, OUTPUTS, Cells, Transform, transform_tile

cdef enum:
    L1_WEIGHT_BYTES = 16 << 10  # points whose weights are fewer share a call of the GEMM

# The tiles of one phase.
ctypedef struct Tiles:
    const Pieces* pieces[AXES]
    Range phases[AXES]
    Range positions[AXES]
    Py_ssize_t counts[AXES]
    Py_ssize_t count, points, k
    Py_ssize_t input_pitch, product_pitch  # from one point to the next


cdef void run_phases(const Task* task, bint has_inputs) noexcept nogil:
    """`has_inputs` tells that the task before transformed the same strip."""
    cdef Py_ssize_t phases = phase_count(&task.conv), phase
    cdef const char* weights = task.weights
    cdef Tiles tiles
    for phase in range(phases):
        tiles = tiles_of(task, phase)
        if phases > 1 or not has_inputs:
            transform_inputs(task, &tiles)
        multiply_points(task, &tiles, weights)
        transform_outputs(task, &tiles)
        weights = skip(weights, tiles.points * tiles.k * task.plan.nr, task.conv.word)


cdef Tiles tiles_of(const Task* task, Py_ssize_t phase) noexcept nogil:
    cdef Py_ssize_t inputs = task.conv.inputs, lanes = task.conv.word.lanes
    cdef Tiles tiles
    cdef int axis
    tiles.count = tiles.counts[N] = task.region.positions[N].count
    tiles.points, tiles.k = 1, inputs
    for axis in range(W, C, -1):
        tiles.phases[axis] = take_block(&phase, task.region.phases[axis], 1)
        tiles.pieces[axis] = pieces_of(&task.conv, task.plan, axis, tiles.phases[axis].first)
        tiles.positions[axis] = positions_writing(&task.conv.axes[axis], tiles.phases[axis])
        tiles.counts[axis] = tiles_in(tiles.pieces[axis], tiles.positions[axis].count)
        tiles.count *= tiles.counts[axis]
        tiles.points *= tiles.pieces[axis].filtering.points
        tiles.k *= tiles.pieces[axis].count
    # A piece's last vector runs on into the next piece, which is written later.
    tiles.input_pitch = round_up(tiles.k - inputs + round_up(inputs, lanes), lanes)
    tiles.product_pitch = round_up(task.conv.outputs, lanes)
    return tiles


cdef inline Py_ssize_t first_position(const Tiles* tiles, int axis, Py_ssize_t tile) noexcept nogil:
    """Of a tile, counted from the first of its phase."""
    cdef const Pieces* pieces = tiles.pieces[axis]
    cdef Py_ssize_t offset = tile % pieces.spacing if pieces.spacing > 1 else 0
    return (tile - offset) * pieces.filtering.outputs + offset


cdef inline Py_ssize_t start_transform(
    Transform* transform, Cells* points, const Task* task, const Tiles* tiles, Py_ssize_t pitch
) noexcept nogil:
    """Describe the side of a transform that holds points, and return the pitch of its tiles."""
    cdef int axis
    transform.word, transform.spare, transform.epilogue = task.conv.word, task.spare, no_epilogue()
    for axis in range(W, C, -1):
        transform.axes[axis] = tiles.pieces[axis].filtering
        points.counts[axis], points.pitches[axis] = transform.axes[axis].points, pitch
        pitch *= points.counts[axis]
    return spaced(pitch)


cdef void transform_inputs(const Task* task, const Tiles* tiles) noexcept nogil:
    cdef Word word = task.conv.word
    cdef Transform transform
    cdef Py_ssize_t pitches[AXES]
    cdef Py_ssize_t piece, start, image, d, h, w, layer, row
    cdef Py_ssize_t tile_pitch = start_transform(
        &transform, &transform.target, task, tiles, tiles.input_pitch
    )
    cdef int axis
    transform.stage, transform.channels = INPUTS, task.conv.inputs
    pitches[N] = position_pitch(&task.layout, N)
    for axis in range(D, AXES):
        pitches[axis] = position_pitch(&task.layout, axis)
        transform.source.counts[axis] = transform.target.counts[axis]
        transform.source.pitches[axis] = pitches[axis] * tiles.pieces[axis].spacing
    for piece in range(tiles.k // task.conv.inputs):
        start = first_cell(task, tiles, piece)
        transform.target.data = skip(task.inputs, piece * task.conv.inputs, word)
        for image in range(tiles.counts[N]):
            for d in range(tiles.counts[D]):
                layer = start + image * pitches[N] + first_position(tiles, D, d) * pitches[D]
                for h in range(tiles.counts[H]):
                    row = layer + first_position(tiles, H, h) * pitches[H]
                    for w in range(tiles.counts[W]):
                        transform.source.data = skip(
                            task.strip, row + first_position(tiles, W, w) * pitches[W], word
                        )
                        transform_tile(&transform)
                        transform.target.data = skip(transform.target.data, tile_pitch, word)


cdef Py_ssize_t first_cell(const Task* task, const Tiles* tiles, Py_ssize_t piece) noexcept nogil:
    """Where a piece's first tap lies in the strip, at the phase's first position."""
    cdef Py_ssize_t cell = 0, tap, skipped
    cdef const StripAxis* strip
    cdef int axis
    for axis in range(W, C, -1):
        strip = &task.layout.strip[axis]
        tap = take_block(&piece, Range(0, tiles.pieces[axis].count), 1).first
        tap = first_tap(tiles.pieces[axis], tap)
        tap += taps_of(&task.conv.axes[axis], tiles.phases[axis].first).first
        cell += tap % strip.period * strip.segment_pitch
        skipped = tiles.positions[axis].first - task.region.positions[axis].first
        cell += (tap // strip.period * strip.shift + skipped * strip.spacing) * strip.pitch
    return cell


cdef void multiply_points(const Task* task, const Tiles* tiles, const char* weights) noexcept nogil:
    cdef Word word = task.conv.word
    cdef Py_ssize_t nr = task.plan.nr, kc = even_block(tiles.k, KC), point, step
    cdef Py_ssize_t a_pitch = tiles.input_pitch, b_pitch = tiles.k * nr
    cdef Py_ssize_t together = max(L1_WEIGHT_BYTES // (b_pitch * word.size), 1)
    cdef Gemm gemm
    gemm.word, gemm.epilogue = word, no_epilogue()
    gemm.m, gemm.n, gemm.nr = tiles.count, task.conv.outputs, nr
    gemm.a = matrix_at(NULL, a_pitch, spaced(tiles.points * a_pitch), 0)
    gemm.b = matrix_at(NULL, b_pitch, nr, task.plan.panel_words)
    gemm.c = matrix_at(NULL, tiles.product_pitch, spaced(tiles.points * tiles.product_pitch), 0)
    for point from 0 <= point < tiles.points by together:
        gemm.items = min(together, tiles.points - point)
        gemm.c.data = skip(task.products, point * tiles.product_pitch, word)
        for step from 0 <= step < tiles.k by kc:
            gemm.k, gemm.accumulate = min(kc, tiles.k - step), step > 0
            gemm.a.data = skip(task.inputs, point * a_pitch + step, word)
            gemm.b.data = skip(weights, point * b_pitch + step * nr, word)
            multiply(&gemm)


cdef void transform_outputs(const Task* task, const Tiles* tiles) noexcept nogil:
    cdef const Convolution* conv = &task.conv
    cdef const Py_ssize_t* pitches = &task.layout.sums_pitches[0]
    cdef Transform transform
    cdef Cells* sums = &transform.target
    cdef Py_ssize_t start = 0, image, d, h, w, layer, row, first
    cdef Py_ssize_t tile_pitch = start_transform(
        &transform, &transform.source, task, tiles, tiles.product_pitch
    )
    cdef int axis
    transform.stage, transform.channels = OUTPUTS, conv.outputs
    transform.accumulate, transform.epilogue = conv.residual.data != NULL, last_epilogue(conv)
    transform.epilogue.bias, transform.source.data = conv.bias, task.products
    if transform.accumulate and task.layout.sums_in_place:
        transform.epilogue.residual = conv.residual.data - conv.out.data
    for axis in range(D, AXES):
        sums.pitches[axis] = pitches[axis] * tiles.pieces[axis].spacing
        start += (tiles.positions[axis].first - task.region.positions[axis].first) * pitches[axis]
        start += tiles.phases[axis].first * task.layout.phase_pitches[axis]
    for image in range(tiles.counts[N]):
        for d in range(tiles.counts[D]):
            layer = start + image * pitches[N] + crop(sums, tiles, D, d) * pitches[D]
            for h in range(tiles.counts[H]):
                row = layer + crop(sums, tiles, H, h) * pitches[H]
                for w in range(tiles.counts[W]):
                    first = row + crop(sums, tiles, W, w) * pitches[W]
                    sums.data = skip(task.sums, first, conv.word)
                    transform_tile(&transform)
                    transform.source.data = skip(transform.source.data, tile_pitch, conv.word)


cdef inline Py_ssize_t crop(
    Cells* sums, const Tiles* tiles, int axis, Py_ssize_t tile
) noexcept nogil:
    """Count a tile's outputs along one axis, and return its first position."""
    cdef const Pieces* pieces = tiles.pieces[axis]
    cdef Py_ssize_t first = first_position(tiles, axis, tile)
    cdef Py_ssize_t left = tiles.positions[axis].count - first
    if pieces.spacing > 1:
        left = ceil_div(left, pieces.spacing)
    sums.counts[axis] = min(left, pieces.filtering.outputs)
    return first
