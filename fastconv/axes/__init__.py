"""Where the axes of a matrix product lie, and how changes to them pass through it.

The model is tract's `MatMulAxes`. A graph optimiser can use it to absorb the transposes and
reshapes around a product, or to push them to its other side.
"""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from fastconv._core.arguments import as_flag, as_int
from fastconv.axes._changes import pass_through
from fastconv.axes._operations import (
    AddAxis,
    AxisOp,
    MoveAxis,
    RemoveAxis,
    ReshapeAxes,
    Shape,
    Value,
    as_shape,
    resolve,
    volume,
)

__all__ = ["AddAxis", "MatMulAxes", "MoveAxis", "RemoveAxis", "ReshapeAxes"]

_Change = tuple["MatMulAxes", AxisOp | None, AxisOp | None, AxisOp | None]


class MatMulAxes(Value):
    """The positions of m, k and n in the product ``c[m, n] = sum(a[m, k] * b[k, n])``.

    All other axes are batch axes. They are matched in order from the right, and broadcast.
    Instances are immutable and hashable, and iterate over their six positions.

    Parameters
    ----------
    a_m, a_k : int
        The positions of m and k in `a`. Negative ones count from the end, here and below.
    b_k, b_n : int
        The positions of k and n in `b`.
    c_m, c_n : int
        The positions of m and n in the result.

    Examples
    --------
    Mix the channels of an (N, C, L) batch with a (C_out, C) matrix:

    >>> MatMulAxes(0, 1, 1, 2, 1, 2).output_shape((16, 3), (8, 3, 100))
    (8, 16, 100)
    """

    __match_args__ = ("a_m", "a_k", "b_k", "b_n", "c_m", "c_n")
    a_m: int
    a_k: int
    b_k: int
    b_n: int
    c_m: int
    c_n: int

    def __init__(self, a_m: int, a_k: int, b_k: int, b_n: int, c_m: int, c_n: int) -> None:
        super().__init__(*map(as_int, (a_m, a_k, b_k, b_n, c_m, c_n), self.__match_args__))
        _check_distinct("a_m", a_m, "a_k", a_k)
        _check_distinct("b_k", b_k, "b_n", b_n)
        _check_distinct("c_m", c_m, "c_n", c_n)

    def __iter__(self) -> Iterator[int]:
        return iter(vars(self).values())

    @classmethod
    def default(
        cls, a_rank: int = 2, b_rank: int | None = None, c_rank: int | None = None
    ) -> "MatMulAxes":
        """Return the axes of `np.matmul`: the last two of each array.

        Parameters
        ----------
        a_rank, b_rank, c_rank : int
            How many axes each array has. `b_rank` defaults to `a_rank`, and `c_rank` to the
            larger of the two.

        Examples
        --------
        >>> MatMulAxes.default(2, 3)
        MatMulAxes(a_m=0, a_k=1, b_k=1, b_n=2, c_m=1, c_n=2)
        """
        a = _as_rank("a_rank", a_rank)
        b = a if b_rank is None else _as_rank("b_rank", b_rank)
        c = max(a, b) if c_rank is None else _as_rank("c_rank", c_rank)
        return cls(a - 2, a - 1, b - 2, b - 1, c - 2, c - 1)

    def transposed(self, a: bool = False, b: bool = False, c: bool = False) -> "MatMulAxes":
        """Return these axes with the two matrix axes of each chosen array swapped.

        Examples
        --------
        >>> MatMulAxes.default().transposed(b=True).output_shape((2, 3), (5, 3))
        (2, 5)
        """
        a, b, c = map(as_flag, (a, b, c), "abc")
        return MatMulAxes(
            *((self.a_k, self.a_m) if a else (self.a_m, self.a_k)),
            *((self.b_n, self.b_k) if b else (self.b_k, self.b_n)),
            *((self.c_n, self.c_m) if c else (self.c_m, self.c_n)),
        )

    def output_shape(self, a_shape: Iterable[Any], b_shape: Iterable[Any]) -> Shape:
        """Return the shape of the product. A size may be a symbol, which matches itself and 1.

        Raises
        ------
        ValueError
            If an axis is out of range, the sizes of k differ, or the batch axes do not broadcast.

        Examples
        --------
        >>> MatMulAxes.default(3).output_shape((1, 2, 3), ("batch", 3, 5))
        ('batch', 2, 5)
        """
        _, (_, _, c) = self._bind(a_shape, b_shape)
        return c

    def cost(self, a_shape: Iterable[Any], b_shape: Iterable[Any]) -> Any:
        """Return the number of multiply-adds. A size may be a symbol that can be multiplied.

        Examples
        --------
        >>> MatMulAxes.default(3).cost((10, 2, 3), (1, 3, 5))
        300
        """
        _, (a, _, c) = self._bind(a_shape, b_shape)
        return volume((*c, a[self.a_k]))

    def change_from_b(self, op: AxisOp, a_shape: Iterable[Any], b_shape: Iterable[Any]) -> _Change:
        """Rewrite the product so that it takes ``op(B)`` in the place of B.

        Parameters
        ----------
        op : AddAxis, RemoveAxis, MoveAxis or ReshapeAxes
            The change.
        a_shape, b_shape : sequence of sizes
            The operands' shapes before the change.

        Returns
        -------
        axes : MatMulAxes
            The new axes.
        a, b, c : operation or None
            What to do to each array, so that ``matmul(a(A), b(B), axes=axes)`` equals
            ``c(matmul(A, B, axes=self))``. None leaves the array as it is; `b` is `op`.

        Raises
        ------
        ValueError
            If the change cannot pass through the product.

        Examples
        --------
        A transpose of B is absorbed:

        >>> MatMulAxes.default().change_from_b(MoveAxis(0, 1), (2, 3), (3, 5))[:2]
        (MatMulAxes(a_m=0, a_k=1, b_k=1, b_n=0, c_m=0, c_n=1), None)
        """
        positions, (a, b, c) = pass_through(op, "b", *self._bind(a_shape, b_shape))
        return MatMulAxes(*positions), a, b, c

    def change_from_c(self, op: AxisOp, a_shape: Iterable[Any], b_shape: Iterable[Any]) -> _Change:
        """Rewrite the product so that it gives ``op(C)`` in the place of C.

        Arguments, result and errors are those of `change_from_b`, except that `c` is `op`.

        Examples
        --------
        >>> MatMulAxes.default(3).change_from_c(RemoveAxis(0), (1, 2, 3), (1, 3, 5))[1:]
        (RemoveAxis(i=0), RemoveAxis(i=0), RemoveAxis(i=0))
        """
        positions, (a, b, c) = pass_through(op, "c", *self._bind(a_shape, b_shape))
        return MatMulAxes(*positions), a, b, c

    def _bind(
        self, a_shape: Iterable[Any], b_shape: Iterable[Any]
    ) -> tuple[tuple[int, ...], tuple[Shape, Shape, Shape]]:
        """Check the shapes. Return the six positions, counted from the start, and all shapes."""
        a, b = as_shape("a_shape", a_shape), as_shape("b_shape", b_shape)
        a_m, a_k = self._pair("a_m", "a_k", len(a), "a")
        b_k, b_n = self._pair("b_k", "b_n", len(b), "b")
        c_m, c_n = self._pair("c_m", "c_n", max(len(a), len(b)), "the result")
        if a[a_k] != b[b_k]:
            raise ValueError(
                f"a and b must have the same size along k, but axis {a_k} of a {a} has {a[a_k]} "
                f"and axis {b_k} of b {b} has {b[b_k]}; check a_k and b_k"
            )
        c = _broadcast(_without(a, a_m, a_k), _without(b, b_k, b_n))
        for at, size in sorted([(c_m, a[a_m]), (c_n, b[b_n])]):
            c.insert(at, size)
        return (a_m, a_k, b_k, b_n, c_m, c_n), (a, b, tuple(c))

    def _pair(self, first: str, second: str, rank: int, owner: str) -> tuple[int, int]:
        if rank < 2:
            raise ValueError(
                f"with axes=, {owner} needs at least 2 axes, got {rank}; add one of size 1"
            )
        one = resolve(first, getattr(self, first), rank, owner)
        two = resolve(second, getattr(self, second), rank, owner)
        _check_distinct(first, one, second, two)
        return one, two


def _check_distinct(first: str, one: int, second: str, two: int) -> None:
    if one == two:
        raise ValueError(f"{first} and {second} must be different axes, but both are axis {one}")


def _as_rank(name: str, value: Any) -> int:
    rank = as_int(value, name)
    if rank < 2:
        raise ValueError(f"{name} must be at least 2, got {rank}")
    return rank


def _without(shape: Shape, *axes: int) -> Shape:
    return tuple(size for at, size in enumerate(shape) if at not in axes)


def _broadcast(a_batch: Shape, b_batch: Shape) -> list[Any]:
    pairs = list(zip_longest(a_batch[::-1], b_batch[::-1], fillvalue=1))[::-1]
    if any(a != b and a != 1 and b != 1 for a, b in pairs):
        raise ValueError(
            f"the batch axes of a, {a_batch}, and of b, {b_batch}, do not broadcast; "
            "matched from the right, sizes must be equal or 1"
        )
    return [b if a == 1 else a for a, b in pairs]
