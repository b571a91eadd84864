# The constant operand of a prepared product, which is packed whole and kept.

from fastconv._shared.scratch cimport Scratch
from fastconv._shared.sizes cimport Range
from fastconv._shared.tensor cimport Tensor, narrow, swap_axes
from fastconv._shared.word cimport Word

from .packing cimport pack_panels, packed_bytes
from .product cimport COLUMNS, ITEMS, ROWS, Operand, Product


cdef inline int use_packed_constant(Product* product, Py_ssize_t nr, dict kept) except -1:
    """Point the constant operand at its packed form, which is made if `kept` lacks it."""
    cdef Operand* operand = &product.a if product.a.constant else &product.b
    cdef Tensor source = operand.tensor, packed
    cdef Word word = product.word
    cdef int axis
    if product.a.constant:
        swap_axes(&source, ROWS, COLUMNS)
        nr = 1
    packed = source
    packed.strides[ROWS] = nr * word.size // word.values  # k still counts values
    packed.strides[COLUMNS] = product.k * word.size
    cdef Py_ssize_t size = packed_bytes(1, product.k, source.shape[COLUMNS], nr, word)
    for axis in range(ITEMS, -1, -1):
        if source.strides[axis] == 0:  # one matrix serves the whole axis
            source.shape[axis] = 1
        packed.strides[axis] = size if source.strides[axis] else 0
        size *= source.shape[axis]

    layout = (<char*>source.shape)[:sizeof(source.shape) + sizeof(source.strides)]
    key = <int>word.code, word.values, operand.flip_sign, nr, layout
    cdef Scratch memory = kept.get(key)
    if memory is None:
        memory = Scratch()
        memory.reserve(size)
        memory.allocate(1)
        packed.data = memory.start
        with nogil:
            pack_batch(&packed, &source, word, operand.flip_sign, nr)
        memory.check_fences()
        memory = kept.setdefault(key, memory)  # another thread may have been quicker
    packed.data = memory.start
    if product.a.constant:
        swap_axes(&packed, ROWS, COLUMNS)
    operand.tensor = packed
    return 0


cdef inline void pack_batch(
    const Tensor* packed, const Tensor* source, Word word, bint flip_sign, Py_ssize_t nr
) noexcept nogil:
    cdef Tensor items
    cdef Py_ssize_t i, j
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            items = source[0]
            narrow(&items, 0, Range(i, 1))
            narrow(&items, 1, Range(j, 1))
            pack_panels(
                packed.data + i * packed.strides[0] + j * packed.strides[1], &items, word,
                flip_sign, nr,
            )
