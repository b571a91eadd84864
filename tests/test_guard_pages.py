"""Arrays that touch a page which no one may read or write. A stray access ends the process."""

import ctypes
import mmap
import signal

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import fastconv
from tests.operations import OPERATIONS, assert_close, draw
from tests.processes import run_python
from tests.views import VIEWS

PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def protect(memory, start=0, stop=None, access=0):
    assert _mprotect(memory.ctypes.data + start, (stop or len(memory)) - start, access) == 0


def guarded(array, side, writeable=False):
    """Copy an array, with its strides, to just after or just before a forbidden page."""
    low, high = byte_bounds(array)
    room = -(-(high - low) // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    offset = array.ctypes.data - low + PAGE + (room - (high - low)) * (side == "end")
    copy = np.ndarray(array.shape, array.dtype, memory, offset, array.strides)
    copy[...] = array
    protect(memory)
    protect(memory, PAGE, PAGE + room, mmap.PROT_READ | mmap.PROT_WRITE * writeable)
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


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_access_outside_a_view(name):
    for seed, view in enumerate(VIEWS * 3):
        call = draw(name, seed)
        expected = call.run()
        for side in ("start", "end"):
            out = tuple(guarded(view(np.full_like(result, 77)), side, True) for result in expected)
            call.converted(view).converted(lambda a, side=side: guarded(a, side)).run(out)
            assert_close(out, expected, call)


@pytest.mark.parametrize("dtype", ["u1", "<f4", ">f4", ">i2"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_a_cut_out_reads_only_its_part_of_a_mapped_image(dtype, order, mode):
    side, start = 4096, 2000
    memory = np.frombuffer(mmap.mmap(-1, side * side * np.dtype(dtype).itemsize), np.uint8)
    image = memory.view(dtype).reshape(side, side, order=order)
    image[start : start + 64, start : start + 64] = patch = np.arange(64 * 64).reshape(64, 64) % 251
    line = len(memory) // side
    protect(memory)
    protect(memory, (start - 16) * line, (start + 80) * line, mmap.PROT_READ)
    shift = [[1, 0, start], [0, 1, start]]
    grid = np.moveaxis(np.indices((64, 64))[::-1], 0, -1) + start
    options = {"mode": mode, "units": "pixels"}
    assert (fastconv.affine_sample(image, shift, 64, **options) == patch).all()
    assert (fastconv.grid_sample(image, grid, **options) == patch).all()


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
