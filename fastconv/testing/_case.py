"""One call, with its expected result."""

from collections.abc import Callable, Mapping
from typing import Any

from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array
from fastconv.testing._bounds import expect
from fastconv.testing._corners import corners
from fastconv.testing._judge import Fault, Judge
from fastconv.testing._ops import OPS, Call, require_torch_signature, unknown


class Case:
    """One call of an operation, with its expected result and a tolerance for each element.

    `cases` makes a catalogue of them. Make your own to check a shape that matters to you.

    Parameters
    ----------
    op : str
        The operation's name in `torch.nn.functional`, or ``"matmul"``.
    *args : array_like
        Its arrays, in torch's order.
    **options
        Its other arguments, by torch's names.

    Attributes
    ----------
    id : str
        A name such as ``"conv2d-float32-stride"``, which pytest shows.
    op, args, options
        As given. `args` is a fresh copy each time.
    dtype : numpy.dtype
        The dtype that the result must have.
    expected : ndarray, or (ndarray, ndarray) with ``return_indices``
        The result in float64, or in integers where it is exact.
    tolerance : ndarray
        How far rounding can move each element.
    corner : str or None
        What libraries disagree on in this call, if anything.

    Examples
    --------
    >>> import numpy as np
    >>> case = Case("avg_pool1d", np.float32([[[1, 2, 6]]]), kernel_size=3)
    >>> case.check_result(np.float32([[[3]]]))
    >>> case.check_result(np.float32([[[4]]]))
    Traceback (most recent call last):
    AssertionError: avg_pool1d-float32: result[0, 0, 0] is 4, expected 3 +- 1e-06 (1 of 1 are off)
    """

    def __init__(self, op: str, *args: Any, **options: Any) -> None:
        if not isinstance(op, str) or op not in OPS:
            raise unknown("operation", op, OPS)
        if any(array is None for array in args):
            raise TypeError("a case takes no None for an array; leave out a bias that is absent")
        call = Call(
            OPS[op], tuple(as_native(array, "an argument").copy("K") for array in args), options
        )
        require_torch_signature(call)
        expected = expect(call)
        self._judge = Judge(call, expected, corners(call, expected))
        self.id = f"{op}-{call.arrays[0].dtype.name}"
        self.op, self.options = op, options
        self.dtype, self.tolerance = expected.dtype, expected.tolerance
        values, indices = expected.values, expected.indices
        self.expected = values if indices is None else (values, indices)
        self.corner = "; ".join(corner.name for corner in self._judge.corners) or None

    @property
    def args(self) -> tuple[Array, ...]:
        return tuple(array.copy("K") for array in self._judge.call.arrays)

    @property
    def __name__(self) -> str:
        return self.id  # pytest names a parameter by this attribute

    def __repr__(self) -> str:
        return f"<Case {self.id}>"

    def check(self, backend: Any) -> None:
        """Run the case, and raise AssertionError unless it passes, be it on a corner.

        `backend` is as for `check_backend`, or is the one function.
        """
        __tracebackhide__ = True
        function = function_of(backend, self.op) or backend
        if not callable(function):
            raise ValueError(f"the backend has no function named {self.op}")
        self._raise(self._judge.run(function))

    def check_result(self, result: Any) -> None:
        """Raise AssertionError unless `result` has the right shape, dtype and values."""
        __tracebackhide__ = True
        self._raise(self._judge.compare(result))

    def _raise(self, fault: Fault | None) -> None:
        __tracebackhide__ = True
        if fault:
            raise AssertionError(f"{self.id}: {fault.message}") from fault.error


def function_of(backend: Any, op: str) -> Callable[..., Any] | None:
    function = backend.get(op) if isinstance(backend, Mapping) else getattr(backend, op, None)
    if function is not None and not callable(function):
        raise TypeError(f"the backend's {op} must be a function, got {type(function).__name__}")
    return function
