"""Run vectors from burn's backend test suite through fastconv and through its reference.

Usage: python -m tests.burn_vectors PATH/burn.json
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

import fastconv
from fastconv import reference

ATOL = 1e-4


def load(entry, dtype):
    return None if entry is None else np.array(entry["data"], dtype).reshape(entry["shape"])


def check(library, vector):
    """Raise unless `library` gives the vector's expected result."""
    arrays = [load(entry, np.float32) for entry in vector["args"].values()]
    result = getattr(library, vector["op"])(*arrays, **vector["options"])
    if "expected_indices" in vector:
        result, indices = result
        expected = load(vector["expected_indices"], np.int64)
        np.testing.assert_array_equal(indices, expected, strict=True)
    expected = load(vector["expected"], np.float32)
    np.testing.assert_allclose(result, expected, rtol=0, atol=ATOL, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="the JSON file of vectors")
    passed = failed = 0
    for vector in json.loads(parser.parse_args().path.read_text()):
        for library in (fastconv, reference):
            try:
                check(library, vector)
                passed += 1
            except Exception as error:  # one fault must not hide the others
                print(
                    f"FAILED {library.__name__} {vector['name']}: {type(error).__name__}: {error}"
                )
                failed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
