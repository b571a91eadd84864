"""Turn a folder of photos of mixed sizes into a normalised float32 batch, beside Pillow.

Each photo's shorter side is resized to 256, and its middle 224 x 224 pixels are kept.

Usage: python examples/photo_batch.py [FOLDER]
"""

import argparse
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageOps

import fastconv

SHORTER, SIDE = 256, 224
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".webp"}


def load(folder: Path) -> list[Image.Image]:
    images = []
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES):
        try:
            with Image.open(path) as image:
                images.append(ImageOps.exif_transpose(image).convert("RGB"))
        except (OSError, Image.DecompressionBombError) as error:
            print(f"Skipped {path.name}: {error}")
    return images


def geometry(height: int, width: int) -> tuple[tuple[int, int], tuple[slice, slice]]:
    """Return a photo's new height and width, and the middle of that."""
    rows, columns = (SHORTER * length // min(height, width) for length in (height, width))
    top, left = (rows - SIDE) // 2, (columns - SIDE) // 2
    return (rows, columns), np.s_[top : top + SIDE, left : left + SIDE]


def with_pillow(images: list[Image.Image]) -> np.ndarray:
    batch = np.empty((len(images), 3, SIDE, SIDE), np.float32)
    for image, planes in zip(images, batch):
        size, middle = geometry(image.height, image.width)
        resized = np.asarray(image.resize(size[::-1], Image.Resampling.BICUBIC))
        planes[:] = resized[middle].transpose(2, 0, 1)
        planes -= 255 * MEAN[:, None, None]
        planes /= 255 * DEVIATION[:, None, None]
    return batch


def with_fastconv(photos: list[np.ndarray]) -> np.ndarray:
    # A 1 x 1 filter on each channel converts, normalises and de-interleaves in one pass.
    normalise = fastconv.Conv(
        (1 / (255 * DEVIATION)).reshape(3, 1, 1, 1), -MEAN / DEVIATION, groups=3
    )
    batch = np.empty((len(photos), 3, SIDE, SIDE), np.float32)
    for photo, planes in zip(photos, batch):
        size, middle = geometry(*photo.shape[:2])
        resized = fastconv.interpolate(
            photo, size, mode="bicubic", antialias=True, compat="pillow", channels_last=True
        )
        normalise(resized[middle].transpose(2, 0, 1), out=planes)
    return batch


def milliseconds(call: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(call, number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    samples = Path(skimage.data.__file__).parent
    parser.add_argument("folder", nargs="?", type=Path, default=samples, help="or scikit-image's")
    folder = parser.parse_args().folder
    if not folder.is_dir() or not (images := load(folder)):
        parser.error(f"{folder} is not a folder with photos ({', '.join(sorted(SUFFIXES))})")
    photos = [np.asarray(image) for image in images]

    batch = with_fastconv(photos)
    difference = np.abs(batch - with_pillow(images)).max()
    sizes = len({image.size for image in images})
    print(f"{len(images)} photos of {sizes} sizes make a {batch.dtype} batch of {batch.shape}")
    print(f"Largest difference from Pillow: {difference:.1e}; one grey level would be 1.7e-02")
    assert difference < 1e-6

    print(f"\nAfter decoding; threads for fastconv: {fastconv.get_num_threads()}")
    print(f"fastconv          {milliseconds(lambda: with_fastconv(photos)):7.1f} ms")
    print(f"Pillow and NumPy  {milliseconds(lambda: with_pillow(images)):7.1f} ms")


if __name__ == "__main__":
    main()
