"""Beside PyTorch: its tensors, its OpenMP and its worker processes. Skipped without it."""

import importlib.util

import numpy as np
import pytest

import fastconv
from fastconv._core.arrays import as_array
from tests.operations import OPERATIONS, bits, draw
from tests.processes import linux_only, needs_openmp, run_python
from tests.support import BFLOAT16, FLOATS, INTEGERS, random_array

pytestmark = [
    pytest.mark.any_isa,
    pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch"),
]


@pytest.fixture(scope="module")
def torch():
    return importlib.import_module("torch")


def as_tensor(torch, array):
    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(bool)], ids=str)
def test_tensors_go_in_without_a_copy(torch, rng, dtype):
    array = random_array(rng, (4, 6), dtype)
    taken = as_array(as_tensor(torch, array).T[1:, ::2], "x")
    assert np.shares_memory(taken, array)
    assert bits([taken]) == bits([array.T[1:, ::2]])


@pytest.mark.parametrize("dtype", [np.dtype(np.float32), BFLOAT16], ids=str)
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation_takes_tensors(torch, name, dtype):
    call = draw(name, dtype=dtype)
    results = call.converted(lambda array: as_tensor(torch, array)).run()
    assert all(type(result) is np.ndarray for result in results)
    assert bits(results) == bits(call.run())


def test_unusable_tensors_name_the_fix(torch):
    x = torch.ones(2, 2)
    with pytest.raises(TypeError, match=r"weight requires grad.*weight\.detach\(\)"):
        fastconv.conv2d(x, torch.nn.Parameter(x))
    with pytest.raises(TypeError, match=r"x is on device meta.*x\.cpu\(\)"):
        fastconv.max_pool2d(x.to("meta"), 2)
    with pytest.raises(TypeError, match=r"x cannot be viewed.*to_dense"):
        fastconv.max_pool2d(x.to_sparse(), 2)
    with pytest.raises(TypeError, match=r"out\.numpy\(\)"):
        fastconv.matmul(x, x, out=x)


@linux_only
@needs_openmp
@pytest.mark.parametrize("first", ["", "import fastconv", "import torch, fastconv"])
def test_data_loader_workers_after_torch_ran_in_the_parent(first):
    run_python(
        f"""
        {first}
        import sys, torch

        def work(_=None):
            from tests.core.test_fork import work
            return work()

        torch.set_num_threads(3)
        assert torch.ones(2**20).exp().sum() > 0
        if "fastconv" in sys.modules:
            work()
        loader = torch.utils.data.DataLoader(
            [0], None, num_workers=1, collate_fn=work, multiprocessing_context="fork"
        )
        [(checksums, threads)] = loader
        assert checksums == work()[0] and threads >= 3
        assert torch.ones(2**20).exp().sum() > 0
        """
    )
