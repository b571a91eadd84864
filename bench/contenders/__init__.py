"""The contenders, one module each.

A module has ``VERSION`` and ``prepare(workload, inputs, threads)``. That does whatever a user would
do once (compiling, packing weights) and returns the call to time, which goes from NumPy arrays in
the workload's layout to a NumPy array in that layout. Raising means refusing the workload.
"""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

Call = Callable[[], np.ndarray | tuple[np.ndarray, ...]]

# The packages that each contender needs.
OURS = {"fastconv": [], "plain": []}
PEERS = {
    "torch": ["torch"],
    "onnxruntime": ["onnxruntime", "onnx"],
    "openvino": ["openvino", "onnx"],
    "opencv": ["cv2"],
    "numpy": ["numpy"],
    "scipy": ["scipy"],
}


def installed(name: str) -> bool:
    return all(find_spec(package) for package in (OURS | PEERS)[name])


def enters(name: str, op: str) -> bool:
    """Say whether a contender has anything for an operation, without importing it."""
    stems = {"plain": "conv", "numpy": ("matmul", "max_pool", "avg_pool"), "scipy": "affine"}
    return op.startswith(stems.get(name, ""))
