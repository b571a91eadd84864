"""Covering designs: a few hundred rows in which the levels of many factors meet in twos and threes.

A factor is a sequence of levels. A level is a value, or a tuple or range of values of one class,
of which a row takes one. A level that is listed twice occurs twice as often.
"""

import itertools
import zlib
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array

Factors = dict[str, Sequence[Any]]
Row = SimpleNamespace

# What each row may cost, in turn, in elements. A few large rows pass many thresholds at once.
_BUDGETS = (300_000, *[60_000, 20_000, 10_000] * 4)
_CANDIDATES = 8  # for each row
_MOST_CUTS = 40


def covering(
    name: str, count: int, cost: Callable[[Row], Any], sizes: Factors, others: Factors
) -> list[Row]:
    """Choose up to `count` rows, each the candidate with the most combinations that are new.

    `cost` takes a row whose fields are arrays. The rows depend only on the arguments: NumPy never
    changes the stream of a `RandomState`.
    """
    random = np.random.RandomState(zlib.crc32(name.encode())).random_sample
    budgets = np.resize(_BUDGETS, count).repeat(_CANDIDATES)
    factors = sizes | others
    drawn = [_draw(factor, random((2, len(budgets)))) for factor in factors.values()]
    levels = np.array([levels for levels, _ in drawn])
    lengths = np.array([values for _, values in drawn[: len(sizes)]], np.float64)
    columns = dict(zip(factors, [*lengths, *(values for _, values in drawn[len(sizes) :])]))

    # A candidate that costs too much keeps one size, and trades its larger others for smaller ones.
    kept = np.arange(len(sizes))[:, None] == np.arange(len(budgets)) % len(sizes)
    urgency = random(lengths.shape) * ~kept
    spare_levels, spare_lengths = levels.copy(), lengths.copy()
    for turn in range(1, _MOST_CUTS):
        (over,) = np.nonzero(cost(Row(**columns)) > budgets)
        size, spare = ((lengths - 1) * urgency).argmax(0)[over], (over + turn) % len(budgets)
        smaller = (spare_lengths[size, spare] < lengths[size, over]) & ~kept[size, over]
        size, over, spare = size[smaller], over[smaller], spare[smaller]
        levels[size, over] = spare_levels[size, spare]
        lengths[size, over] = spare_lengths[size, spare]

    chosen = _most_novel(levels, cost(Row(**columns)) <= budgets)
    columns |= dict(zip(sizes, lengths.astype(int)))
    rows = zip(*(column[chosen].tolist() for column in columns.values()))
    return [Row(**dict(zip(factors, row))) for row in rows]


def _draw(factor: Sequence[Any], uniform: Array) -> tuple[Array, Array]:
    classes = [level if isinstance(level, tuple | range) else (level,) for level in factor]
    counts = np.array([len(values) for values in classes])
    levels = (uniform[0] * len(classes)).astype(np.intp)
    places = (counts.cumsum() - counts)[levels] + (uniform[1] * counts[levels]).astype(np.intp)
    return levels, np.array(list(itertools.chain(*classes)))[places]


def _most_novel(levels: Array, is_affordable: Array) -> list[int]:
    """A triple of factors may repeat one, so that pairs and single levels count too."""
    triples = np.array(list(itertools.combinations_with_replacement(range(len(levels)), 3))).T
    base = levels.max() + 1
    starts = np.arange(triples.shape[1])[:, None] * base**3
    is_new, chosen = np.ones(triples.shape[1] * base**3, bool), []
    for candidates in np.arange(len(is_affordable)).reshape(-1, _CANDIDATES):
        if (affordable := candidates[is_affordable[candidates]]).size:
            first, second, third = levels[:, affordable].take(triples, 0)
            codes = starts + (first * base + second) * base + third
            best = is_new[codes].sum(0).argmax()
            is_new[codes[:, best]] = False
            chosen.append(affordable[best])
    return chosen
