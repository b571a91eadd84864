"""Steps of data pipelines: name, what is done, the array's own shape, options."""

from bench.kinds import Fresh, Tiny, View

FRESH = [
    Fresh("fresh_halve", "halve", (480, 640, 3), "uint8", varies=(0, 1)),
    Fresh("fresh_dilate", "dilate", (480, 640, 3), "uint8", varies=(0, 1)),
    Fresh("fresh_blur", "blur", (480, 640, 3), "uint8", varies=(0, 1)),
    Fresh("fresh_warp", "warp", (480, 640, 3), "uint8", varies=(0, 1)),
    Fresh("fresh_resize", "resize", (480, 640, 3), "uint8", varies=(0, 1)),
    Fresh("fresh_conv1d", "conv1d", (1, 32, 900), "float32", varies=(2,)),
    Fresh("fresh_matmul", "matmul", (600, 256), "float32", varies=(0,)),
]

TINY = [
    Tiny("tiny_conv2d", "conv2d", (8, 8), "float32"),
    Tiny("tiny_pool", "pool", (8, 8), "float32"),
    Tiny("tiny_sample", "sample", (8, 8), "float32"),
    Tiny("tiny_matmul", "matmul", (8, 8), "float32"),
]

VIEW = [
    View("crop_warp", "warp", (4000, 6000, 3), "uint8", crop=((100, 3900), (100, 5900))),
    View("crop_dilate", "dilate", (2000, 3000, 3), "uint8", crop=((100, 1900), (100, 2900))),
    View("crop_resize", "resize", (3000, 4000, 3), "uint8", crop=((300, 2700), (800, 3200))),
]
