"""Resizing and blurring: name, the array's own shape, output size and mode or sigma, options."""

from bench.kinds import Blur, Resize

PHOTO = {"dtype": "uint8", "channels_last": True}

RESIZE = [
    Resize("imagenet", (375, 500, 3), (256, 341), "bilinear", antialias=True, **PHOTO),
    Resize("clip", (1080, 1920, 3), (224, 398), "bicubic", antialias=True, **PHOTO),
    Resize("clip_as_pillow", (1080, 1920, 3), (224, 398), "bicubic", antialias=True, compat="pillow", **PHOTO),
    Resize("thumbnail", (3000, 4000, 3), (600, 800), "lanczos", antialias=True, **PHOTO),
    Resize("grey_float", (2048, 2048), (700, 700), "bicubic", antialias=True),
    Resize("detector", (1080, 1920, 3), (360, 640), "bilinear", **PHOTO),
    Resize("enlarge", (480, 640, 3), (1080, 1440), "bicubic", **PHOTO),
    Resize("mask", (1024, 1024), (1500, 1500), "nearest-exact", dtype="uint8"),
    Resize("decoder_x2", (4, 64, 64, 64), (128, 128), "bilinear"),
    Resize("logits_x8", (1, 21, 65, 65), (513, 513), "bilinear"),
    Resize("ct_spacing", (256, 256, 120), (200, 200, 300), "trilinear", dtype="int16", order="F"),
]

RESIZE_EXTRA = [
    Resize("shrink_grey_u8", (1201, 1603), (333, 445), "bicubic", antialias=True, dtype="uint8"),
    Resize("shrink_4_bands", (900, 1200, 4), (384, 512), "bilinear", antialias=True, **PHOTO),
    Resize("shrink_float_cl", (720, 1280, 3), (299, 531), "bilinear", antialias=True, channels_last=True),
    Resize("shrink_to_icon", (1500, 2000, 3), (48, 64), "lanczos", antialias=True, **PHOTO),
    Resize("letterbox", (427, 640, 3), (342, 513), "bilinear", **PHOTO),
    Resize("decoder_x2_cl", (2, 40, 56, 96), (80, 112), "bilinear", channels_last=True),
    Resize("pyramid_nearest", (2, 256, 25, 38), (50, 76), "nearest"),
    Resize("stretch_signal", (8, 80, 1000), (1379,), "linear"),
]

FILTER = [
    Blur("augment_blur", (512, 512, 3), 1.5, **PHOTO),
    Blur("scale_space", (1080, 1920), 3.0),
    Blur("background", (2048, 2048), 20.0),
    Blur("smooth_volume", (160, 192, 160), 2.0),
    Blur("smooth_ct", (256, 256, 120), 1.0, dtype="int16", order="F"),
]

FILTER_EXTRA = [
    Blur("blur_grey_u8", (1201, 1603), 0.8, dtype="uint8"),
    Blur("blur_4_bands", (720, 1280, 4), 4.0, **PHOTO),
    Blur("blur_float_cl", (600, 801, 3), 2.0, channels_last=True),
    Blur("blur_heatmaps", (8, 17, 64, 48), 2.0, rank=2),
    Blur("smooth_signals", (1, 64, 30000), 10.0, rank=1),
]
