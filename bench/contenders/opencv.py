"""OpenCV's image functions: one call an interleaved image, or one a channels-first plane."""

from collections.abc import Callable

import cv2
import numpy as np

from bench.contenders import Call
from bench.contenders.pixels import pixel_matrix, scale_and_centre
from bench.jobs import WARP_SIZE, Job, Step
from bench.kinds import Affine, Arrays, Conv, MaxPool, Pool, Sample, Shape, Spatial, Workload

VERSION = cv2.__version__

MODES = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
BORDERS = {
    "zeros": cv2.BORDER_CONSTANT,
    "border": cv2.BORDER_REPLICATE,
    "reflection": cv2.BORDER_REFLECT,
}

# Fills a target from a source, given their index: (image,), or (image, channel) for a plane.
Filter = Callable[[np.ndarray, np.ndarray, Shape], object]


def require(condition: bool, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"only {what}")


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    cv2.setNumThreads(threads)
    require(isinstance(workload, Spatial) and workload.rank == 2, "images")
    x, *others = inputs
    make = conv if isinstance(workload, Conv) else pool if isinstance(workload, Pool) else sample
    size, apply = make(workload, *others)
    batch, channels = workload.shape[:2]
    shape = (batch, *size, channels) if workload.channels_last else (batch, channels, *size)
    indices = list(np.ndindex(shape[:1] if workload.channels_last else shape[:2]))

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
        return size, lambda source, target, _: cv2.dilate(source, element, target)
    return size, lambda source, target, _: cv2.blur(
        source, kernel[::-1], target, borderType=cv2.BORDER_CONSTANT
    )


def sample(workload: Sample, points: np.ndarray) -> tuple[Shape, Filter]:
    mode, border = MODES[workload.mode], BORDERS[workload.padding_mode]
    if border == cv2.BORDER_REFLECT and workload.align_corners:
        border = cv2.BORDER_REFLECT_101
    if isinstance(workload, Affine):
        matrix = np.column_stack(pixel_matrix(workload, points[0]))
        return workload.size, lambda source, target, _: cv2.warpAffine(
            source, matrix, workload.size[::-1], target, mode | cv2.WARP_INVERSE_MAP, border
        )
    scale, centre = scale_and_centre(workload)
    xs, ys = np.moveaxis(points * scale + centre, -1, 0).astype(np.float32, order="C")
    return workload.size, lambda source, target, index: cv2.remap(
        source, xs[index[0]], ys[index[0]], mode, target, border
    )
