"""OpenCV's image functions: one call an interleaved image, or one a channels-first plane."""

from collections.abc import Callable

import cv2
import numpy as np

from bench.contenders import Call, require
from bench.contenders.pixels import pixel_matrix, scale_and_centre
from bench.kinds import (
    Affine,
    Arrays,
    Blur,
    Conv,
    Homography,
    LongFilter,
    MaxPool,
    MinPool,
    Pool,
    Resize,
    Sample,
    Separable,
    Shape,
    Spatial,
    Workload,
)
from bench.kinds.jobs import WARP_SIZE, Job, Step

VERSION = cv2.__version__

MODES = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "nearest-exact": cv2.INTER_NEAREST_EXACT,
}
BORDERS = {
    "zeros": cv2.BORDER_CONSTANT,
    "border": cv2.BORDER_REPLICATE,
    "reflection": cv2.BORDER_REFLECT,
}

# Fills a target from a source, given their index: (image,), or (image, channel) for a plane.
Filter = Callable[[np.ndarray, np.ndarray, Shape], object]


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    cv2.setNumThreads(threads)
    if isinstance(workload, LongFilter):
        return long_filter(workload, *inputs)
    if isinstance(workload, Separable):
        return separable(workload, *inputs)
    require(isinstance(workload, Spatial) and workload.rank == 2, "images")
    x, *others = inputs
    make = conv if isinstance(workload, Conv) else pool if isinstance(workload, Pool) else sample
    size, apply = make(workload, *others)
    batch, channels = workload.shape[:2]
    shape = (batch, *size, channels) if workload.channels_last else (batch, channels, *size)
    return each_image(apply, x, shape, workload.channels_last)


def each_image(apply: Filter, x: np.ndarray, shape: Shape, channels_last: bool) -> Call:
    indices = list(np.ndindex(shape[: -3 if channels_last else -2]))

    def call() -> np.ndarray:
        result = np.empty(shape, x.dtype)
        for index in indices:
            apply(x[index], result[index], index)
        return result

    return call


def step(job: Job, constants: Arrays, threads: int) -> Step:
    cv2.setNumThreads(threads)
    match job.op, *constants:
        case ("halve",):
            return halve
        case ("dilate",):
            element = np.ones((3, 3), np.uint8)
            return lambda x: cv2.dilate(x, element)
        case "blur", kernel:
            return lambda x: cv2.filter2D(x, cv2.CV_32F, kernel, borderType=cv2.BORDER_CONSTANT)
        case ("resize",):
            return lambda x: cv2.resize(x, WARP_SIZE[::-1])
        case "warp", theta:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return lambda x: cv2.warpAffine(x, theta, WARP_SIZE[::-1], flags=flags)
    raise NotImplementedError("only photos")


def halve(x: np.ndarray) -> np.ndarray:
    """An odd last row or column is left out, or the windows would not be 2 by 2."""
    rows, columns = x.shape[0] // 2, x.shape[1] // 2
    return cv2.resize(x[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)


def keeps_size(workload: Spatial, kernel: Shape, default_stride: int | Shape) -> bool:
    steps = workload.per_axis("stride", default_stride) + workload.per_axis("dilation", 1)
    spans = tuple(2 * pad + 1 for pad in workload.per_axis("padding", 0))
    return set(steps) == {1} and spans == kernel


def conv(workload: Conv, weight: np.ndarray, bias: np.ndarray) -> tuple[Shape, Filter]:
    depthwise = workload.op == "conv2d" and weight.shape[:2] == (workload.shape[1], 1)
    require(depthwise and not workload.channels_last, "one filter a plane")
    require(keeps_size(workload, weight.shape[2:], 1), "filters that keep the size")
    deltas = bias.tolist()
    return workload.shape[2:], lambda source, target, index: cv2.filter2D(
        source, -1, weight[index[1], 0], target, None, deltas[index[1]], cv2.BORDER_CONSTANT
    )


def pool(workload: Pool) -> tuple[Shape, Filter]:
    size, kernel, maximum = workload.shape[2:], workload.kernel, isinstance(workload, MaxPool)
    if not maximum and set(workload.options) == {"kernel_size"}:
        require(not any(np.mod(size, kernel)), "windows that tile the image")
        rows, columns = size[0] // kernel[0], size[1] // kernel[1]
        return (rows, columns), lambda source, target, _: cv2.resize(
            source, (columns, rows), target, interpolation=cv2.INTER_AREA
        )
    require(keeps_size(workload, kernel, kernel), "windows that keep the size")
    require(set(workload.options) == {"kernel_size", "stride", "padding"}, "plain windows")
    if maximum:
        element = np.ones(kernel, np.uint8)
        extreme = cv2.erode if isinstance(workload, MinPool) else cv2.dilate
        return size, lambda source, target, _: extreme(source, element, target)
    return size, lambda source, target, _: cv2.blur(
        source, kernel[::-1], target, borderType=cv2.BORDER_CONSTANT
    )


def sample(workload: Sample, points: np.ndarray) -> tuple[Shape, Filter]:
    mode, border = MODES[workload.mode], BORDERS[workload.padding_mode]
    if border == cv2.BORDER_REFLECT and workload.align_corners:
        border = cv2.BORDER_REFLECT_101
    if isinstance(workload, Affine):
        matrix, warp = pixel_matrix(workload, points[0]), cv2.warpPerspective
        if not isinstance(workload, Homography):
            matrix, warp = matrix[:2], cv2.warpAffine
        return workload.size, lambda source, target, _: warp(
            source, matrix, workload.size[::-1], target, mode | cv2.WARP_INVERSE_MAP, border
        )
    scale, centre = scale_and_centre(workload)
    xs, ys = np.moveaxis(points * scale + centre, -1, 0).astype(np.float32, order="C")
    return workload.size, lambda source, target, index: cv2.remap(
        source, xs[index[0]], ys[index[0]], mode, target, border
    )


def long_filter(workload: LongFilter, x: np.ndarray, kernel: np.ndarray) -> Call:
    require(workload.rank < 3 and not workload.groups, "one signal or image")
    image, kernel = np.atleast_2d(x, kernel)
    return lambda: cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_CONSTANT).reshape(x.shape)


def separable(workload: Blur | Resize, x: np.ndarray) -> Call:
    require(workload.rank == 2, "images")

    def blur(source: np.ndarray, target: np.ndarray, _: Shape) -> None:
        cv2.GaussianBlur(source, (2 * workload.radius + 1,) * 2, workload.sigma, target)

    def resize(source: np.ndarray, target: np.ndarray, _: Shape) -> None:
        cv2.resize(source, workload.size[::-1], target, interpolation=MODES[workload.mode])

    if isinstance(workload, Blur):
        return each_image(blur, x, x.shape, workload.channels_last)
    return each_image(resize, x, workload.result_shape(), workload.channels_last)
