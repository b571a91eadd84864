"""One call, with its expected result."""

import copy
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Protocol

from fastconv._core.arguments import is_high
from fastconv._core.arrays import as_native
from fastconv._core.dtypes import Array, DType
from fastconv.testing._judge import Fault, Judge
from fastconv.testing._memory import duplicate
from fastconv.testing._ops import GRAD, OPS, Call, require_torch_signature, unknown


class Source(Hashable, Protocol):
    def make(self) -> Call: ...


@lru_cache(maxsize=2)
def _judge_of(source: Source, precision: str) -> Judge:
    """The catalogue's arrays would fill gigabytes, so only those in use are kept."""
    return Judge.of(source.make(), precision)


class Case:
    """One call of an operation, with its expected result and a tolerance for each element.

    `cases` makes a catalogue of them. Make your own to check a shape that matters to you.

    Parameters
    ----------
    op : str
        The operation's name in `torch.nn.functional`, or ``"matmul"``. A gradient's is as in
        ``"grad.conv2d"``, and its arguments are those of `fastconv.grad`.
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
        self.id, self.op, self.options = f"{op}-{call.arrays[0].dtype.name}", op, options
        self._precision = "highest"
        self._source: Judge | Source = Judge.of(call, "highest")

    @classmethod
    def _lazy(cls, name: str, options: dict[str, Any], source: Source, precision: str) -> "Case":
        """Make a case whose arrays are made, or read, when they are needed."""
        case = cls.__new__(cls)
        case.id, case.op, case.options = name, name.partition("-")[0], options
        case._source, case._precision = source, precision
        return case

    def _at(self, precision: str | None) -> "Case":
        """Return the same call, as it is judged at a precision."""
        if precision is None or is_high(precision) == is_high(self._precision):
            return self
        case = copy.copy(self)
        case._source, case._precision = Judge.of(self._judge.call, precision), precision
        vars(case).pop("corner", None)
        return case

    @property
    def _judge(self) -> Judge:
        source = self._source
        return source if isinstance(source, Judge) else _judge_of(source, self._precision)

    @property
    def _call(self) -> Call:
        """The call, without the time that its expected result takes."""
        return self._source.call if isinstance(self._source, Judge) else self._source.make()

    @property
    def args(self) -> tuple[Array, ...]:
        return tuple(map(duplicate, self._judge.call.arrays))

    @property
    def dtype(self) -> DType:
        return self._judge.expected.dtype

    @property
    def expected(self) -> Array | tuple[Array, Array]:
        _, values, _, indices = self._judge.expected[:4]
        return values if indices is None else (values, indices)

    @property
    def tolerance(self) -> Array:
        return self._judge.expected.tolerance

    @cached_property
    def corner(self) -> str | None:
        return "; ".join(corner.name for corner in self._judge.corners) or None

    @property
    def __name__(self) -> str:
        return self.id  # pytest names a parameter by this attribute

    def __repr__(self) -> str:
        return f"<Case {self.id}>"

    def check(self, backend: Any, *, precision: str | None = None) -> None:
        """Run the case once, and raise AssertionError unless it passes, be it on a corner.

        `backend` and `precision` are as for `check_backend`, but the one function will do too. The
        precision is by default that which `cases` was given.
        """
        __tracebackhide__ = True
        function = function_of(backend, self.op) or backend
        if not callable(function):
            raise ValueError(f"the backend has no function named {self.op}")
        self._raise(self._at(precision)._judge.run(function))

    def check_result(self, result: Any, *, precision: str | None = None) -> None:
        """Raise AssertionError unless `result` has the right shape, dtype and values."""
        __tracebackhide__ = True
        self._raise(self._at(precision)._judge.compare(result))

    def _raise(self, fault: Fault | None) -> None:
        __tracebackhide__ = True
        if fault:
            raise AssertionError(f"{self.id}: {fault.message}") from fault.error


def member(namespace: Any, name: str) -> Any:
    return namespace.get(name) if isinstance(namespace, Mapping) else getattr(namespace, name, None)


def function_of(backend: Any, op: str) -> Callable[..., Any] | None:
    function = member(backend, op) if isinstance(backend, Mapping) or "." not in op else None
    if function is None and op.startswith(GRAD):
        function = member(member(backend, "grad"), op.removeprefix(GRAD))
    if function is not None and not callable(function):
        raise TypeError(f"the backend's {op} must be a function, got {type(function).__name__}")
    return function
