# A tile is a box of an array, as dense words. It is the array itself where that lies so already.

from fastconv._shared.box cimport Box, add_axis, clear
from fastconv._shared.convert cimport read_words, write_words
from fastconv._shared.sizes cimport Range, ceil_div, overlap, take_block
from fastconv._shared.tensor cimport AXES, C, N, W, Tensor
from fastconv._shared.word cimport Word, is_word, skip

# The order of a tile's axes in scratch, outermost first.
cdef enum TileOrder:
    PLANAR  # N, C, D, H, W
    INTERLEAVED  # N, D, H, W, C
    PLANES_INSIDE  # D, H, W, N, C

ctypedef struct PoolTile:
    char* words
    char* array  # its first element, or NULL if the words are the array's own
    Py_ssize_t size  # in words
    Box box  # the part that lies within the array
    Py_ssize_t skipped  # words before that part


cdef inline int axis_at(TileOrder order, int place) noexcept nogil:
    if order == PLANES_INSIDE:
        return (place + 2) % AXES
    if order == PLANAR or place == 0:
        return place
    return C if place == W else place + 1


cdef inline void find_tile(
    PoolTile* tile, const Tensor* array, const Range* parts, TileOrder order, Word word, char* stage
) noexcept nogil:
    cdef bint in_place = array.format.native and is_word(array.format, word)
    cdef Range inside
    cdef int place, axis
    tile.array, tile.size, tile.skipped = array.data, 1, 0
    clear(&tile.box)
    for place in range(W, -1, -1):
        axis = axis_at(order, place)
        inside = overlap(parts[axis], Range(0, array.shape[axis]))
        tile.array += inside.first * array.strides[axis]
        tile.skipped += (inside.first - parts[axis].first) * tile.size
        add_axis(&tile.box, inside.count, array.strides[axis], tile.size)
        in_place &= inside.count == parts[axis].count
        in_place &= parts[axis].count == 1 or array.strides[axis] == tile.size * word.size
        tile.size *= parts[axis].count
    tile.words = tile.array if in_place else stage
    if in_place:
        tile.array = NULL


cdef inline const char* read_tile(
    const Tensor* array, const Range* parts, TileOrder order, Word word, char* stage
) noexcept nogil:
    cdef PoolTile tile
    find_tile(&tile, array, parts, order, word, stage)
    if tile.array:
        read_words(stage, word, tile.array, array.format, &tile.box)
    return tile.words


cdef inline void write_tile(PoolTile* tile, const Tensor* array, Word word) noexcept nogil:
    if tile.array:
        write_words(skip(tile.words, tile.skipped, word), word, tile.array, array.format, &tile.box)


cdef inline Py_ssize_t count_boxes(const Range* whole, const Py_ssize_t* shape) noexcept nogil:
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(AXES):
        count *= ceil_div(whole[axis].count, shape[axis])
    return count


cdef inline void find_box(
    Range* parts, const Range* whole, const Py_ssize_t* shape, Py_ssize_t number
) noexcept nogil:
    cdef int axis
    for axis in range(W, N - 1, -1):
        parts[axis] = take_block(&number, whole[axis], shape[axis])


cdef inline Py_ssize_t elements_of(const Py_ssize_t* shape) noexcept nogil:
    return shape[0] * shape[1] * shape[2] * shape[3] * shape[4]
