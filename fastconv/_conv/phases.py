"""One axis of a convolution, split into dense convolutions called phases.

A transposed convolution of stride s has s phases: phase p makes the outputs ``q * s + p`` from the
few taps that reach them, so nothing is zero-stuffed or scattered. A forward convolution is a single
phase with every tap. q is called the position.
"""

import math
from typing import NamedTuple

from fastconv._core.windows import Window

_FEW_PHASES = 8


class Run(NamedTuple):
    """Consecutive phases that read the same inputs, and so can share one matrix product.

    Tap j of the run's phase i is kernel element ``tap + i + j * tap_step``. At position q it reads
    input ``q * stride + offset + j * offset_step``, where a transposed convolution's stride is 1.
    """

    phase: int
    phases: int
    taps: int
    tap: int = 0
    tap_step: int = 0
    offset: int = 0
    offset_step: int = 0

    @property
    def end(self) -> int:
        return self.phase + self.phases


# Consecutive runs whose outputs are written together, so that a cache line is written once.
Band = tuple[Run, ...]


def forward_bands(window: Window) -> tuple[Band, ...]:
    """Offsets leave out the padding, which may depend on the input's size, as weights must not."""
    return ((Run(0, 1, window.kernel, 0, 1, 0, window.dilation),),)


def transposed_bands(window: Window, lead: int, run_size: int, band_size: int) -> tuple[Band, ...]:
    """Group the phases from ``-lead`` to ``stride - lead``.

    With no lead, no position is wasted on cropped outputs. With ``begin % stride``, the most phases
    read the same inputs. Where few phases have a tap, the others are left out.
    """
    stride, dilation = window.stride, window.dilation
    period = stride // math.gcd(stride, dilation)  # taps this far apart reach the same phase
    single = {}
    for tap in range(min(window.kernel, period)):
        shift, phase = divmod(tap * dilation - window.begin + lead, stride)
        single[phase - lead] = Run(
            phase=phase - lead,
            phases=1,
            taps=len(range(tap, window.kernel, period)),
            tap=tap,
            tap_step=min(period, window.kernel),
            offset=-shift,
            offset_step=-dilation * period // stride,
        )
    if stride <= max(2 * len(single), _FEW_PHASES):
        single = {phase: Run(phase, 1, 0) for phase in range(-lead, stride - lead)} | single

    bands: list[list[Run]] = []
    for _, run in sorted(single.items()):
        band = bands[-1] if bands else []
        if not band or band[-1].end != run.phase or run.phase - band[0].phase == band_size:
            bands.append([run])
        elif band[-1].phases < run_size and _continues(band[-1], run):
            band[-1] = band[-1]._replace(phases=band[-1].phases + 1)
        else:
            band.append(run)
    return tuple(map(tuple, bands))


def _continues(run: Run, following: Run) -> bool:
    same_inputs = (run.taps, run.offset) == (following.taps, following.offset)
    return same_inputs and (run.taps == 0 or following.tap == run.tap + run.phases)


def phase_count(band: Band) -> int:
    return band[-1].end - band[0].phase
