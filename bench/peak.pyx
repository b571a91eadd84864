"""The machine's float32 arithmetic limit, against which benchmarks are reported."""

from fastconv._simd.vec cimport SIMD_BYTES, Vec, fma, splat, sum_lanes

cdef enum:
    CHAINS = 12  # enough independent sums to hide the latency of two multiply-add units


cdef float spin(Py_ssize_t rounds, float factor) noexcept nogil:
    cdef Vec[float] sums[CHAINS]
    cdef Vec[float] step = splat(factor)
    cdef Py_ssize_t _round, chain
    for chain in range(CHAINS):
        sums[chain] = splat(<float>(factor * chain))
    for _round in range(rounds):
        for chain in range(CHAINS):
            sums[chain] = fma(sums[chain], step, step)
    for chain in range(CHAINS):
        step = step + sums[chain]
    return sum_lanes(step)


def multiply_adds(Py_ssize_t rounds, float factor=0.5):
    """Keep this thread's multiply-add units busy, without the GIL. Return how many were done."""
    cdef float total
    with nogil:
        total = spin(rounds, factor)
    # Using the total keeps the compiler from dropping the loop.
    return rounds * CHAINS * (SIMD_BYTES // sizeof(float)) if total > 0 else 0
