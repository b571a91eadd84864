"""Arrays that touch a page which no one may read or write. A stray access ends the process."""

import ctypes
import mmap
import signal

import numpy as np
import pytest

from tests.operations import OPERATIONS, assert_close, draw, placed
from tests.processes import run_python

PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guarded(array, side, writeable=False):
    """Copy an array to just after, or just before, a forbidden page."""
    room = -(-array.nbytes // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    copy = placed(array, memory, PAGE if side == "start" else PAGE + room - array.nbytes)
    start = memory.ctypes.data
    assert _mprotect(start, len(memory), 0) == 0
    assert _mprotect(start + PAGE, room, mmap.PROT_READ | mmap.PROT_WRITE * writeable) == 0
    return copy


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_access_outside_an_array(name, seeds=range(60)):
    for seed in seeds:
        call = draw(name, seed, large=seed % 30 == 0)
        expected = call.run()
        for side in ("start", "end"):
            out = tuple(guarded(np.full_like(result, 77), side, True) for result in expected)
            call.converted(lambda array, side=side: guarded(array, side)).run(out)
            assert_close(out, expected, call)


@pytest.mark.any_isa
@pytest.mark.unsanitized
@pytest.mark.parametrize(("side", "step"), [("start", -1), ("end", 3)])
def test_the_guards_are_in_place(side, step):
    with pytest.raises(AssertionError, match=f"status -({signal.SIGSEGV:d}|{signal.SIGBUS:d})"):
        run_python(
            f"""
            import ctypes, resource, numpy as np
            from tests.test_guard_pages import guarded

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            array = guarded(np.zeros(3, np.uint8), {side!r})
            ctypes.c_char.from_address(array.ctypes.data + {step}).value
            """
        )
