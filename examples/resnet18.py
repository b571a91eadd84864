"""Classify a photo of a cat with a pretrained ResNet-18, in fastconv and NumPy alone.

Usage: python examples/resnet18.py
"""

import timeit
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from safetensors.numpy import load_file
from skimage import data

import fastconv

REPOSITORY = "timm/resnet18.a1_in1k"
OUTPUT = Path("output/resnet18.png")
RESIZED, SIDE = (235, 353), 224
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
EGYPTIAN_CAT = 285  # among ImageNet's 1000 classes

Weights = dict[str, np.ndarray]


def folded_conv(
    weights: Weights, conv: str, norm: str, stride: int = 1, relu: bool = True
) -> fastconv.Conv:
    """Prepare a convolution, with the batch norm that follows it folded into weight and bias."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    weight = weights[f"{conv}.weight"] * scale[:, None, None, None]
    return fastconv.Conv(
        weight,
        bias,
        stride=stride,
        padding=weight.shape[-1] // 2,
        channels_last=True,
        precision="high",
        clip=(0, None) if relu else None,
    )


class Block:
    """Two 3 x 3 convolutions and a shortcut around them."""

    def __init__(self, weights: Weights, name: str) -> None:
        shortcut = f"{name}.downsample"
        halves = f"{shortcut}.0.weight" in weights
        self.first = folded_conv(weights, f"{name}.conv1", f"{name}.bn1", 2 if halves else 1)
        self.second = folded_conv(weights, f"{name}.conv2", f"{name}.bn2")
        self.shortcut = (
            folded_conv(weights, f"{shortcut}.0", f"{shortcut}.1", 2, relu=False)
            if halves
            else None
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.second(self.first(x), residual=self.shortcut(x) if self.shortcut else x)


class ResNet18:
    def __init__(self, weights: Weights) -> None:
        self.stem = folded_conv(weights, "conv1", "bn1", stride=2)
        self.blocks = [Block(weights, f"layer{i}.{j}") for i in (1, 2, 3, 4) for j in (0, 1)]
        self.classifier = fastconv.MatMul(b=weights["fc.weight"].T, bias=weights["fc.bias"])

    def __call__(self, photo: np.ndarray) -> np.ndarray:
        """Return each class's probability, for an (H, W, 3) uint8 photo."""
        x = self.stem((photo / np.float32(255) - MEAN) / DEVIATION)
        x = fastconv.max_pool2d(x, 3, stride=2, padding=1, channels_last=True)
        for block in self.blocks:
            x = block(x)
        scores = self.classifier(fastconv.adaptive_avg_pool2d(x, 1, channels_last=True).ravel())
        odds = np.exp(scores - scores.max())
        return odds / odds.sum()


def centre_crop(photo: np.ndarray) -> np.ndarray:
    """The network was trained on Pillow's pixels, so the resize gives those."""
    options = {"mode": "bicubic", "antialias": True, "compat": "pillow", "channels_last": True}
    top, left = ((size - SIDE) // 2 for size in RESIZED)
    return fastconv.interpolate(photo, RESIZED, **options)[top : top + SIDE, left : left + SIDE]


def main() -> None:
    network = ResNet18(load_file(hf_hub_download(REPOSITORY, "model.safetensors")))
    photo = centre_crop(data.chelsea())

    probabilities = network(photo)
    ranking = np.argsort(-probabilities)
    for label in ranking[:3]:
        print(f"class {label}: {probabilities[label]:.3f}")
    assert ranking[0] == EGYPTIAN_CAT and abs(probabilities[EGYPTIAN_CAT] - 0.966) < 5e-4
    print(f"{1e3 * min(timeit.repeat(lambda: network(photo), number=1, repeat=10)):.1f} ms a photo")

    image = Image.fromarray(photo)
    caption = f"Egyptian cat: {probabilities[EGYPTIAN_CAT]:.3f}"
    ImageDraw.Draw(image).text((6, 4), caption, font_size=16, stroke_width=2, stroke_fill="black")
    OUTPUT.parent.mkdir(exist_ok=True)
    image.save(OUTPUT)
    print(f"Wrote {OUTPUT}")


if __name__ == "__main__":
    main()
