# A batch of products C = A B, as every route sees it.

from fastconv._core cimport dtypes
from fastconv._shared.sizes cimport ceil_div
from fastconv._shared.tensor cimport AXES, Tensor, swap_axes
from fastconv._shared.word cimport Word, is_word

# The canonical axes of a batch of matrices. The first three are batch axes.
cdef enum:
    ITEMS = 2  # the batch axis of which a task may take several
    ROWS = 3
    COLUMNS = 4

# One value, or one for each row of A or column of B.
ctypedef struct Parameter:
    const void* values  # or NULL
    bint varies

ctypedef struct Operand:
    Tensor tensor
    bint constant  # it is packed once, and kept
    bint flip_sign  # packing adds 128 to an int8, or takes it from a uint8
    Parameter zero_points, scales

ctypedef struct Product:
    Operand a, b
    Tensor c, bias  # without a bias, its data is NULL
    Py_ssize_t m, n
    Py_ssize_t k  # in words
    Word word
    const char* bounds  # for the epilogue
    bint is_unsigned
    bint high  # the precision allows routes that multiply less
    float scale, zero_point  # of a quantised result


cdef inline Py_ssize_t batch_size(const Product* product) noexcept nogil:
    return product.c.shape[0] * product.c.shape[1] * product.c.shape[ITEMS]


cdef inline void choose_signs(Product* product) noexcept nogil:
    """VNNI multiplies an unsigned A by a signed B."""
    cdef bint vnni = product.word.values == 4
    product.a.flip_sign = vnni and product.a.tensor.format.code == dtypes.INT8
    product.b.flip_sign = vnni and product.b.tensor.format.code == dtypes.UINT8


cdef inline void transpose(Product* product) noexcept nogil:
    """Describe the same work as the transpose of C, from those of B and A."""
    product.a, product.b = product.b, product.a
    product.m, product.n = product.n, product.m
    swap_axes(&product.a.tensor, ROWS, COLUMNS)
    swap_axes(&product.b.tensor, ROWS, COLUMNS)
    swap_axes(&product.c, ROWS, COLUMNS)
    swap_axes(&product.bias, ROWS, COLUMNS)
    choose_signs(product)


cdef inline bint is_contiguous(const Tensor* tensor, int axis) noexcept nogil:
    return tensor.strides[axis] == tensor.format.size or tensor.shape[axis] <= 1


cdef inline bint holds_words(const Tensor* tensor, Word word) noexcept nogil:
    """Whether a matrix has contiguous rows of words, so that the tile can use it where it lies."""
    return tensor.format.native and is_word(tensor.format, word) and is_contiguous(tensor, COLUMNS)


cdef inline bint holds_words_along_k(const Operand* operand, int k_axis, Word word) noexcept nogil:
    """Whether an operand's values along k make contiguous words as they lie."""
    cdef const Tensor* tensor = &operand.tensor
    cdef size_t address_bits = <size_t>tensor.data | tensor.shape[k_axis] * tensor.format.size
    cdef int axis
    if not (tensor.format.native and is_contiguous(tensor, k_axis)):
        return False
    if word.values == 1:
        return is_word(tensor.format, word)
    for axis in range(AXES):
        address_bits |= tensor.strides[axis] if axis != k_axis else 0
    return tensor.format.size * word.values == 4 and address_bits % 4 == 0 and not operand.flip_sign


cdef inline double copy_cost(const Tensor* tensor, int axis, Word word) noexcept nogil:
    """The multiply-adds that it takes to copy a matrix to, or from, vectors along `axis`."""
    cdef int other = ROWS + COLUMNS - axis
    cdef Py_ssize_t count = tensor.shape[other]
    cdef double vectors = ceil_div(tensor.shape[axis], word.lanes)
    if tensor.strides[axis] == tensor.format.size:
        return 6 * vectors * count
    cdef bint is_bundled = word.values > 1 and tensor.format.size < 4
    if tensor.strides[other] != tensor.format.size or (is_bundled and tensor.format.size == 1):
        return 6 * vectors * count + 2.0 * word.values * tensor.shape[axis] * count  # one by one
    return 10 * vectors * (count if count <= 4 else max(count, word.lanes))  # by transposing


cdef inline double cost_of_a_and_c(const Product* product) noexcept nogil:
    """What all routes spend on packing one matrix of A and on writing one of C."""
    cdef bint takes_a_stage = not (
        is_word(product.c.format, product.word) or is_contiguous(&product.c, COLUMNS)
    )
    cdef double cost = 0
    if not (product.a.constant or holds_words_along_k(&product.a, COLUMNS, product.word)):
        cost += copy_cost(&product.a.tensor, COLUMNS, product.word) / product.word.values
    if not holds_words(&product.c, product.word):
        cost += copy_cost(&product.c, COLUMNS, product.word) * (2 if takes_a_stage else 1)
    return cost
