"""The contenders, one module each.

A module has ``VERSION`` and ``prepare(workload, inputs, threads)``. That does whatever a user would
do once (compiling, packing weights) and returns the call to time, which goes from NumPy arrays in
the workload's layout to a NumPy array in that layout, or to an image that converts to one. For a
job, ``step(job, constants, threads)`` returns a function of the array instead. Raising means
refusing the workload.
"""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from bench.kinds import Conv, Job, Workload

Call = Callable[[], np.ndarray | tuple[np.ndarray, ...]]

# The packages that each contender needs.
OURS = {"fastconv": [], "plain": [], "high": []}
PEERS = {
    "torch": ["torch"],
    "onnxruntime": ["onnxruntime", "onnx"],
    "openvino": ["openvino", "onnx"],
    "opencv": ["cv2"],
    "numpy": ["numpy"],
    "scipy": ["scipy"],
    "pillow": ["PIL"],
    "fast_image_resize": ["cykooz_resizer"],
    "ncnn": ["ncnn"],
}
PRECISIONS = {"fastconv": "highest", "high": "high"}  # the contender that stands for each
ONLY_HIGH = {"ncnn"}  # uses Winograd's algorithm, so it does not meet the default precision
OTHER = "other "  # before one of OURS, it names the same contender in another checkout


def installed(name: str) -> bool:
    return all(find_spec(package) for package in (OURS | PEERS)[name])


def enters(name: str, workload: Workload) -> bool:
    """Say whether a contender has anything for a workload, without importing it."""
    name = name.removeprefix(OTHER)
    if name in PRECISIONS:
        return PRECISIONS[name] in workload.precisions
    if name == "plain":
        return isinstance(workload, Conv)
    if workload.peers is not None or isinstance(workload, Job):
        return name in (workload.peers or ())
    if name == "ncnn":
        return isinstance(workload, Conv) and workload.dtype == "float32"
    stems = {"numpy": ("matmul", "max_pool", "avg_pool", "adaptive"), "scipy": "affine"}
    general = name in ("torch", "onnxruntime", "openvino", "opencv")
    return general or workload.op.startswith(stems.get(name, ()))


def require(condition: bool, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"only {what}")
