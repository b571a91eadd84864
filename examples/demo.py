"""Run five of fastconv's operations on a photo, time them, and draw a contact sheet.

Usage: python examples/demo.py [IMAGE]
"""

import argparse
import math
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data

import fastconv

OUTPUT = Path("output/demo.png")
SIDE = 512  # every photo is resized to fit a square of this many pixels
COLUMNS, MARGIN, CAPTION = 3, 16, 62

# Rows are the input's red, green and blue; columns are the output's.
SEPIA = np.array([[0.39, 0.35, 0.27], [0.77, 0.69, 0.53], [0.19, 0.17, 0.13]], np.float32)


class Tile(NamedTuple):
    title: str
    note: str
    pixels: np.ndarray


def load(path: Path | None) -> np.ndarray:
    """Return a photo as (H, W, 3) float32 in [0, 1], with SIDE pixels on its longer side."""
    image = Image.open(path) if path else Image.fromarray(data.coffee())
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey instead of scaling it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("F", "I"):  # these have no fixed range
        values = np.asarray(image, np.float64)
        image = Image.fromarray(
            np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)
        )
    scale = SIDE / max(image.size)
    image = image.convert("RGBA").resize([max(round(scale * n), 1) for n in image.size])
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image, np.float32) / 255


def halftone_dot(size: int) -> np.ndarray:
    """Return a transposed convolution's weight that stamps a round dot, channel by channel."""
    offsets = np.arange(size) - (size - 1) / 2
    dot = np.clip(size / 2 + 0.5 - np.hypot(offsets[:, None], offsets), 0, 1)
    return np.tile(dot, (3, 1, 1, 1)).astype(np.float32)


def swirl(height: int, width: int) -> np.ndarray:
    """Return a sampling grid that turns each point about the centre, the nearest the most."""
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    angle = 2.5 * np.exp(-4 * (x**2 + y**2))
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([x * cos - y * sin, x * sin + y * cos], axis=-1).astype(np.float32)


def effects(photo: np.ndarray) -> list[tuple[str, partial]]:
    """Return what each operation is made to do, and the call that does it."""
    coarse = np.ascontiguousarray(photo[::8, ::8])
    dot, grid = halftone_dot(8), swirl(*photo.shape[:2])
    window = {"stride": 1, "padding": "same", "channels_last": True}
    return [
        (
            "every 8th pixel, grown into a dot",
            partial(fastconv.conv_transpose2d, coarse, dot, stride=8, groups=3, channels_last=True),
        ),
        (
            "a swirl, sampled bilinearly",
            partial(fastconv.grid_sample, photo, grid, padding_mode="border", channels_last=True),
        ),
        ("the brightest of each 9 x 9 window", partial(fastconv.max_pool2d, photo, 9, **window)),
        (
            "the mean of each 15 x 15 window",
            partial(fastconv.avg_pool2d, photo, 15, count_include_pad=False, **window),
        ),
        ("each pixel times a 3 x 3 sepia matrix", partial(fastconv.matmul, photo, SEPIA)),
    ]


def milliseconds(call: Callable[[], object]) -> float:
    return 1e3 * float(np.median(timeit.repeat(call, number=1, repeat=15)))


def contact_sheet(tiles: list[Tile]) -> Image.Image:
    height = max(tile.pixels.shape[0] for tile in tiles)
    width = max(SIDE * 2 // 3, *(tile.pixels.shape[1] for tile in tiles))  # room for a caption
    step_x, step_y = width + MARGIN, height + CAPTION
    rows = math.ceil(len(tiles) / COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * step_x + MARGIN, rows * step_y + MARGIN), "white")
    draw = ImageDraw.Draw(sheet)
    for index, tile in enumerate(tiles):
        left, top = MARGIN + index % COLUMNS * step_x, MARGIN + index // COLUMNS * step_y
        pixels = np.rint(255 * tile.pixels.clip(0, 1)).astype(np.uint8)
        sheet.paste(Image.fromarray(pixels), (left, top))
        draw.text((left, top + height + 5), tile.title, "black", ImageFont.load_default(20))
        draw.text((left, top + height + 30), tile.note, "dimgray", ImageFont.load_default(16))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("image", nargs="?", type=Path, help="by default, a photo from scikit-image")
    path = parser.parse_args().image
    try:
        photo = load(path)
    except (OSError, Image.DecompressionBombError) as error:
        parser.error(f"cannot read {path} as an image: {error}")

    description = f"{photo.shape} float32"
    print(f"Photo {description}; {fastconv.get_isa()}, threads: {fastconv.get_num_threads()}\n")
    tiles = [Tile("the photo", description, photo)]
    for note, call in effects(photo):
        name, result, time = call.func.__name__, call(), milliseconds(call)
        print(f"{name:18}{time:8.2f} ms   {note}")
        tiles.append(Tile(f"{name}: {time:.2f} ms", note, result))

    OUTPUT.parent.mkdir(exist_ok=True)
    contact_sheet(tiles).save(OUTPUT)
    print(f"\nWrote {OUTPUT}")


if __name__ == "__main__":
    main()
