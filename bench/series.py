"""What the sweep varies: for each family, a few ordinary calls and the sizes to try in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from bench import kinds

# Neighbours lie on both sides of each vector width, and are seldom more than half as large again.
LENGTHS = [4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 96, 128, 129, 192, 256]
COUNTS = [1, 2, 3, *LENGTHS]
SIDES = [*COUNTS, 384, 512, 768, 1024]
BATCHES = [1, 2, 3, 4, 6, 8, 12, 16]
KERNELS = [1, 2, 3, 4, 5, 7, 9, 11]
LONG_KERNELS = [*KERNELS, 15, 16, 17, 24, 32, 33, 48]
WINDOWS = [*LONG_KERNELS, 64, 65, 96, 128, 192, 257]
STRIDES = [1, 2, 3, 4, 5, 8]
FACTORS = [1.1, 1.3, 1.6, 1.9, 2.3, 2.8, 3.4, 4.1, 5.1, 6.3, 7.7, 9.5, 11.7, 14.3, 17.5]


@dataclass
class Call:
    """Makes a workload from sizes. The sweep sets `batch` itself, unless it is the one varied."""

    title: str
    make: Callable[..., kinds.Workload]
    usual: dict[str, Any]
    varied: dict[str, list[Any]]
    dtypes: tuple[str, ...] = ("float32",)

    def variants(self) -> Iterator[dict[str, Any]]:
        for dtype in self.dtypes:
            if self.make is product:
                yield {"dtype": dtype}
            else:
                yield from ({"dtype": dtype, "channels_last": last} for last in (False, True))


def convolution(
    batch: int,
    channels: int,
    width: int,
    kernel: int,
    filters: int = 0,
    height: int = 16,
    transposed: bool = False,
    **options: Any,
) -> kinds.Workload:
    """Without `filters` it is depthwise."""
    if transposed:
        kind, weight = kinds.ConvTranspose, (channels, filters or 1)
    else:
        kind, weight = kinds.Conv, (filters, channels) if filters else (channels, 1)
        options["padding"] = kernel // 2 * options.get("dilation", 1)
    shape, groups = (batch, channels, height, width), 1 if filters else channels
    return kind("", shape, (*weight, kernel, kernel), groups=groups, **options)


def pooling(
    batch: int, kind: type, channels: int, width: int, kernel: int, height: int = 32, **options: Any
) -> kinds.Workload:
    return kind("", (batch, channels, height, width), kernel, padding=(kernel - 1) // 2, **options)


def global_average(batch: int, channels: int, width: int, **options: Any) -> kinds.Workload:
    return kinds.AvgPool("", (batch, channels, 7, width), (7, width), **options)


def warp(batch: int, channels: int, width: int, grid: bool, **options: Any) -> kinds.Workload:
    shape = (batch, channels, 32, width)
    if grid:
        return kinds.Sample("", shape, shape[2:], "flow", **options)
    return kinds.Affine("", shape, **options)


def shape_of(batch: int, channels: int, sides: kinds.Shape, channels_last: bool) -> kinds.Shape:
    return (batch, *sides, channels) if channels_last else (batch, channels, *sides)


def resize(
    batch: int, channels: int, width: int, factor: float, height: int = 24, **options: Any
) -> kinds.Workload:
    """`height` and `width` are the result's, and `x` is `factor` times as large."""
    sides = (max(round(factor * height), 1), max(round(factor * width), 1))
    shape = shape_of(batch, channels, sides, options["channels_last"])
    return kinds.Resize("", shape, (height, width), **options)


def blur(
    batch: int, channels: int, width: int, radius: int, height: int = 32, **options: Any
) -> kinds.Workload:
    shape = shape_of(batch, channels, (height, width), options["channels_last"])
    return kinds.Blur("", shape, radius / 4, rank=2, **options)


def product(batch: int, m: int, n: int, k: int, dtype: str) -> kinds.Workload:
    """An `m` of 0 stands for one tall matrix, with `batch` rows."""
    shapes = [(batch, m, k), (batch, k, n)] if m else [(batch, k), (k, n)]
    return kinds.MatMul("", *shapes, dtype=dtype)


IMAGE = {"channels": COUNTS, "width": LENGTHS, "batch": BATCHES}
WINDOW = {"kernel": KERNELS, "stride": STRIDES}
LAYER = IMAGE | WINDOW | {"filters": COUNTS}
FLOATS, PIXELS = ("float32", "bfloat16"), ("float32", "uint8")
NUMBERS = ("float32", "float64", "bfloat16", "int8")


def layer(**sizes: Any) -> dict[str, Any]:
    return {"channels": 32, "width": 28, "kernel": 3, "stride": 1} | sizes


def photo(**sizes: Any) -> dict[str, Any]:
    return layer(channels=3, width=256) | sizes


def pools(kind: type) -> list[Call]:
    name, plane = kind.stem, photo(kind=kind, channels=1, height=512, width=512)
    return [
        Call(f"{name} k2 s2", pooling, photo(kind=kind, kernel=2, stride=2), IMAGE, PIXELS),
        Call(f"{name} k3 s1", pooling, photo(kind=kind), IMAGE | WINDOW, PIXELS),
        Call(f"{name} k3 s2", pooling, layer(kind=kind, stride=2), IMAGE | WINDOW),
        Call(f"{name} of a plane", pooling, plane, {"kernel": WINDOWS}, PIXELS),
    ]


def warps(title: str, **sizes: Any) -> Call:
    return Call(title, warp, {"channels": 3, "width": 64} | sizes, IMAGE, PIXELS)


def resizes(title: str, factor: float, mode: str = "bilinear", **options: Any) -> Call:
    usual = {"channels": 3, "width": 64, "factor": factor, "mode": mode} | options
    return Call(title, resize, usual, IMAGE | {"factor": FACTORS} if factor > 1 else IMAGE, PIXELS)


SMOOTH = {"channels": 3, "width": 64, "radius": 4}
UP = layer(transposed=True, width=14, kernel=4, stride=2)
FAMILIES = {
    "conv": [
        Call("3x3", convolution, layer(filters=32), LAYER | {"dilation": STRIDES}, FLOATS),
        Call("1x1", convolution, layer(filters=32, kernel=1), IMAGE | {"filters": COUNTS}),
        Call("depthwise", convolution, layer(), IMAGE | WINDOW, FLOATS),
        Call("filter", convolution, photo(channels=1, height=64), {"kernel": LONG_KERNELS}),
    ],
    "conv_transpose": [
        Call("k4 s2", convolution, UP | {"filters": 32}, LAYER, FLOATS),
        Call("k2 s2", convolution, UP | {"filters": 32, "kernel": 2}, IMAGE | {"filters": COUNTS}),
        Call("depthwise", convolution, UP, IMAGE | WINDOW),
    ],
    "pooling": [
        *pools(kinds.MaxPool),
        *pools(kinds.AvgPool),
        Call("global", global_average, {"channels": 64, "width": 7}, IMAGE | {"width": SIDES}),
    ],
    "sampling": [
        warps("grid", grid=True),
        warps("grid, nearest", grid=True, mode="nearest"),
        warps("grid, bicubic", grid=True, mode="bicubic"),
        warps("affine", grid=False),
        warps("affine, one channel", grid=False, channels=1),
    ],
    "resize": [
        resizes("enlarge", 0.6),
        resizes("shrink", 2.3),
        resizes("bicubic", 1.3, "bicubic"),
        resizes("antialias", 2.3, antialias=True),
        resizes("nearest", 1.3, "nearest"),
    ],
    "filter": [
        Call("blur", blur, SMOOTH, IMAGE, PIXELS),
        Call("blur", blur, SMOOTH | {"height": 128, "width": 256}, {"radius": WINDOWS}, PIXELS),
    ],
    "matmul": [
        Call("tall", product, {"m": 0, "n": 32, "k": 32}, dict.fromkeys("nk", SIDES), NUMBERS),
        Call("batch", product, dict.fromkeys("mnk", 16), dict.fromkeys("mnk", COUNTS), NUMBERS),
        Call("large", product, dict.fromkeys("mnk", 256), dict.fromkeys("mnk", SIDES), NUMBERS),
    ],
}
