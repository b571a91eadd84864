"""The four operations that rearrange an array's axes, as small immutable values."""

import math
import operator
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastconv._core.arguments import as_int

Shape = tuple[Any, ...]  # integers, or symbols that stand for them

_PICKLE_VERSION = 1


class Value:
    """A frozen record of the fields in `__match_args__`; `dataclasses` is slow to import.

    A subclass names its public `__module__`, since its pickles hold that name.
    """

    __match_args__: ClassVar[tuple[str, ...]]

    def __init__(self, *values: Any) -> None:
        vars(self).update(zip(self.__match_args__, values))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} cannot be changed; make a new one")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def __getstate__(self) -> tuple[Any, ...]:
        return (_PICKLE_VERSION, *vars(self).values())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        version, *values = state
        if version != _PICKLE_VERSION:
            raise ValueError(f"cannot read a version {version} pickle; upgrade fastconv")
        Value.__init__(self, *values)


def as_shape(name: str, sizes: Any) -> Shape:
    """Return a tuple of Python integers, which cannot overflow, and untouched symbols."""
    if isinstance(sizes, str) or not isinstance(sizes, Iterable):
        raise TypeError(f"{name} must be a sequence of sizes, got {sizes!r}")
    if getattr(sizes, "ndim", 1) != 1:
        raise TypeError(f"{name} must be a sequence of sizes, got an array; pass its .shape")
    shape = tuple(operator.index(size) if hasattr(size, "__index__") else size for size in sizes)
    if any(size is None or isinstance(size, (float, np.floating)) for size in shape):
        raise TypeError(f"{name} must hold integers or symbols, got {shape}")
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise ValueError(f"{name} must not hold negative sizes, got {shape}")
    return shape


def volume(sizes: Shape) -> Any:
    if any(isinstance(size, str) for size in sizes):
        raise TypeError(f"cannot multiply the sizes {sizes}; use symbols such as SymPy's, not str")
    return math.prod(sizes)


def resolve(name: str, axis: int, rank: int, owner: str = "an array") -> int:
    """Return `axis` counted from the start."""
    if not -rank <= axis < rank:
        raise ValueError(
            f"{name}={axis} is out of range for {owner} with {rank} axes; "
            f"expected {-rank} to {rank - 1}"
        )
    return axis % rank


class AddAxis(Value):
    """Insert an axis of size 1, which becomes axis `i`.

    Examples
    --------
    >>> import numpy as np
    >>> AddAxis(1)(np.zeros((2, 3))).shape
    (2, 1, 3)
    """

    __module__ = "fastconv.axes"
    __match_args__ = ("i",)
    i: int

    def __init__(self, i: int) -> None:
        super().__init__(as_int(i, "i"))

    def __call__(self, array: Any) -> NDArray[Any]:
        return self._as_reshape(np.shape(array))(array)

    def _as_reshape(self, shape: Shape) -> "ReshapeAxes":
        return ReshapeAxes(resolve("i", self.i, len(shape) + 1, "a result"), (), (1,))


class RemoveAxis(Value):
    """Remove axis `i`, whose size must be 1.

    Examples
    --------
    >>> import numpy as np
    >>> RemoveAxis(1)(np.zeros((2, 1, 3))).shape
    (2, 3)
    """

    __module__ = "fastconv.axes"
    __match_args__ = ("i",)
    i: int

    def __init__(self, i: int) -> None:
        super().__init__(as_int(i, "i"))

    def __call__(self, array: Any) -> NDArray[Any]:
        return self._as_reshape(np.shape(array))(array)

    def _as_reshape(self, shape: Shape) -> "ReshapeAxes":
        at = resolve("i", self.i, len(shape))
        if shape[at] != 1:
            raise ValueError(f"cannot remove axis {self.i} of shape {shape}: its size is not 1")
        return ReshapeAxes(at, (1,), ())


class MoveAxis(Value):
    """Move axis `source` to position `destination`, as `np.moveaxis` does.

    Examples
    --------
    >>> import numpy as np
    >>> MoveAxis(0, 2)(np.zeros((2, 3, 4))).shape
    (3, 4, 2)
    """

    __module__ = "fastconv.axes"
    __match_args__ = ("source", "destination")
    source: int
    destination: int

    def __init__(self, source: int, destination: int) -> None:
        super().__init__(as_int(source, "source"), as_int(destination, "destination"))

    def __call__(self, array: Any) -> NDArray[Any]:
        old: NDArray[Any] = np.asanyarray(array)
        return np.moveaxis(old, *self._positions(old.ndim))

    def _positions(self, rank: int) -> tuple[int, int]:
        return resolve("source", self.source, rank), resolve("destination", self.destination, rank)


class ReshapeAxes(Value):
    """Replace the run of axes that starts at `at` and has the sizes `before` by the sizes `after`.

    Examples
    --------
    >>> import numpy as np
    >>> ReshapeAxes(1, (3, 4), (12,))(np.zeros((2, 3, 4, 5))).shape
    (2, 12, 5)
    """

    __module__ = "fastconv.axes"
    __match_args__ = ("at", "before", "after")
    at: int
    before: Shape
    after: Shape

    def __init__(self, at: int, before: Iterable[Any], after: Iterable[Any]) -> None:
        before, after = as_shape("before", before), as_shape("after", after)
        if volume(before) != volume(after):
            raise ValueError(f"before={before} and after={after} must hold as many elements")
        super().__init__(as_int(at, "at"), before, after)

    def __call__(self, array: Any) -> NDArray[Any]:
        old: NDArray[Any] = np.asanyarray(array)
        at = self._as_reshape(old.shape).at
        shape: tuple[int, ...] = old.shape[:at] + self.after + old.shape[at + len(self.before) :]
        return old.reshape(shape)

    def _as_reshape(self, shape: Shape) -> "ReshapeAxes":
        """Return this reshape, checked against `shape`, with `at` counted from the start."""
        at = self.at + len(shape) if self.at < 0 else self.at
        if not 0 <= at <= len(shape) or shape[at : at + len(self.before)] != self.before:
            raise ValueError(f"shape {shape} has no run of sizes {self.before} at axis {self.at}")
        return ReshapeAxes(at, self.before, self.after)


AxisOp = AddAxis | RemoveAxis | MoveAxis | ReshapeAxes
