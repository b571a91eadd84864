"""What a view costs: a call's time on it over the time on a clean array of the same values.

Each kind of view is tried as the first input, and as ``out=``. The exit status is 1 if one takes
over 1.5 times as long, which a star marks.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

import fastconv
from bench import timing
from bench.kinds import Shape, random_array

MOST = 1.5


def cropped(x: np.ndarray) -> np.ndarray:
    """A margin around the two longest axes."""
    margins = [5 * (n >= sorted(x.shape)[-2]) for n in x.shape]
    larger = np.pad(x, [(margin, margin) for margin in margins])
    return larger[tuple(slice(margin, margin + n) for margin, n in zip(margins, x.shape))]


def stepped(x: np.ndarray) -> np.ndarray:
    """Every other cell of the last long axis."""
    axis = long_axes(x)[-1]
    return x.repeat(2, axis)[(slice(None),) * axis + (slice(None, None, 2),)]


def without_alpha(x: np.ndarray) -> np.ndarray:
    """All but the last element of the last axis, as ``rgba[..., :3]``."""
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 1)])[..., :-1]


def long_axes(x: np.ndarray) -> list[int]:
    return [axis for axis, n in enumerate(x.shape) if n > 4]


def reversed_along(axis: int, x: np.ndarray) -> np.ndarray:
    return np.flip(np.flip(x, axis).copy(), axis)


VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "crop": cropped,
    "step": stepped,
    "flip": lambda x: reversed_along(long_axes(x)[-2], x),
    "last": partial(reversed_along, -1),  # BGR, or else mirrored
    "alpha": without_alpha,
    "fortran": np.asfortranarray,
    "swap": lambda x: x.astype(x.dtype.newbyteorder()),
}


def floats(*shape: int) -> np.ndarray:
    return random_array(shape, np.dtype(np.float32), seed=1)


def calls() -> dict[str, tuple[Shape, str, Callable[..., np.ndarray]]]:
    photo, plane = ((720, 1280, 3), "uint8"), ((1000, 1000), "float32")
    features, volume = ((1, 64, 56, 56), "float32"), ((96, 112, 96), "float32")
    turn, last = np.array([[0.99, -0.1, 0], [0.1, 0.99, 0]]), {"channels_last": True}
    grid = fastconv.affine_grid(turn.astype(np.float32), (56, 56))
    turns, f = turn + floats(16, 2, 3) / 10, fastconv
    linear = partial(f.interpolate, mode="bilinear")
    return {
        "conv filter": (*plane, partial(f.conv2d, weight=floats(5, 5))),
        "conv photo": (*photo, partial(f.conv2d, weight=floats(3, 1, 5, 5), groups=3, **last)),
        "conv 3x3": (*features, f.Conv(floats(64, 64, 3, 3), padding=1)),
        "conv 1x1": (*features, f.Conv(floats(64, 64, 1, 1))),
        "conv depthwise": (*features, f.Conv(floats(64, 1, 3, 3), groups=64)),
        "conv transposed": (*features, f.ConvTranspose(floats(64, 16, 4, 4), stride=2)),
        "pool halve": (*photo, partial(f.avg_pool2d, kernel_size=2, **last)),
        "pool dilate": (*photo, partial(f.max_pool2d, kernel_size=3, stride=1, **last)),
        "pool features": (*features, partial(f.max_pool2d, kernel_size=3, stride=2)),
        "pool box": (*plane, partial(f.avg_pool2d, kernel_size=15, stride=1)),
        "pool volume": (*volume, partial(f.avg_pool3d, kernel_size=2)),
        "sample patch": (*photo, partial(f.affine_sample, theta=turn / 4, size=(224, 224), **last)),
        "sample photo": (*photo, partial(f.affine_sample, theta=turn, **last)),
        "sample plane": (*plane, partial(f.affine_sample, theta=turn)),
        "sample features": (*features, partial(f.grid_sample, grid=grid)),
        "sample batch": ((16, 3, 96, 96), "float32", partial(f.affine_sample, theta=turns)),
        "sample volume": (*volume, partial(f.affine_sample, theta=np.eye(3, 4) * 0.9)),
        "resize antialias": (*photo, partial(linear, size=(224, 398), antialias=True, **last)),
        "resize shrink": (*photo, partial(linear, size=(224, 398), **last)),
        "resize enlarge": (*photo, partial(linear, size=(1080, 1920), **last)),
        "resize nearest": (*photo, partial(f.interpolate, size=(480, 854), **last)),
        "resize plane": (*plane, partial(f.interpolate, size=(700, 700), mode="bicubic")),
        "resize features": (*features, partial(linear, scale_factor=2)),
        "resize volume": (*volume, partial(f.interpolate, size=(64, 80, 64), mode="trilinear")),
        "blur photo": (*photo, partial(f.gaussian_blur2d, sigma=1.5, **last)),
        "blur plane": (*plane, partial(f.gaussian_blur2d, sigma=1.5)),
        "matmul square": ((512, 512), "float32", partial(f.matmul, b=floats(512, 512))),
        "matmul thin": (*plane, partial(f.matmul, b=floats(1000, 8))),
        "matmul batch": ((500, 16, 16), "float32", partial(f.matmul, b=floats(500, 16, 16))),
    }


def slowdown(on_view: Callable[[], object], clean: Callable[[], object]) -> float:
    on_view()
    timing.spread_threads()
    view_seconds, clean_seconds = timing.alternate([on_view, clean], 3, 4e-3)
    return view_seconds / clean_seconds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.views", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a part of the calls' names")
    text, worst = parser.parse_args().filter, 0.0
    heading = "".join(f"{name:>8}" for name in VIEWS)
    print(f"{'':16}{'as x':>8}{'':{len(heading) - 8}}{'as out':>8}\n{'':16}{heading * 2}")
    for name, (shape, dtype, call) in calls().items():
        if text not in name:
            continue
        x = random_array(shape, np.dtype(dtype), seed=0)
        out = call(x)
        ratios = [slowdown(partial(call, view(x)), partial(call, x)) for view in VIEWS.values()]
        into = partial(call, x, out=out)
        ratios += [slowdown(partial(into, out=view(out)), into) for view in VIEWS.values()]
        print(f"{name:17}" + "".join(f"{r:7.2f}{' *'[r > MOST]}" for r in ratios), flush=True)
        worst = max(worst, *ratios)
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main())
