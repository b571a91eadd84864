"""Sampling: name, input shape, output size, warp, options."""

from bench.kinds import Affine, Homography, Sample

CORE = [
    Sample("photo_rotate", (1, 3, 1080, 1920), (1080, 1920), "rotate"),
    Sample("photo_rotate_u8_cl", (1, 3, 1080, 1920), (1080, 1920), "rotate", dtype="uint8", channels_last=True),
    Sample("augment_b16", (16, 3, 256, 256), (224, 224), "rotate", padding_mode="reflection"),
    Sample("mask_nearest", (4, 1, 512, 512), (512, 512), "rotate", mode="nearest"),
    Sample("photo_bicubic", (1, 3, 512, 512), (512, 512), "rotate", mode="bicubic", padding_mode="border"),
    Sample("flow_features", (2, 64, 128, 128), (128, 128), "flow", align_corners=True),
    Sample("deformable_attn_cl", (8, 32, 100, 100), (1000, 4), "random", channels_last=True),
    Sample("volume_warp", (1, 1, 128, 128, 128), (128, 128, 128), "flow", padding_mode="border"),
]

EXTRA = [
    Sample("rotate_odd", (3, 5, 237, 311), (201, 333), "rotate", padding_mode="border"),
    Sample("rotate_grey_u8", (1, 1, 1080, 1920), (1080, 1920), "rotate", dtype="uint8"),
    Sample("photo_flow_cl", (1, 3, 720, 1280), (720, 1280), "flow", channels_last=True),
    Sample("flow_features_cl", (2, 64, 128, 128), (128, 128), "flow", channels_last=True),
    Sample("upsample_x4", (1, 8, 128, 128), (512, 512), "flow", padding_mode="border"),
    Sample("random_points", (4, 16, 200, 200), (100, 100), "random"),
    Sample("rotate_f64", (1, 1, 700, 900), (700, 900), "rotate", dtype="float64"),
    Sample("volume_nearest", (1, 2, 64, 96, 80), (64, 96, 80), "rotate", mode="nearest"),
    Sample("labels_u8_nearest", (1, 1, 1080, 1920), (1080, 1920), "rotate", dtype="uint8", mode="nearest"),
    Sample("rotate_5_bands_u8_cl", (1, 5, 600, 800), (600, 800), "rotate", dtype="uint8", channels_last=True),
    Sample("digits_b256", (256, 1, 28, 28), (28, 28), "rotate", padding_mode="reflection"),
    Sample("line_features", (1, 16, 300, 1), (50000, 1), "random", padding_mode="border"),
    Affine("affine_grey", (1, 1, 1080, 1920)),
    Affine("affine_photo_u8_cl", (1, 3, 1080, 1920), dtype="uint8", channels_last=True),
    Affine("affine_bicubic", (1, 3, 512, 512), mode="bicubic", padding_mode="border"),
    Affine("affine_volume", (1, 1, 128, 128, 128)),
    Homography("homography_u8_cl", (1, 3, 1080, 1920), dtype="uint8", channels_last=True),
    Homography("homography_grey", (1, 1, 720, 1280)),
]
