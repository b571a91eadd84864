"""Gradients: the argument, the forward workload, and the shape of its result."""

from bench.kinds import AvgPool, Conv, ConvTranspose, Gradient, MaxPool, Resize, Sample

RESNET, VOLUME = (8, 64, 56, 56), (1, 1, 96, 112, 96)

CORE = [
    Gradient("x", Conv("resnet_dx", RESNET, (64, 64, 3, 3), padding=1), RESNET),
    Gradient("weight", Conv("resnet_dw", RESNET, (64, 64, 3, 3), padding=1), RESNET),
    Gradient("weight", Conv("down_dw_cl", (8, 128, 28, 28), (256, 128, 3, 3), stride=2, padding=1, channels_last=True), (8, 256, 14, 14)),
    Gradient("weight", Conv("depthwise_dw", (8, 144, 56, 56), (144, 1, 3, 3), padding=1, groups=144), (8, 144, 56, 56)),
    Gradient("weight", ConvTranspose("dcgan_dw", (16, 128, 16, 16), (128, 64, 4, 4), stride=2, padding=1), (16, 64, 32, 32)),
    Gradient("x", MaxPool("max_pool_dx", (8, 64, 112, 112), 3, stride=2, padding=1), RESNET),
    Gradient("x", AvgPool("avg_pool_dx", (8, 192, 35, 35), 3, stride=1, padding=1), (8, 192, 35, 35)),
    Gradient("x", Resize("upsample_dx", (4, 64, 64, 64), (128, 128), "bilinear"), (4, 64, 128, 128)),
    Gradient("x", Sample("flow_dx", (2, 32, 128, 192), (128, 192), "flow"), (2, 32, 128, 192)),
    Gradient("grid", Sample("register_dgrid", VOLUME, VOLUME[2:], "flow"), VOLUME),
    Gradient("x", Sample("register_dx", VOLUME, VOLUME[2:], "flow"), VOLUME),
]

EXTRA = [
    Gradient("weight", Conv("odd_dw", (3, 37, 45, 61), (53, 37, 3, 3), padding=1), (3, 53, 45, 61)),
    Gradient("weight", Conv("stem_dw", (4, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3), (4, 64, 112, 112)),
    Gradient("weight", Conv("pointwise_dw_cl", (8, 256, 28, 28), (128, 256, 1, 1), channels_last=True), (8, 128, 28, 28)),
    Gradient("x", Conv("down_dx", (8, 64, 56, 56), (128, 64, 3, 3), stride=2, padding=1), (8, 128, 28, 28)),
    Gradient("x", MaxPool("vgg_pool_dx_cl", (4, 128, 56, 56), 2, channels_last=True), (4, 128, 28, 28)),
    Gradient("x", Resize("shrink_dx", (4, 3, 301, 401), (112, 150), "bicubic", antialias=True), (4, 3, 112, 150)),
    Gradient("grid", Sample("rotate_dgrid", (4, 3, 256, 256), (224, 224), "rotate"), (4, 3, 224, 224)),
]
