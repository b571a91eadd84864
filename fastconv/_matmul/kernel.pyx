"""The entry to matrix products: it simplifies the batch, chooses a route, and runs it."""

from libc.stdint cimport int32_t, uint8_t

from fastconv._core cimport dtypes
from fastconv._shared.gemm cimport word_of
from fastconv._shared.handover cimport tensor_of
from fastconv._shared.sizes cimport ceil_div
from fastconv._shared.tensor cimport Tensor, swap_axes

from .blocks cimport run_blocks
from .product cimport (
    COLUMNS,
    ITEMS,
    ROWS,
    Operand,
    Parameter,
    Product,
    batch_size,
    choose_signs,
    transpose,
)
from .route cimport Route

from fastconv._matmul.dots import Dots
from fastconv._matmul.narrow import Narrow
from fastconv._matmul.paired import Paired
from fastconv._matmul.panels import Panels
from fastconv._matmul.streaming import Streaming
from fastconv._matmul.weighted_rows import WeightedRows

cdef enum:
    ENOUGH_ITEMS = 64

cdef tuple routes = (Panels(), Streaming(), WeightedRows(), Dots(), Narrow(), Paired())
cdef double MULTIPLY_ADDS_A_NANOSECOND = 4

ROUTES = routes


def multiply(
    const uint8_t[:, :, :, :, :] a, const uint8_t[:, :, :, :, :] b, uint8_t[:, :, :, :, :] c,
    (int, int, int, int, int) types, bint high,
    const uint8_t[:, :, :, :, :] bias=None, int bias_type=0, const uint8_t[::1] bounds=None,
    quantisation=None, str constant=None, dict kept=None,
):
    """Compute C = A B for batches of matrices, which broadcast.

    `types` holds the codes of A, B, C and the sums, and the number of values in a word. `bias`
    has the result's dtype, or that of quantised sums, and `bounds` holds two sums.
    `constant` names the operand that never changes, if any, and `kept` holds its packed forms.
    `high` allows routes that multiply less.
    """
    cdef Product product
    product.c = tensor_of(c, types[2])
    if product.c.data == NULL:  # it is empty
        return
    product.a = operand_of(tensor_of(a, types[0]), constant == "a")
    product.b = operand_of(tensor_of(b, types[1]), constant == "b")
    product.word = word_of(types[3], types[4])
    product.m, product.n = c.shape[ROWS], c.shape[COLUMNS]
    product.k = ceil_div(a.shape[COLUMNS], product.word.values)
    product.bounds = <const char*>NULL if bounds is None else <const char*>&bounds[0]
    product.high = high
    product.is_unsigned = product.c.format.code in (dtypes.UINT32, dtypes.UINT64)
    if bias is None:
        product.bias = Tensor(NULL, [1, 1, 1, 1, 1], [0, 0, 0, 0, 0], product.c.format)
    else:
        product.bias = tensor_of(bias, bias_type)
    if quantisation:
        a_zero_points, a_scales, b_zero_points, b_scales = quantisation[:4]
        quantise(&product.a, a_zero_points, a_scales)
        quantise(&product.b, b_zero_points, b_scales)
        product.scale, product.zero_point = quantisation[4:]
    if batch_size(&product) > 1:
        simplify_batch(&product)
    choose_signs(&product)
    run_cheapest(&product, kept)


cdef int run_cheapest(Product* given, dict kept) except -1:
    """Try each route on the product and on its transpose."""
    cdef Product products[2]
    cdef Product* chosen = given
    cdef Route route, best = None
    cdef double cost, least = 0
    cdef int side
    products[0] = products[1] = given[0]
    transpose(&products[1])
    for route in routes:
        for side in range(2):
            if route.applies(&products[side]):
                cost = route.cost(&products[side])
                if best is None or (cost < least if route.forced == best.forced else route.forced):
                    best, least, chosen = route, cost, &products[side]
    best.runs += 1
    return run_blocks(best, chosen, batch_size(chosen) * least / MULTIPLY_ADDS_A_NANOSECOND, kept)


cdef inline Operand operand_of(Tensor tensor, bint constant) noexcept:
    return Operand(tensor, constant, False, Parameter(NULL, False), Parameter(NULL, False))


cdef int quantise(
    Operand* operand, const int32_t[::1] zero_points, const float[::1] scales
) except -1:
    if zero_points.shape[0] > 1 or zero_points[0]:
        operand.zero_points = Parameter(&zero_points[0], zero_points.shape[0] > 1)
    operand.scales = Parameter(&scales[0], scales.shape[0] > 1)
    return 0


cdef void simplify_batch(Product* product) noexcept:
    """Join batch axes to each other or to the matrices, and put a long one last."""
    cdef Tensor* tensors[4]
    cdef int axis, later, i
    tensors[0], tensors[1] = &product.a.tensor, &product.b.tensor
    tensors[2], tensors[3] = &product.c, &product.bias
    for axis in range(ITEMS + 1):
        for i in range(4):
            tensors[i].shape[axis] = product.c.shape[axis]
    for axis in range(ITEMS - 1, -1, -1):
        for later in range(axis + 1, ITEMS + 1):
            join_axes(tensors, axis, later, -1)
    for axis in range(ITEMS, -1, -1):
        # A batch that shares B is one tall product, and one that shares A is one wide one.
        if product.b.tensor.strides[axis] == 0 and is_uniform(&product.a):
            join_axes(tensors, axis, ROWS, 1)
        if product.a.tensor.strides[axis] == 0 and is_uniform(&product.b):
            join_axes(tensors, axis, COLUMNS, 0)
    product.m, product.n = product.c.shape[ROWS], product.c.shape[COLUMNS]
    for axis in range(ITEMS):
        if product.c.shape[ITEMS] < min(product.c.shape[axis], ENOUGH_ITEMS):
            for i in range(4):
                swap_axes(tensors[i], axis, ITEMS)


cdef inline bint is_uniform(const Operand* operand) noexcept:
    return not (operand.constant or operand.zero_points.varies or operand.scales.varies)


cdef void join_axes(Tensor** tensors, int outer, int inner, int lacking) noexcept:
    """Fold one axis into another, if it continues that in each tensor but the one `lacking` it."""
    cdef Py_ssize_t count = tensors[2].shape[outer], size = tensors[2].shape[inner]
    cdef int i
    if count == 1:
        return
    for i in range(4 if size > 1 else 0):
        if i != lacking and tensors[i].strides[outer] != size * tensors[i].strides[inner]:
            return
    for i in range(4):
        if i != lacking:
            tensors[i].shape[inner] = count * size
            if size == 1:
                tensors[i].strides[inner] = tensors[i].strides[outer]
        tensors[i].shape[outer], tensors[i].strides[outer] = 1, 0
