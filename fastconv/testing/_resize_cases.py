"""Cases of `interpolate`."""

import itertools
from typing import Any

import numpy as np

from fastconv._core.dtypes import Array
from fastconv.testing._draw import MULTIPLES, REPEATED, TAILS, Drafts, Draw, Operand, draft
from fastconv.testing._memory import LAYOUTS, channels_last

_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


def pixels(draw: Draw, *shape: int) -> Array:
    """Integers keep clear of their limits, as libraries differ on clipping between the passes."""
    if draw.floats:
        return draw.random(*shape)
    limits = np.iinfo(draw.dtype)
    middle = (limits.min + limits.max) // 2 if draw.dtype.itemsize <= 2 else 0
    return np.asarray(draw.random(*shape) // 4 + middle * 3 // 4, draw.dtype)


def filters_of(draw: Draw, rank: int) -> dict[str, dict[str, Any]]:
    """The options that torch has for so many axes."""
    filters: dict[str, dict[str, Any]] = {"nearest": {}, "nearest_exact": {"mode": "nearest-exact"}}
    if not draw.floats and draw.dtype.itemsize > 2:
        return filters
    filters["area"] = {"mode": "area"}
    for mode in [_LINEAR[rank], *["bicubic"] * (rank == 2)]:
        filters[mode] = {"mode": mode}
        filters[f"{mode}_aligned"] = {"mode": mode, "align_corners": True}
    for mode in ("bilinear", "bicubic", "lanczos") if rank == 2 else ():
        filters[f"{mode}_antialias"] = {"mode": mode, "antialias": True}
    return filters


def _options(draw: Draw) -> Drafts:
    for rank in (1, 2, 3):
        x = Operand((3, 2, *(5, 9, 23)[-rank:]), pixels)
        ways: dict[str, dict[str, Any]] = {
            "up": {"size": (8, 14, 37)[-rank:]},
            "down": {"size": (2, 4, 7)[-rank:]},
            "mixed": {"size": (5, 20, 10)[-rank:]},
            "double": {"scale_factor": (2.0,) * rank},
            "factor": {"scale_factor": (1.5, 0.625, 0.4)[-rank:]},
            "recomputed": {"scale_factor": (1.7,) * rank, "recompute_scale_factor": True},
            "to_one": {"size": (1,) * rank},
        }
        for name, options in filters_of(draw, rank).items():
            for way, size in ways.items():
                yield draft(f"{rank}d_{name}_{way}", x, **size, **options)
            lone = Operand((1, 2, *(1,) * rank), pixels)
            yield draft(f"{rank}d_{name}_from_one", lone, size=(3,) * rank, **options)
            for memory, layout in list(LAYOUTS.items())[1:] if rank > 1 else ():
                size = ways["mixed"]
                laid_out = x._replace(layout=layout)
                yield draft(f"{memory}_by_{rank}d_{name}", laid_out, **size, **options)


def interpolate(draw: Draw, family: str) -> Drafts:
    filters = filters_of(draw, 2)
    usual = filters.get("bilinear", {})
    yield draft("tiny", Operand((1, 1, 2, 2), pixels), size=(4, 4), **usual)
    yield from _options(draw)
    for n in (*TAILS, *MULTIPLES):
        yield draft(f"width_{n}", Operand((1, 2, 3, 11), pixels), size=(4, n), **usual)
        x = Operand((1, n, 3, 4), pixels, channels_last)
        yield draft(f"channels_{n}", x, size=(4, 3), **usual)
    yield draft("empty_batch", Operand((0, 2, 3, 4), pixels), size=(4, 3), **usual)
    if draw.keeps_subnormals:
        yield draft("subnormal", Operand((1, 2, 3, 11), Draw.subnormal), size=(4, 19), **usual)
    if not draw.floats and "bicubic" in filters:  # the overshoot must saturate
        limits = np.iinfo(draw.dtype)
        step = np.repeat(np.array([limits.min, limits.max], draw.dtype), 4).reshape(1, 1, 1, 8)
        yield draft("overshoot", step, size=(1, 19), mode="bicubic")
        for mode in ("bicubic", "bicubic_antialias", "lanczos_antialias"):
            yield draft(f"overshoot_across_{mode}", step, size=(1, 23), **filters[mode])
            yield draft(
                f"overshoot_down_{mode}", step.swapaxes(2, 3), size=(23, 1), **filters[mode]
            )


def layers(draw: Draw, family: str) -> Drafts:
    filters = filters_of(draw, 2)
    usual = filters.get("bilinear", {})
    large = {
        "photo": (Operand((1, 3, 259, 331), pixels, channels_last), (64, 96)),
        "enlarged": (Operand((1, 1, 67, 72), pixels), (259, 272)),
        "layer": (Operand((3, 264, 4, 5), pixels), (8, 10)),
        # An output's number times the input's length passes 2^31.
        "long_row": (Operand((1, 1, 1, 70001), pixels), (1, 50021)),
    }
    for (name, (x, size)), mode in itertools.product(large.items(), filters):
        if not mode.endswith("aligned") and (name == "photo" or "antialias" not in mode):
            yield draft(f"{name}_{mode}", x, size=size, **filters[mode])
    # Windows of hundreds of taps, hundreds of outputs between two pixels, and axes left alone.
    extremes = {
        "thin_width": ((3, 1031), (3, 7)),
        "thin_height": ((1031, 3), (7, 3)),
        "stretched": ((3, 2), (2, 517)),
        "one_column": ((9, 1), (4, 1)),
        "same_size": ((5, 9), (5, 9)),
    }
    for (name, (before, size)), mode in itertools.product(extremes.items(), filters):
        yield draft(f"{name}_{mode}", Operand((1, 2, *before), pixels), size=size, **filters[mode])
    flat = Operand((1, 2, 18, 1100), Draw.flat)
    for mode in [mode for mode in filters if draw.floats and not mode.startswith("nearest")]:
        yield draft(f"flat_values_down_{mode}", flat, size=(9, 550), **filters[mode])
        yield draft(f"flat_values_up_{mode}", flat, size=(23, 1283), **filters[mode])
    yield draft("long_column", Operand((1, 1, 70001, 1), pixels), size=(50021, 1), **usual)
    yield draft("many_planes", Operand((258, 256, 1, 2), pixels), size=(1, 3), **usual)
    volume = Operand((1, 1, 37, 41, 47), pixels)
    yield draft(
        "large_volume", volume, size=(40, 32, 64), **filters_of(draw, 3).get("trilinear", {})
    )
    yield draft(REPEATED, Operand((2, 16, 32, 32), pixels), size=(64, 64), **usual)
