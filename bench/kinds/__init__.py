"""The kinds of workload: what each takes, what it should give and how much arithmetic it is.

A `Spatial` workload's shape is written channels-first. With ``channels_last=True`` the arrays
themselves are C-contiguous ``(N, *spatial, C)``, in and out.
"""

from bench.kinds.base import Arrays, Shape, Spatial, Workload, random_array
from bench.kinds.conv import Conv, ConvTranspose, LongFilter
from bench.kinds.grad import Gradient
from bench.kinds.jobs import Fresh, Job, Tiny, View
from bench.kinds.matmul import MatMul
from bench.kinds.network import ResNet50
from bench.kinds.pool import AvgPool, GlobalAverage, MaxPool, MinPool, Pool
from bench.kinds.resize import Blur, Resize, Separable
from bench.kinds.sample import Affine, Homography, Sample

__all__ = [
    "Affine",
    "Arrays",
    "AvgPool",
    "Blur",
    "Conv",
    "ConvTranspose",
    "Fresh",
    "GlobalAverage",
    "Gradient",
    "Homography",
    "Job",
    "LongFilter",
    "MatMul",
    "MaxPool",
    "MinPool",
    "Pool",
    "ResNet50",
    "Resize",
    "Sample",
    "Separable",
    "Shape",
    "Spatial",
    "Tiny",
    "View",
    "Workload",
    "random_array",
]
