from .fft_stages cimport Transform

cdef void to_spectrum(const Transform* transform, char* block) noexcept nogil
cdef void from_spectrum(const Transform* transform, char* block) noexcept nogil
