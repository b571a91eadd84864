"""The options that `grid_sample` and `affine_sample` share."""

from typing import Any, NamedTuple

from fastconv._core.arguments import as_choice, as_flag

TAPS = {"bilinear": 2, "nearest": 1, "bicubic": 4}  # along each axis
PADDINGS = ("zeros", "border", "reflection", "circular")  # as in sample_job.pxd


class Options(NamedTuple):
    mode: str
    padding_mode: str
    align_corners: bool
    units: str
    ties: str
    nonfinite: str


def check_alignment(align_corners: Any) -> bool:
    """Code that is ported from torch may pass its default, None, which means False."""
    return align_corners is not None and as_flag(align_corners, "align_corners")


def check_options(
    mode: Any, padding_mode: Any, align_corners: Any, units: Any, ties: Any, nonfinite: Any
) -> Options:
    return Options(
        as_choice(mode, "mode", TAPS),
        as_choice(padding_mode, "padding_mode", PADDINGS),
        check_alignment(align_corners),
        as_choice(units, "units", ("normalized", "pixels", "flow")),
        as_choice(ties, "ties", ("even", "away")),
        as_choice(nonfinite, "nonfinite", ("propagate", "center")),
    )
