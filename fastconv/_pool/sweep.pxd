# Laying out tensors in scratch, and visiting several at once in the longest possible runs.

from libc.stdint cimport uint8_t

from fastconv._core.dtypes cimport UINT8
from fastconv._shared.tensor cimport AXES, Format, Tensor

from .axis cimport CHANNELS, COLUMNS

cdef enum:
    SOURCE
    TARGET
    EXTRA  # an average's counts, or the indices of a maximum's cells
    OPERANDS

# What a vector loop works on: in each operand, `count` runs of `length` consecutive elements.
ctypedef struct Runs:
    uint8_t* start[OPERANDS]
    Py_ssize_t stride[OPERANDS]
    Py_ssize_t length, count

# Yields the runs that make up tensors of one shape. Its axes go from the innermost outwards.
ctypedef struct Sweep:
    Runs runs  # axes 0 and 1
    int outermost
    Py_ssize_t shape[AXES]
    Py_ssize_t position[AXES]
    Py_ssize_t strides[AXES][OPERANDS]


cdef inline Tensor pitched_tensor(
    char* data, const Py_ssize_t* shape, Py_ssize_t element_bytes, Py_ssize_t pitch
) noexcept nogil:
    """Lay out a tensor whose rows start `pitch` pixels apart. Its dtype is only a size."""
    cdef Tensor tensor
    cdef int along
    tensor.data, tensor.format = data, Format(UINT8, element_bytes, False, True)
    for along in range(AXES - 1, -1, -1):
        tensor.shape[along], tensor.strides[along] = shape[along], element_bytes
        element_bytes *= pitch if along == COLUMNS else shape[along]
    return tensor


cdef inline Tensor dense_tensor(
    char* data, const Py_ssize_t* shape, Py_ssize_t element_bytes
) noexcept nogil:
    return pitched_tensor(data, shape, element_bytes, shape[COLUMNS])


cdef inline bint has_pitch(const Tensor* tensor, Py_ssize_t pitch) noexcept nogil:
    """Whether a tensor lies as `pitched_tensor` would lay it out."""
    cdef Py_ssize_t stride = tensor.format.size
    cdef int along
    for along in range(AXES - 1, -1, -1):
        if tensor.shape[along] > 1 and tensor.strides[along] != stride:
            return False
        stride *= pitch if along == COLUMNS else tensor.shape[along]
    return True


cdef inline bint is_dense(const Tensor* tensor) noexcept nogil:
    return has_pitch(tensor, tensor.shape[COLUMNS])


cdef inline Py_ssize_t rows_in(const Py_ssize_t* shape) noexcept nogil:
    return shape[0] * shape[1] * shape[2]


cdef inline void take_pixels_as_elements(Tensor* tensor) noexcept nogil:
    """Make a sweep's runs go along the rows, whatever lies between one pixel and the next."""
    tensor.shape[CHANNELS], tensor.strides[CHANNELS] = 1, tensor.strides[COLUMNS]


cdef inline void start_sweep(
    Sweep* sweep, const Tensor* source, const Tensor* target, const Tensor* extra
) noexcept nogil:
    """Find the first runs, joining axes that continue each other. `target` gives the shape."""
    cdef const Tensor* tensors[OPERANDS]
    cdef int along, operand, level = 0
    cdef Py_ssize_t length
    cdef bint continues
    tensors[0], tensors[1], tensors[2] = source, target, extra if extra else source
    sweep.shape[0], sweep.shape[1] = target.shape[CHANNELS], 1
    for operand in range(OPERANDS):
        sweep.runs.start[operand] = <uint8_t*>tensors[operand].data
        sweep.strides[0][operand] = tensors[operand].strides[CHANNELS]
        sweep.strides[1][operand] = 0
    for along in range(COLUMNS, -1, -1):
        if target.shape[along] == 1:
            continue
        continues = True
        for operand in range(OPERANDS):
            length = sweep.shape[level] * sweep.strides[level][operand]
            continues &= tensors[operand].strides[along] == length
        if continues:
            sweep.shape[level] *= target.shape[along]
            continue
        level += 1
        sweep.shape[level], sweep.position[level] = target.shape[along], 0
        for operand in range(OPERANDS):
            sweep.strides[level][operand] = tensors[operand].strides[along]
    sweep.outermost = level
    sweep.runs.length, sweep.runs.count = sweep.shape[0], sweep.shape[1]
    for operand in range(OPERANDS):
        sweep.runs.stride[operand] = sweep.strides[1][operand]


cdef inline bint next_runs(Sweep* sweep) noexcept nogil:
    """Step along the outer axes. Return False at the end."""
    cdef int level, operand
    for level in range(2, sweep.outermost + 1):
        if sweep.position[level] + 1 < sweep.shape[level]:
            sweep.position[level] += 1
            for operand in range(OPERANDS):
                sweep.runs.start[operand] += sweep.strides[level][operand]
            return True
        for operand in range(OPERANDS):
            sweep.runs.start[operand] -= sweep.position[level] * sweep.strides[level][operand]
        sweep.position[level] = 0
    return False


cdef inline uint8_t* run_at(const Runs* runs, int operand, Py_ssize_t number) noexcept nogil:
    return runs.start[operand] + number * runs.stride[operand]
