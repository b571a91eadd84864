from .box cimport Box
from .tensor cimport Format, Tensor

cdef void move_box(
    char* buffer, char* array, Format format, Box* box, bint reading
) noexcept nogil
cdef void read_tensor(const Tensor* buffer, const Tensor* array) noexcept nogil
cdef void write_tensor(const Tensor* buffer, const Tensor* array) noexcept nogil
