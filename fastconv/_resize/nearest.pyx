"""Nearest neighbours, as copies of bits.

A row is gathered by shuffles of bytes, which are worked out once and serve every row. Where its
sources lie too far apart for that, it is copied a pixel at a time. A row that repeats the one
before is copied from the result.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from fastconv._shared.box cimport Box, add_axis, clear, sort_key
from fastconv._shared.move cimport move_box
from fastconv._shared.scratch cimport Scratch, budget
from fastconv._shared.sizes cimport CACHE_LINE, Range, ceil_div, even_block, take_block
from fastconv._shared.tasks cimport Team, run_tasks, team_for
from fastconv._shared.tensor cimport Format
from fastconv._simd.shuffle cimport permute_bytes
from fastconv._simd.vec cimport SIMD_BYTES, Vec, load, store, store_part

from .axis cimport Map, nearest_cell
from .plan cimport CHANNEL, DEPTH, HEIGHT, ITEM, PLANE, RANK, WIDTH

cdef enum:
    ROW_BYTES = 16 << 10
    BLOCK_BYTES = 64 << 10
    FEWEST_PIECES = 3  # that a shuffle must move, on average, to beat copying them one by one
    FEWEST_ROWS = 8  # that repay working the shuffles out

ctypedef struct Shuffle:
    uint8_t control[SIMD_BYTES]
    Py_ssize_t source, target  # offsets in the rows

# How to gather one block's part of a row. A piece is a pixel, or an element if they lie apart.
ctypedef struct Gather:
    Range columns, channels, rows
    Py_ssize_t pieces, piece_bytes
    Py_ssize_t shuffles, reach  # the shuffles load no byte from `reach` on
    bint whole_words

ctypedef struct Copy:
    const Plan* plan
    bint shuffling
    char* scratch
    Py_ssize_t share_bytes, sources, row_sources, shuffles, stage  # each is an offset in a share


cdef int copy_nearest(Plan* plan) except -1:
    cdef Py_ssize_t size = plan.x.format.size, room, tasks = 1, rows = 1
    cdef Py_ssize_t block_bytes = size, thread
    cdef int axis, densest = CHANNEL
    for axis in range(WIDTH, -1, -1):
        if sort_key(plan.out.strides[axis]) < sort_key(plan.out.strides[densest]):
            densest = axis
    # An `out` in another memory order needs room for whole cache lines along its densest axis.
    cdef Py_ssize_t run = min(plan.maps[densest].made.count, 2 * CACHE_LINE // size)
    for axis in range(CHANNEL, -1, -1):
        room = budget(ROW_BYTES if axis >= WIDTH else BLOCK_BYTES)
        if densest < min(axis, <int>WIDTH):
            room = min(room, budget(BLOCK_BYTES) // run)
        plan.block[axis] = even_block(plan.maps[axis].made.count, max(room // block_bytes, 1))
        block_bytes *= plan.block[axis]
        tasks *= ceil_div(plan.maps[axis].made.count, plan.block[axis])
        rows *= plan.maps[axis].made.count if axis < WIDTH else 1
    cdef Team team = team_for(<double>tasks * block_bytes / 8)
    cdef Py_ssize_t elements = plan.block[WIDTH] * plan.block[CHANNEL]
    cdef Scratch scratch = Scratch()
    cdef Copy copy
    copy.plan, copy.shuffling = plan, rows >= FEWEST_ROWS
    scratch.reserve(sizeof(Gather))
    copy.sources = scratch.reserve(elements * sizeof(Py_ssize_t))
    copy.row_sources = scratch.reserve(plan.block[HEIGHT] * sizeof(Py_ssize_t))
    copy.shuffles = scratch.reserve(elements // FEWEST_PIECES * sizeof(Shuffle))
    copy.stage = scratch.reserve(block_bytes if is_staged(plan) else 0)
    scratch.allocate(team.size)
    copy.scratch, copy.share_bytes = scratch.start, scratch.share_bytes
    for thread in range(team.size):
        memset(scratch.piece(thread, 0), 0, sizeof(Gather))
    run_tasks(team, copy_block, &copy, tasks)
    return scratch.check_fences()


cdef inline bint is_staged(const Plan* plan) noexcept nogil:
    return not plan.writes_in_place or plan.x.format.swapped != plan.out.format.swapped


cdef inline Py_ssize_t source_of(const Plan* plan, int axis, Py_ssize_t output) noexcept nogil:
    cdef const Map* map = &plan.maps[axis]
    return (nearest_cell(map, map.made.first + output) - map.held.first) * plan.x.strides[axis]


cdef inline bint update(Range* known, Range wanted) noexcept nogil:
    cdef bint differs = known.first != wanted.first or known.count != wanted.count
    known[0] = wanted
    return differs


cdef void copy_block(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Copy* copy = <const Copy*>context
    cdef const Plan* plan = copy.plan
    cdef char* share = copy.scratch + thread * copy.share_bytes
    cdef Gather* gather = <Gather*>share
    cdef Py_ssize_t* sources = <Py_ssize_t*>(share + copy.sources)
    cdef Py_ssize_t* row_sources = <Py_ssize_t*>(share + copy.row_sources)
    cdef Shuffle* shuffles = <Shuffle*>(share + copy.shuffles)
    cdef Range parts[RANK]
    cdef Py_ssize_t strides[RANK]
    cdef Py_ssize_t size = plan.x.format.size, pitch = 1, item, plane, depth, row
    cdef char* result = plan.out.data
    cdef Box box
    cdef int axis
    for axis in range(RANK):
        parts[axis] = take_block(&task, Range(0, plan.maps[axis].made.count), plan.block[axis])
        result += parts[axis].first * plan.out.strides[axis]
    clear(&box)
    for axis in range(CHANNEL, -1, -1):
        add_axis(&box, parts[axis].count, plan.out.strides[axis], pitch)
        strides[axis] = pitch * size if is_staged(plan) else plan.out.strides[axis]
        pitch *= parts[axis].count
    if update(&gather.columns, parts[WIDTH]) | update(&gather.channels, parts[CHANNEL]):
        find_pieces(plan, gather, sources)
        gather.shuffles = find_shuffles(gather, sources, shuffles) if copy.shuffling else 0
    if update(&gather.rows, parts[HEIGHT]):
        for row in range(parts[HEIGHT].count):
            row_sources[row] = source_of(plan, HEIGHT, parts[HEIGHT].first + row)

    cdef char* origin = share + copy.stage if is_staged(plan) else result
    cdef Py_ssize_t length = gather.pieces * gather.piece_bytes
    cdef const char* top
    cdef char* target
    for item in range(parts[ITEM].count):
        for plane in range(parts[PLANE].count):
            for depth in range(parts[DEPTH].count):
                top = plan.x.data + source_of(plan, ITEM, parts[ITEM].first + item)
                top += source_of(plan, PLANE, parts[PLANE].first + plane)
                top += source_of(plan, DEPTH, parts[DEPTH].first + depth)
                target = origin + item * strides[ITEM] + plane * strides[PLANE]
                target += depth * strides[DEPTH]
                for row in range(parts[HEIGHT].count):
                    if row and row_sources[row] == row_sources[row - 1]:
                        memcpy(target, target - strides[HEIGHT], length)
                    elif gather.shuffles and plan.x_end - (top + row_sources[row]) >= gather.reach:
                        shuffle_row(target, top + row_sources[row], gather, shuffles)
                    else:
                        copy_row(
                            target, top + row_sources[row], sources, gather.pieces,
                            gather.piece_bytes,
                        )
                    target += strides[HEIGHT]
    cdef Format format = plan.out.format
    if is_staged(plan):
        format.swapped ^= plan.x.format.swapped
        move_box(origin, result, format, &box, False)


cdef void find_pieces(const Plan* plan, Gather* gather, Py_ssize_t* sources) noexcept nogil:
    cdef Py_ssize_t size = plan.x.format.size, stride = plan.x.strides[CHANNEL], column, pixel, i
    cdef Py_ssize_t per_pixel = 1 if stride == size else gather.channels.count
    gather.pieces = gather.columns.count * per_pixel
    gather.piece_bytes = gather.channels.count // per_pixel * size
    gather.whole_words = (gather.piece_bytes | plan.x.strides[WIDTH]) % 4 == 0
    gather.whole_words &= per_pixel == 1 or stride % 4 == 0
    for column in range(gather.columns.count):
        pixel = source_of(plan, WIDTH, gather.columns.first + column)
        for i in range(per_pixel):
            sources[column * per_pixel + i] = pixel + (gather.channels.first + i) * stride


cdef Py_ssize_t find_shuffles(
    Gather* gather, const Py_ssize_t* sources, Shuffle* shuffles
) noexcept nogil:
    """Give each shuffle the most pieces that it can move. Return how many, or 0 for too many."""
    cdef Py_ssize_t size = gather.piece_bytes, count = 0, first = 0, end, low, high, i, byte
    cdef Shuffle* shuffle
    if FEWEST_PIECES * size > SIMD_BYTES:
        return 0
    gather.reach = sources[0]
    while first < gather.pieces:
        if count == gather.pieces // FEWEST_PIECES:
            return 0
        low = high = sources[first]
        end = first + 1
        while end < gather.pieces and (end - first + 1) * size <= SIMD_BYTES:
            if max(high, sources[end]) - min(low, sources[end]) + size > SIMD_BYTES:
                break
            low, high = min(low, sources[end]), max(high, sources[end])
            end += 1
        shuffle = &shuffles[count]
        shuffle.source, shuffle.target = low, first * size
        memset(shuffle.control, 0, SIMD_BYTES)
        for i in range(first, end):
            for byte in range(size):
                shuffle.control[(i - first) * size + byte] = sources[i] - low + byte
        gather.reach = max(gather.reach, low + SIMD_BYTES)
        first, count = end, count + 1
    return count


cdef inline void shuffle_row(
    char* target, const char* source, const Gather* gather, const Shuffle* shuffles
) noexcept nogil:
    """Each store may pass its own pieces, but not the end of the row."""
    cdef Py_ssize_t length = gather.pieces * gather.piece_bytes, i
    cdef bint whole_words = gather.whole_words
    cdef const Shuffle* shuffle
    cdef Vec[uint8_t] moved
    for i in range(gather.shuffles):
        shuffle = &shuffles[i]
        moved = permute_bytes(
            load(<const uint8_t*>source + shuffle.source), load(&shuffle.control[0]), whole_words
        )
        if shuffle.target + SIMD_BYTES <= length:
            store(<uint8_t*>target + shuffle.target, moved)
        else:
            store_part(<uint8_t*>target + shuffle.target, moved, length - shuffle.target)


cdef void copy_row(
    char* target, const char* source, const Py_ssize_t* sources, Py_ssize_t pieces, Py_ssize_t size
) noexcept nogil:
    """Copy each piece as two moves of a constant size, which overlap if they must."""
    cdef Py_ssize_t i
    if size == 1:
        copy_pieces(target, source, sources, pieces, 1, 1)
    elif size == 4:
        copy_pieces(target, source, sources, pieces, 4, 4)
    elif size == 8:
        copy_pieces(target, source, sources, pieces, 8, 8)
    elif size < 4:
        copy_pieces(target, source, sources, pieces, size, 2)
    elif size < 8:
        copy_pieces(target, source, sources, pieces, size, 4)
    elif size <= 16:
        copy_pieces(target, source, sources, pieces, size, 8)
    elif size <= 32:
        copy_pieces(target, source, sources, pieces, size, 16)
    elif size <= 64:
        copy_pieces(target, source, sources, pieces, size, 32)
    else:
        for i in range(pieces):
            memcpy(target + i * size, source + sources[i], size)


cdef inline void copy_pieces(
    char* target, const char* source, const Py_ssize_t* sources, Py_ssize_t count, Py_ssize_t size,
    Py_ssize_t move,
) noexcept nogil:
    cdef const char* piece
    cdef Py_ssize_t i
    for i in range(count):
        piece = source + sources[i]
        memcpy(target + i * size, piece, move)
        if size != move:
            memcpy(target + (i + 1) * size - move, piece + size - move, move)
