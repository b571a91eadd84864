"""fastconv's kernels as operators of ONNX's reference evaluator. Needs the ``onnx`` extra.

Examples
--------
>>> import numpy as np
>>> from onnx.helper import make_node
>>> from onnx.reference import ReferenceEvaluator
>>> x = np.array([[[3.0, 1.0, 4.0, 1.0]]])
>>> node = make_node("MaxPool", ["x"], ["y"], kernel_shape=[2], strides=[2])
>>> ReferenceEvaluator(node, new_ops=OPS).run(None, {"x": x})
[array([[[3., 4.]]])]
"""

from fastconv.onnx._conv import Conv, ConvTranspose
from fastconv.onnx._matmul import Gemm, MatMul, MatMulInteger, QLinearMatMul
from fastconv.onnx._pool import AveragePool, GlobalAveragePool, GlobalMaxPool, MaxPool, MaxUnpool
from fastconv.onnx._sample import AffineGrid, GridSample

__all__ = ["OPS"]

OPS = [
    AffineGrid,
    AveragePool,
    Conv,
    ConvTranspose,
    Gemm,
    GlobalAveragePool,
    GlobalMaxPool,
    GridSample,
    MatMul,
    MatMulInteger,
    MaxPool,
    MaxUnpool,
    QLinearMatMul,
]
