"""Pillow's resize, from one of its own images to another."""

from functools import partial

import PIL
from PIL import Image

from bench.contenders import Call, require
from bench.kinds import Arrays, Resize

VERSION = PIL.__version__


def prepare(workload: Resize, inputs: Arrays, threads: int) -> Call:
    (x,) = inputs
    require(workload.rank == 2 == x.ndim - workload.channels_last, "single images")
    if x.shape[2:] == (4,):  # RGBA would be weighted by its alpha
        image = Image.frombytes("CMYK", x.shape[1::-1], x.tobytes())
    else:
        image = Image.fromarray(x)
    return partial(image.resize, workload.size[::-1], Image.Resampling[workload.mode.upper()])
