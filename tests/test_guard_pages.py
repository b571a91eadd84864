"""Arrays that touch a page which no one may read or write. A stray access ends the process."""

import mmap
import signal

import numpy as np
import pytest

import fastconv
from tests.memory import guarded, protect
from tests.operations import OPERATIONS, assert_close, draw
from tests.processes import run_python
from tests.views import VIEWS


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
            from tests.memory import guarded

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            array = guarded(np.zeros(3, np.uint8), {side!r})
            ctypes.c_char.from_address(array.ctypes.data + {step}).value
            """
        )
