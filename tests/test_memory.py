"""Running short of memory, and giving all of it back."""

import ctypes
import gc
import sys

import numpy as np
import pytest

import fastconv
from tests.memory import spare_memory
from tests.operations import OPERATIONS, bits, draw
from tests.processes import linux_only, needs_openmp, run_python

pytestmark = [pytest.mark.any_isa, pytest.mark.unsanitized, linux_only]

# Large blocks then come from the system and go straight back, so a cap counts them exactly.
EAGER_MALLOC = {"MALLOC_MMAP_THRESHOLD_": "4096", "MALLOC_TOP_PAD_": "0", "MALLOC_ARENA_MAX": "1"}


def count_shortages(call, out):
    """Raise the cap until the call succeeds, so that each allocation in turn may fail."""
    expected = bits(call.run())
    for shortages in range(60):
        try:
            with spare_memory(int(4096 * (1.3**shortages - 1))):
                results = call.run(out)
        except MemoryError:
            continue
        assert bits(results) == expected, str(call)
        return shortages
    raise AssertionError(f"{call} fails with gigabytes to spare")


def test_a_result_or_scratch_that_does_not_fit():
    run_python(
        """
        import fastconv
        from tests.operations import OPERATIONS, draw
        from tests.test_memory import count_shortages

        fastconv.set_num_threads(3)
        short_of_result = short_of_scratch = 0
        for name in OPERATIONS:
            call = draw(name, large=True)
            short_of_result += count_shortages(call, None) > 0
            short_of_scratch += count_shortages(call, call.run()) > 0
        assert short_of_result and short_of_scratch
        """,
        **EAGER_MALLOC,
    )


def test_threads_whose_stacks_do_not_fit():
    run_python(
        """
        import fastconv, numpy as np
        from tests.memory import spare_memory

        ones = np.ones((300, 300))
        for threads, megabytes in [(4, 6), (16, 60)]:
            fastconv.set_num_threads(threads)
            with spare_memory(megabytes << 20):
                assert (fastconv.matmul(ones, ones) == 300).all()
        """,
        **EAGER_MALLOC,
    )


@needs_openmp
def test_a_team_starts_once_a_shortage_has_passed():
    run_python(
        """
        import fastconv, numpy as np
        from tests.processes import thread_count
        from tests.memory import spare_memory

        ones, before = np.ones((300, 300)), thread_count()
        fastconv.set_num_threads(4)
        with spare_memory(6 << 20):
            fastconv.matmul(ones, ones)
        assert thread_count() == before
        fastconv.matmul(ones, ones)
        assert thread_count() >= before + 3
        """,
        **EAGER_MALLOC,
    )


ONE = np.ones((1, 1), np.float32)


@pytest.mark.parametrize("side", [2**25, 2**31, 2**70])
@pytest.mark.parametrize(
    "call",
    [
        lambda side: fastconv.conv2d(ONE, ONE, padding=side),
        lambda side: fastconv.conv_transpose2d(ONE, ONE, output_padding=side),
        lambda side: fastconv.max_pool2d(ONE, 1, padding=side),
        lambda side: fastconv.avg_pool2d(ONE, 1, padding=side),
        lambda side: fastconv.adaptive_max_pool2d(ONE, side),
        lambda side: fastconv.adaptive_avg_pool2d(ONE, side),
        lambda side: fastconv.max_unpool2d(ONE, [[0]], side),
        lambda side: fastconv.interpolate(ONE, (side, side)),
        lambda side: fastconv.interpolate(ONE, scale_factor=side, mode="bicubic"),
        lambda side: fastconv.affine_grid(np.eye(2, 3), side),
        lambda side: fastconv.affine_sample(ONE, np.eye(2, 3), side),
        lambda side: fastconv.matmul(
            *(np.broadcast_to(ONE, shape) for shape in [(min(side, 2**60), 1), (1, 2**25)])
        ),
    ],
)
def test_a_result_beyond_any_memory(call, side):
    with pytest.raises(MemoryError):
        call(side)


def malloc_bytes():
    class Totals(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_size_t * 10),)

    read = ctypes.CDLL(None).mallinfo2
    read.restype = Totals
    counts = read().counts
    return counts[4] + counts[7]  # hblkhd and uordblks: mapped blocks, and those on the heap


def measure_leaks(rounds):
    """Return what `rounds` of every operation leave behind: bytes, and references to arguments."""
    calls = [
        min((draw(name, seed) for seed in range(20)), key=lambda call: call.run()[0].size)
        for name in OPERATIONS
    ]
    outs = [call.run() for call in calls]
    arrays = [a for call, out in zip(calls, outs) for a in (*call.arrays.values(), *out)]

    def usage(rounds):
        for turn in range(rounds):
            for call, out in zip(calls, outs):
                call.run(out if turn % 2 else None)
            with pytest.raises(TypeError):
                calls[turn % len(calls)].run(out="wrong")
        gc.collect()
        return np.array([malloc_bytes(), sum(map(sys.getrefcount, arrays))])

    before = usage(100)
    return usage(rounds) - before


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc 2.33")
def test_a_hundred_thousand_calls_leak_nothing():
    rounds = -(-100_000 // len(OPERATIONS))
    printed = run_python(
        f"from tests.test_memory import measure_leaks; print(*measure_leaks({rounds}))",
        PYTHONMALLOC="malloc",
    )
    leaked_bytes, leaked_references = map(int, printed.split())
    assert leaked_references == 0
    assert leaked_bytes < 32 * rounds  # malloc's smallest block, lost by one operation per call
