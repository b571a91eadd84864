"""MatMulAxes and its algebra, proved by brute force against np.einsum."""

import copy
import functools
import itertools
import math
import pickle
import random

import numpy as np
import pytest

from fastconv import reference
from fastconv.axes import AddAxis, MatMulAxes, MoveAxis, RemoveAxis, ReshapeAxes

pytestmark = pytest.mark.any_isa

M, K, N = 4, 5, 6
RANKS = list(itertools.product((2, 3, 4), repeat=2))


def lay_out(batch, *placed):
    """Put (position, item) pairs among the batch items."""
    items = list(batch)
    for at, item in sorted(placed):
        items.insert(at, item)
    return tuple(items)


def subscripts(axes, a_rank, b_rank):
    """Spell the three arrays as np.einsum does, with upper-case letters for batch axes."""
    ranks = (a_rank, b_rank, max(a_rank, b_rank))
    positions = iter(axes)
    return [
        "".join(lay_out("UVWXYZ"[8 - rank :], *((next(positions) % rank, x) for x in letters)))
        for rank, letters in zip(ranks, ("mk", "kn", "mn"))
    ]


def einsum(a, b, axes):
    a_letters, b_letters, c_letters = subscripts(axes, a.ndim, b.ndim)
    assert a.shape[a_letters.index("k")] == b.shape[b_letters.index("k")]
    return np.einsum(f"{a_letters},{b_letters}->{c_letters}", a, b)


@functools.cache
def filled(shape, seed):
    return np.random.default_rng(seed).integers(-99, 99, shape)


def prove(axes, side, op, a_shape, b_shape):
    """Check that the change gives the same numbers, and return it."""
    change = new, *ops = getattr(axes, f"change_from_{side}")(op, a_shape, b_shape)
    a, b = filled(a_shape, 0), filled(b_shape, 1)
    arrays = (a, b, einsum(a, b, axes))
    new_a, new_b, new_c = (x if f is None else f(x) for f, x in zip(ops, arrays))
    assert ops["abc".index(side)] is op
    assert np.array_equal(einsum(new_a, new_b, new), new_c), (axes, side, op, a_shape, b_shape)
    return change


def products(a_rank, b_rank, count):
    """Yield the default axes with every way to broadcast, then `count` seeded other products."""
    c_rank = max(a_rank, b_rank)
    pairs = (itertools.permutations(range(rank), 2) for rank in (a_rank, b_rank, c_rank))
    placements = [MatMulAxes(*a, *b, *c) for a, b, c in itertools.product(*pairs)]
    a_batches, b_batches = (
        list(itertools.product(*((1, size) for size in (2, 2, 3)[5 - rank :])))
        for rank in (a_rank, b_rank)
    )
    sizes = list(itertools.product(a_batches, b_batches, (M, 1), (N, 1)))
    chosen = [(MatMulAxes.default(a_rank, b_rank), size) for size in sizes if size[2] == M]
    rng = random.Random(0)
    chosen += [(rng.choice(placements), rng.choice(sizes)) for _ in range(count)]
    for axes, (a_batch, b_batch, m, n) in dict.fromkeys(chosen):
        a_shape = lay_out(a_batch, (axes.a_m, m), (axes.a_k, K))
        yield axes, a_shape, lay_out(b_batch, (axes.b_k, K), (axes.b_n, n))


def operations(shape):
    """Yield every add, remove and move that suits `shape`, and several reshapes of every run."""
    rank = len(shape)
    yield from map(AddAxis, range(rank + 1))
    yield from (RemoveAxis(i) for i in range(rank) if shape[i] == 1)
    yield from itertools.starmap(MoveAxis, itertools.product(range(rank), repeat=2))
    for start, stop in itertools.combinations_with_replacement(range(rank + 1), 2):
        before = shape[start:stop]
        size = math.prod(before)
        for after in {(size,), (1, size), before[::-1], (size, 1, 1), before if size > 1 else ()}:
            yield ReshapeAxes(start, before, after)


def promised(op, side, letters, shapes):
    """Say whether the documented rules oblige the change to pass."""
    a, b, c = (dict(zip(*pair)) for pair in zip(letters, shapes))
    own = letters["abc".index(side)]
    match op:
        case AddAxis():
            return True
        case RemoveAxis(i) if own[i] == "n":
            return any(a.get(letter, 1) == 1 for letter in own if letter.isupper())
        case RemoveAxis(i):
            return own[i].isupper() and c[own[i]] == 1
        case MoveAxis(source):
            # At rank 5, an operand of rank 4 may need both a move and a new axis.
            return own[source].islower() or {len(a), len(b)} != {4, 5}
        case ReshapeAxes(at, before, after):
            run = own[at : at + len(before)]
            ones = [all(x.get(letter, 1) == 1 for letter in run) for x in (a, b, c)]
            whole = [
                all(x.get(letter, 1) == c.get(letter) for letter in run)
                and "".join(letter for letter in run if letter in x) in spelling
                for x, spelling in zip((a, b, c), letters)
            ]
            fits = all(one or full for one, full in zip(ones, whole))
            return run == run.upper() and fits and bool(after or ones[2])


@pytest.mark.parametrize("side", "bc")
@pytest.mark.parametrize(("a_rank", "b_rank"), [*RANKS, (3, 5), (4, 5), (5, 4)])
def test_every_change_is_right_or_refused_and_promised_ones_pass(a_rank, b_rank, side):
    passed = set()
    for axes, a_shape, b_shape in products(a_rank, b_rank, 40):
        shapes = (a_shape, b_shape, axes.output_shape(a_shape, b_shape))
        letters = subscripts(axes, a_rank, b_rank)
        for op in operations(shapes["abc".index(side)]):
            try:
                prove(axes, side, op, a_shape, b_shape)
                passed.add(type(op))
            except ValueError as error:
                assert "cannot pass through" in str(error), (axes, op, shapes)
                assert not promised(op, side, letters, shapes), (axes, op, shapes)
    assert passed >= {AddAxis, MoveAxis, ReshapeAxes}


@pytest.mark.parametrize(("a_rank", "b_rank"), RANKS)
def test_shape_cost_and_reference_product_match_einsum(a_rank, b_rank):
    ranks = np.repeat([a_rank, b_rank, max(a_rank, b_rank)], 2)
    for axes, a_shape, b_shape in products(a_rank, b_rank, 60):
        a, b = filled(a_shape, 0), filled(b_shape, 1)
        expected = einsum(a, b, axes)
        multiply_adds = einsum(np.ones_like(a), np.ones_like(b), axes).sum()
        for spelling in (axes, MatMulAxes(*(tuple(axes) - ranks))):
            assert spelling.output_shape(a_shape, b_shape) == expected.shape
            assert spelling.cost(a_shape, b_shape) == multiply_adds
            assert np.array_equal(reference.matmul(a, b, axes=spelling), expected)


class TestWhereTractIsWrong:
    def test_cost_when_m_and_n_are_not_last(self):
        assert MatMulAxes(1, 2, 1, 2, 0, 1).cost((7, M, K), (7, K, N)) == 7 * M * K * N

    @pytest.mark.parametrize("side", "bc")
    def test_moving_batch_axes_moves_those_of_a(self, side):
        op = MoveAxis(0, 1)
        assert prove(MatMulAxes.default(4), side, op, (2, 2, M, K), (2, 2, K, N))[1] == op
        assert prove(MatMulAxes.default(4), side, op, (1, 1, M, K), (2, 2, K, N))[1] is None

    @pytest.mark.parametrize("at", [2, 3])
    def test_an_axis_added_just_after_k_or_n_is_the_last_batch_axis_of_a(self, at):
        assert prove(MatMulAxes.default(3), "b", AddAxis(at), (2, M, K), (2, K, N))[1] == AddAxis(1)

    def test_a_run_that_is_split_in_another_array_is_not_reshaped(self):
        op = ReshapeAxes(0, (2, 3), (6,))
        with pytest.raises(ValueError, match="in c, a matrix axis splits the run"):
            MatMulAxes(2, 3, 2, 3, 1, 3).change_from_b(op, (1, 1, M, K), (2, 3, K, N))
        prove(MatMulAxes(1, 3, 2, 3, 2, 3), "b", op, (1, M, 1, K), (2, 3, K, N))

    @pytest.mark.parametrize("side", "bc")
    @pytest.mark.parametrize(("a_batch", "new_n"), [((2, 1), 1), ((1, 3), 0)])
    def test_removing_n_at_rank_4(self, side, a_batch, new_n):
        new, a, _, _ = prove(
            MatMulAxes.default(4), side, RemoveAxis(3), (*a_batch, M, K), (2, 3, K, 1)
        )
        assert (new.b_n, new.c_n, a) == (new_n, new_n, RemoveAxis(new_n))


@pytest.mark.parametrize("side", "bc")
@pytest.mark.parametrize(
    "op", [AddAxis(-1), RemoveAxis(-4), MoveAxis(-3, -4), ReshapeAxes(-4, (1, 3), (3,))], ids=repr
)
def test_negative_positions_count_from_the_end(side, op):
    prove(MatMulAxes(-2, -1, -2, -1, -2, -1), side, op, (3, M, K), (1, 3, K, N))


def test_empty_batches_reshape():
    prove(MatMulAxes.default(4), "c", ReshapeAxes(0, (0, 3), (0,)), (1, 1, M, K), (0, 3, K, N))


def test_defaults_and_transposes():
    assert tuple(MatMulAxes.default()) == (0, 1, 0, 1, 0, 1)
    assert tuple(MatMulAxes.default(4)) == (2, 3, 2, 3, 2, 3)
    assert tuple(MatMulAxes.default(4, 2)) == (2, 3, 0, 1, 2, 3)
    assert MatMulAxes.default(2, 3, 3) == MatMulAxes(0, 1, 1, 2, 1, 2)
    axes = MatMulAxes(0, 1, 2, 3, 4, 5)
    assert axes.transposed() == axes
    assert tuple(axes.transposed(a=True)) == (1, 0, 2, 3, 4, 5)
    assert tuple(axes.transposed(b=True, c=True)) == (0, 1, 3, 2, 5, 4)


class Monomial:
    """The least that a symbolic size needs: equality and products."""

    def __init__(self, names, factor=1):
        self.names, self.factor = "".join(sorted(names)), factor

    def __eq__(self, other):
        return isinstance(other, Monomial) and vars(self) == vars(other)

    def __mul__(self, other):
        other = other if isinstance(other, Monomial) else Monomial("", other)
        return Monomial(self.names + other.names, self.factor * other.factor)

    __rmul__ = __mul__


def test_sizes_may_be_symbols():
    s, t = Monomial("s"), Monomial("t")
    axes = MatMulAxes.default(3)
    assert axes.output_shape((1, 2, t), (s, t, 5)) == (s, 2, 5)
    assert axes.cost((1, 2, t), (s, t, 5)) == Monomial("st", 10)
    op = ReshapeAxes(0, (s * 2,), (s, 2))
    assert axes.change_from_c(op, (s * 2, M, K), (s * 2, K, N))[1:] == (op, op, op)
    with pytest.raises(ValueError, match="do not broadcast"):
        axes.output_shape((s, 2, 3), (t, 3, 5))
    with pytest.raises(TypeError, match="not str"):
        axes.cost(("batch", 2, 3), (1, 3, 5))


def test_cost_does_not_overflow():
    shape = np.array([2**30, 2**30])
    assert MatMulAxes.default().cost(shape, shape) == 2**90


VALUES = [
    MatMulAxes(np.int64(0), 1, 1, 0, -2, -1),
    AddAxis(1),
    RemoveAxis(1),
    MoveAxis(0, 1),
    ReshapeAxes(0, [2, 3], [6]),
]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_values_are_frozen_hashable_and_picklable(value):
    twins = [pickle.loads(pickle.dumps(value)), copy.deepcopy(value), eval(repr(value))]
    assert {value, *twins} == {value}
    assert VALUES.count(value) == 1
    assert b"fastconv._" not in pickle.dumps(value)
    with pytest.raises(AttributeError, match="cannot be changed"):
        setattr(value, value.__match_args__[0], 3)
    with pytest.raises(ValueError, match="version 2"):
        copy.copy(value).__setstate__((2, 0))


@pytest.mark.parametrize(
    ("axes", "a_shape", "b_shape", "message"),
    [
        ((0, 2, 0, 1, 0, 1), (2, 3), (3, 5), "a_k=2 is out of range for a with 2 axes"),
        ((0, 1, -3, 1, 0, 1), (2, 3), (3, 5), "b_k=-3 is out of range for b"),
        ((0, 1, 0, 1, 0, 2), (2, 3), (3, 5), "c_n=2 is out of range for the result"),
        ((1, -1, 0, 1, 0, 1), (2, 3), (3, 5), "a_m and a_k must be different"),
        ((0, 1, 0, 1, 0, 1), (2, 3), (3,), "b needs at least 2 axes"),
        ((0, 1, 0, 1, 0, 1), (2, 1), (3, 5), "same size along k"),
        ((1, 2, 1, 2, 1, 2), (7, 2, 3), (8, 3, 5), r"\(7,\), and of b, \(8,\), do not broadcast"),
        ((0, 1, 0, 1, 0, 1), (-2, 3), (3, 5), "a_shape must not hold negative"),
    ],
)
def test_impossible_products_are_explained(axes, a_shape, b_shape, message):
    with pytest.raises(ValueError, match=message):
        MatMulAxes(*axes).output_shape(a_shape, b_shape)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MatMulAxes(0, 1, 0, 1, 1, 1), ValueError, "c_m and c_n must be different"),
        (lambda: MatMulAxes(0, 1.0, 0, 1, 0, 1), TypeError, "a_k must be an integer"),
        (lambda: MatMulAxes.default(2, 1), ValueError, "b_rank must be at least 2"),
        (lambda: MatMulAxes.default().cost(np.eye(2), (2, 2)), TypeError, "pass its .shape"),
        (lambda: MatMulAxes.default().cost((2.5, 2), (2, 2)), TypeError, "integers or symbols"),
        (lambda: MatMulAxes.default().change_from_b(None, (2, 2), (2, 2)), TypeError, "op must"),
        (lambda: AddAxis(3)(np.eye(2)), ValueError, "i=3 is out of range"),
        (lambda: RemoveAxis(0)(np.eye(2)), ValueError, "its size is not 1"),
        (lambda: MoveAxis(0, 2)(np.eye(2)), ValueError, "destination=2 is out of range"),
        (lambda: ReshapeAxes(0, (2, 3), (5,)), ValueError, "as many elements"),
        (lambda: ReshapeAxes(0, (4,), (2, 2))(np.eye(2)), ValueError, "has no run of sizes"),
    ],
)
def test_bad_arguments_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
