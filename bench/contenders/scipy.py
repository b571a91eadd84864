"""SciPy's ``ndimage.affine_transform``, plane by plane."""

import numpy as np
import scipy
from scipy import ndimage

from bench.contenders import Call
from bench.contenders.pixels import pixel_matrix
from bench.kinds import Affine, Arrays

VERSION = scipy.__version__

ORDERS = {"nearest": 0, "bilinear": 1}
MODES = {"zeros": "grid-constant", "border": "nearest", "reflection": "reflect"}


def prepare(workload: Affine, inputs: Arrays, threads: int) -> Call:
    x, theta = inputs
    linear, offset = pixel_matrix(workload, theta[0])
    options = {"order": ORDERS[workload.mode], "mode": MODES[workload.padding_mode]}

    def call() -> np.ndarray:
        result = np.empty_like(x)
        sources, targets = workload.channels_first(x), workload.channels_first(result)
        for plane in np.ndindex(workload.shape[:2]):
            ndimage.affine_transform(
                sources[plane], linear[::-1, ::-1], offset[::-1], output=targets[plane], **options
            )
        return result

    return call
