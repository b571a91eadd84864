"""The Rust crate fast_image_resize, from one of its own images to another."""

from functools import partial
from importlib.metadata import version
from typing import Any

import cykooz_resizer as crate
import numpy as np

from bench.contenders import Call, require
from bench.kinds import Arrays, Resize
from bench.timing import fastest

VERSION = f"(cykooz.resizer {version('cykooz.resizer')})"

FILTERS = {"bilinear": "bilinear", "bicubic": "catmull_rom", "lanczos": "lanczos3"}
TYPES = {"uint8": "U8", "uint16": "U16", "float32": "F32"}


def prepare(workload: Resize, inputs: Arrays, threads: int) -> Call:
    (x,) = inputs
    require(workload.rank == 2 == x.ndim - workload.channels_last, "single images")
    pixel = crate.PixelType[TYPES[x.dtype.name] + (f"x{x.shape[2]}" if x.ndim == 3 else "")]
    source = crate.ImageData(*x.shape[1::-1], pixel, x.tobytes())
    algorithm = crate.ResizeAlg.convolution(crate.FilterType[FILTERS[workload.mode]])
    resizer = crate.Resizer()

    class Result(crate.ImageData):
        def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
            shape = workload.result_shape()
            return np.frombuffer(self.get_buffer(), x.dtype, np.prod(shape)).reshape(shape)

    def call(options: crate.ResizeOptions) -> Result:
        result = Result(*workload.size[::-1], pixel)
        resizer.resize(source, result, options)
        return result

    pools = [crate.ResizerThreadPool(count) for count in {1, threads}]
    choices = [crate.ResizeOptions(algorithm, use_alpha=False, thread_pool=pool) for pool in pools]
    return fastest([partial(call, options) for options in choices])
