"""Valid calls with an argument or two replaced by something odd: a right result or a clear error.

``python -m tests.test_fuzz FIRST LAST`` tries other seeds.
"""

import contextlib
import itertools
import math
import re
import sys
import traceback
import warnings

import numpy as np

from tests.memory import spare_memory
from tests.operations import OPERATIONS, assert_close, draw
from tests.processes import linux_only, run_python
from tests.support import FLOATS, INTEGERS

INTS = [-(2**63), -1, 0, 1, 2, 3, 7, 2**31 - 1, 2**31, 2**32 + 1, 2**63 - 1, 2**63, 2**64, 10**400]
WORDS = """same same_lower valid full nearest bicubic border reflection circular pixels flow away
high reflect replicate symmetric nearest-exact linear lanczos area pillow"""
ODDITIES = [
    *INTS,
    *[None, True, False, 0.5, 2.0, -0.0, 1e300, math.nan, math.inf, 1j, np.int8(2), np.uint64(3)],
    *[*WORDS.split(), "center", "", "2", b"2", object(), {}, {1, 2}, ..., len, range(1, 3)],
    *[(), [], [[]], [None], [1, [2]], ["same", 1], (1.5, 2), (0, 1, 0, 1, 0, 1), range(2**62)],
    *[np.array(2), np.array([1, 2]), np.ones((2, 2)), np.empty(0), np.array(["a"]), np.int64],
    *[np.float64, np.uint8, "float32", np.broadcast_to(1, 2**50)],
]
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0, -0.0, 6e4, -6e4]
LARGEST_CHECKED = 2**16  # elements: the reference is slow


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def distort(rng, array):
    """Change an array's shape, dtype or values."""
    axis = rng.integers(max(array.ndim, 1))
    match rng.integers(8):
        case 0:
            return array[None]
        case 1 if array.size and array.ndim:
            return array.take(0, axis)
        case 2 if array.size and array.ndim:
            return array.take(range(pick(rng, [0, 1, 2, 5])), axis, mode="wrap")
        case 3:
            return array.T
        case 4 | 5:
            return array.astype(pick(rng, [*FLOATS, *INTEGERS, bool, complex]))
    array = array.copy(order="K")
    odd = SPECIAL_FLOATS if array.dtype in FLOATS else [-1, 0, -(2**63), 2**63 - 1, 2**31]
    chosen = rng.random(array.shape) < pick(rng, [0.02, 0.3])
    array[chosen] = rng.choice(odd, chosen.sum()).astype(array.dtype)
    return array


def mutate(rng, value):
    if isinstance(value, np.ndarray) and value.size < 2**30 and value.dtype.kind != "U":
        if rng.random() < 0.8:
            return distort(rng, value)
    elif isinstance(value, tuple) and value and rng.random() < 0.7:
        at = rng.integers(len(value))
        return (*value[:at], mutate(rng, value[at]), *value[at + 1 :])
    alike = {int: INTS, str: WORDS.split(), bool: [False, True]}.get(type(value), INTS)
    return pick(rng, alike if rng.random() < 0.6 else ODDITIES)


def check(call):
    """Return whether the call was accepted."""
    try:
        results = call.run()
    except MemoryError:
        return False
    except (TypeError, ValueError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        assert origin.line.startswith("raise") and "fastconv" in origin.filename, "not our error"
        names = "|".join(call.parameters())
        assert re.search(rf"\b({names})\b", str(error)), "the error names no argument"
        return False
    if results[0].size <= LARGEST_CHECKED:
        with contextlib.suppress(MemoryError, OverflowError):  # the reference's own limits
            assert_close(results, call.run_reference(), call)
    return True


def odd_call(name, seed):
    rng, call = np.random.default_rng([seed, *name.encode()]), draw(name, seed)
    for key in rng.choice(call.parameters(), pick(rng, [1, 1, 2]), replace=False).tolist():
        call = call.changed(**{key: mutate(rng, call.arguments.get(key))})
    return call


def fuzz(seeds):
    """Return the share of calls that were accepted."""
    warnings.simplefilter("ignore", RuntimeWarning)  # casts of the odd values
    accepted = []
    with spare_memory(2**27):  # so a huge result is a MemoryError, and not a long wait
        for seed, name in itertools.product(seeds, OPERATIONS):
            call = odd_call(name, seed)
            print(seed, call, flush=True)  # the last line tells what failed, crashed or hung
            accepted.append(check(call))
    return np.mean(accepted)


@linux_only
def test_odd_arguments():
    printed = run_python(
        "from tests.test_fuzz import fuzz; print(fuzz(range(150)))",
        MALLOC_ARENA_MAX="1",
        OMP_NUM_THREADS="2",
    )
    assert 0.15 < float(printed.splitlines()[-1]) < 0.85


if __name__ == "__main__":
    fuzz(range(int(sys.argv[1]), int(sys.argv[2])))
