"""fastconv's functions. Unlike a prepared operator, a convolution packs its weights each time."""

from functools import partial

import fastconv
from bench.contenders import Call
from bench.kinds import Arrays, Spatial

VERSION = fastconv.__version__


def prepare(workload: Spatial, inputs: Arrays, threads: int) -> Call:
    function = getattr(fastconv, workload.op)
    return partial(function, *inputs, **workload.options, channels_last=workload.channels_last)
