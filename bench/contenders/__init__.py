"""The contenders, one module each.

A module has ``VERSION`` and ``prepare(workload, inputs, threads)``. That does whatever a user would
do once (compiling, packing weights) and returns the call to time, which goes from NumPy arrays in
the workload's layout to a NumPy array in that layout. For a job, ``step(job, constants, threads)``
returns a function of the array instead. Raising means refusing the workload.
"""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from bench.jobs import Job
from bench.kinds import Workload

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
OTHER = "other "  # before one of OURS, it names the same contender in another checkout


def installed(name: str) -> bool:
    return all(find_spec(package) for package in (OURS | PEERS)[name])


def enters(name: str, workload: Workload) -> bool:
    """Say whether a contender has anything for a workload, without importing it."""
    name = name.removeprefix(OTHER)
    if name in PEERS and workload.peers is not None:
        return name in workload.peers
    if isinstance(workload, Job):
        return name == "fastconv"
    stems = {
        "plain": "conv",
        "numpy": ("matmul", "max_pool", "avg_pool", "adaptive"),
        "scipy": "affine",
    }
    return workload.op.startswith(stems.get(name, ""))
