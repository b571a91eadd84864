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

from fastconv.onnx import _conv, _matmul, _pool, _resize, _sample

__all__ = ["OPS"]

OPS = [
    _conv.Conv,
    _conv.ConvInteger,
    _conv.ConvTranspose,
    _matmul.Gemm,
    _matmul.MatMul,
    _matmul.MatMulInteger,
    _matmul.QLinearMatMul,
    _pool.AveragePool,
    _pool.GlobalAveragePool,
    _pool.GlobalMaxPool,
    _pool.MaxPool,
    _pool.MaxUnpool,
    _resize.Resize,
    _sample.AffineGrid,
    _sample.GridSample,
]
