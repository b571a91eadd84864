"""Passing an axis operation through a matrix product.

Each array is a list of labelled axes. Batch axes are matched from the right, so they are known by
their *slot*: 0 for the last batch axis, 1 for the one before it, and so on. An operand may lack the
highest slots, and then broadcasts along them. A change edits the three lists so that the slots
match again; the new axes are read off the labels.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from fastconv.axes._operations import (
    AddAxis,
    AxisOp,
    MoveAxis,
    RemoveAxis,
    ReshapeAxes,
    Shape,
    volume,
)

_BATCH = ""
_MATRIX_LABELS = {"a": "mk", "b": "kn", "c": "mn"}


class _Axis(NamedTuple):
    label: str  # "m", "k", "n" or _BATCH
    size: Any


def _batch_axes(sizes: Iterable[Any]) -> list[_Axis]:
    return [_Axis(_BATCH, size) for size in sizes]


def _all_ones(sizes: Iterable[Any]) -> bool:
    return all(size == 1 for size in sizes)


class _Array:
    """The axes of one array, and the one operation that has been applied to them, if any."""

    def __init__(self, name: str, shape: Shape, matrix_axes: Sequence[int]) -> None:
        labels = dict(zip(matrix_axes, _MATRIX_LABELS[name]))
        self.name = name
        self.axes = [_Axis(labels.get(at, _BATCH), size) for at, size in enumerate(shape)]
        self.op: AxisOp | None = None

    @property
    def slots(self) -> list[int]:
        """The position of each slot."""
        return [at for at, axis in enumerate(self.axes) if axis.label == _BATCH][::-1]

    def find(self, label: str) -> int:
        return [axis.label for axis in self.axes].index(label)

    def size(self, slot: int) -> Any:
        return self.axes[self.slots[slot]].size if slot < len(self.slots) else 1

    def sizes(self, run: range) -> Shape:
        """The sizes of a run of slots, from left to right."""
        return tuple(self.size(slot) for slot in reversed(run))

    def move(self, source: int, destination: int) -> None:
        self.axes.insert(destination, self.axes.pop(source))
        self.op = MoveAxis(source, destination)

    def replace(self, start: int, stop: int, new: list[_Axis]) -> None:
        before = tuple(axis.size for axis in self.axes[start:stop])
        after = tuple(axis.size for axis in new)
        self.axes[start:stop] = new
        if (before, after) == ((), (1,)):
            self.op = AddAxis(start)
        elif (before, after) == ((1,), ()):
            self.op = RemoveAxis(start)
        elif before != after:
            self.op = ReshapeAxes(start, before, after)

    def remove(self, at: int) -> None:
        self.replace(at, at + 1, [])

    def insert_slots(self, slot: int, sizes: Shape) -> None:
        """Insert batch axes, the last of which takes `slot`, if the array reaches that far."""
        if slot < len(self.slots):
            at = self.slots[slot] + 1
            self.replace(at, at, _batch_axes(sizes))
        elif slot == len(self.slots):
            self.replace(0, 0, _batch_axes(sizes))


class _Blocked(Exception):
    """Says why a change cannot pass through."""


def _follow_move(array: _Array, source: int, destination: int) -> None:
    """Move the axis in slot `source` to slot `destination`."""
    slots = array.slots
    crossed = range(min(source, destination), max(source, destination) + 1)
    if _all_ones(array.sizes(crossed)):
        return
    if crossed.stop <= len(slots):
        array.move(slots[source], slots[destination])
    elif source >= len(slots):  # an axis that the array lacks arrives among its own
        array.insert_slots(destination, (1,))
    elif array.size(source) == 1:  # one of its own leaves for a slot that it lacks
        array.remove(slots[source])
    elif _all_ones(array.sizes(range(source + 1, len(slots)))):
        gap = (1,) * (destination - source)
        _follow_reshape(array, range(source, len(slots)), (array.size(source), *gap))
    else:
        raise _Blocked(f"{array.name} would need both a move and a new axis")


def _move(named: _Array, others: list[_Array], source: int, destination: int) -> None:
    slots = named.slots
    named.move(source, destination)
    # Where m, k or n moves, or a batch axis passes only those, the new axes absorb the move.
    if source in slots and slots.index(source) != named.slots.index(destination):
        for array in others:
            _follow_move(array, slots.index(source), named.slots.index(destination))


def _follow_reshape(array: _Array, run: range, after: Shape) -> None:
    """Give a run of slots the sizes `after`."""
    if not run:
        array.insert_slots(run.start, after)
        return
    positions = array.slots[run.start : run.stop][::-1]
    if not positions:
        return
    # m, k or n may lie within the run. Batch axes of size 1 can pass them; others cannot.
    start, stop = positions[0], positions[-1] + 1
    solid = [at for at in positions if array.axes[at].size != 1] or [start]
    matrix = [at for at in range(start, stop) if at not in positions]
    left = [array.axes[at] for at in matrix if at < solid[0]]
    right = [array.axes[at] for at in matrix if at > solid[-1]]
    if len(left) + len(right) < len(matrix):
        raise _Blocked(f"in {array.name}, a matrix axis splits the run")
    array.replace(start, stop, left + _batch_axes(after) + right)


def _reshape(named: _Array, others: list[_Array], c: _Array, op: ReshapeAxes) -> None:
    stop = op.at + len(op.before)
    if any(axis.label != _BATCH for axis in named.axes[op.at : stop]):
        raise _Blocked("it touches a matrix axis")
    first = sum(at >= stop for at in named.slots)
    run = range(first, first + len(op.before))
    whole, ones = c.sizes(run), (1,) * len(op.after)
    if op.before == whole:
        whole_after = op.after
    elif _all_ones(op.before) and op.after:  # b is broadcast, and so does not say how to split
        whole_after = (*ones[1:], volume(whole))
    else:
        raise _Blocked(f"{named.name} has the sizes {op.before} where the result has {whole}")
    for array in others:
        sizes = array.sizes(run)
        if sizes != whole and not _all_ones(sizes):
            raise _Blocked(f"{array.name} has the sizes {sizes}, neither {whole} nor all ones")
        _follow_reshape(array, run, whole_after if sizes == whole else ones)
    named.replace(op.at, stop, _batch_axes(op.after))


def _remove_matrix_axis(named: _Array, a: _Array, b: _Array, c: _Array, label: str) -> None:
    """Remove an m or n of size 1: a batch axis along which the other operand is 1 takes over."""
    if label == "k":
        raise _Blocked("no other axis can take the place of k")
    holder, other = (b, a) if label == "n" else (a, b)
    slot = next((slot for slot in range(len(named.slots)) if other.size(slot) == 1), None)
    if slot is None:
        raise _Blocked(f"no batch axis along which {other.name} is 1 can take the place of {label}")
    if slot < len(other.slots):
        other.remove(other.slots[slot])
    for array in (holder, c):
        if slot < len(array.slots):
            old = array.find(label)
            array.axes[array.slots[slot]] = _Axis(label, array.size(slot))
            array.remove(old)


def pass_through(
    op: AxisOp, name: str, positions: Sequence[int], shapes: Sequence[Shape]
) -> tuple[list[int], list[AxisOp | None]]:
    """Apply `op` to the array called `name`. Return the six new positions and the three ops."""
    if not isinstance(op, AxisOp):
        raise TypeError(f"op must be an AddAxis, RemoveAxis, MoveAxis or ReshapeAxes, got {op!r}")
    a, b, c = arrays = [
        _Array("abc"[i], shape, positions[2 * i : 2 * i + 2]) for i, shape in enumerate(shapes)
    ]
    named, shape = arrays["abc".index(name)], shapes["abc".index(name)]
    others = [array for array in arrays if array is not named]
    try:
        if isinstance(op, MoveAxis):
            _move(named, others, *op._positions(len(shape)))
        else:
            reshape = op._as_reshape(shape)
            if isinstance(op, RemoveAxis) and reshape.at not in named.slots:
                _remove_matrix_axis(named, a, b, c, named.axes[reshape.at].label)
            elif reshape.before != reshape.after:
                _reshape(named, others, c, reshape)
    except _Blocked as reason:
        raise ValueError(f"{op} on {name} cannot pass through the product: {reason}") from None
    named.op = op
    moved = [array.find(label) for array in arrays for label in _MATRIX_LABELS[array.name]]
    return moved, [array.op for array in arrays]
