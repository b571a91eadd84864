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


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors_whose_memory_is_not_their_values_are_refused(torch, dtype):
    from torch._subclasses.fake_tensor import FakeTensorMode

    x = torch.tensor([2, 4], dtype=getattr(torch, dtype))
    with pytest.raises(TypeError, match="resolve_neg"):
        fastconv.max_pool1d(torch._neg_view(x), 1)
    assert fastconv.max_pool1d(torch._neg_view(x).resolve_neg(), 1).tolist() == [-2, -4]

    class Wrapper(torch.Tensor):
        """Like a DTensor, it keeps its values in another tensor."""

        @classmethod
        def __torch_dispatch__(cls, function, types, arguments, options=None):
            return cls._make_wrapper_subclass(cls, x.shape, dtype=x.dtype)

    for tensor in [
        FakeTensorMode().from_tensor(x),
        torch.Tensor._make_wrapper_subclass(Wrapper, x.shape, dtype=x.dtype),
        torch._efficientzerotensor(2, dtype=x.dtype),
        torch._to_functional_tensor(x),
        x.to_sparse(),
    ]:
        with pytest.raises(TypeError, match="x cannot be viewed as a NumPy array"):
            fastconv.max_pool1d(tensor, 1)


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
