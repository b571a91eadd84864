"""Forward convolution: name, input shape, weight shape, options."""

from bench.kinds import Conv, LongFilter, ResNet50

CORE = [
    Conv("resnet_stem", (1, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3),
    Conv("resnet_3x3_56", (1, 64, 56, 56), (64, 64, 3, 3), padding=1),
    Conv("resnet_3x3_14_b8_cl", (8, 256, 14, 14), (256, 256, 3, 3), padding=1, channels_last=True),
    Conv("resnet_1x1", (1, 256, 56, 56), (64, 256, 1, 1)),
    Conv("mobilenet_dw", (1, 144, 56, 56), (144, 1, 3, 3), padding=1, groups=144),
    Conv("mobilenet_dw_cl", (1, 144, 56, 56), (144, 1, 3, 3), padding=1, groups=144, channels_last=True),
    Conv("image_filter_5x5", (1, 1, 1080, 1920), (1, 1, 5, 5), padding=2),
    Conv("vocoder_res", (1, 64, 8192), (64, 64, 7), padding=9, dilation=3),
    Conv("unet3d_3x3x3", (1, 16, 32, 32, 32), (32, 16, 3, 3, 3), padding=1),
]

EXTRA = [
    Conv("conv_odd", (3, 37, 45, 61), (53, 37, 3, 3), padding=1),
    Conv("conv_stride2", (1, 128, 56, 56), (128, 128, 3, 3), stride=2, padding=1),
    Conv("resnext_grouped", (2, 256, 28, 28), (256, 8, 3, 3), padding=1, groups=32),
    Conv("resnet_stem_cl", (1, 3, 224, 224), (64, 3, 7, 7), stride=2, padding=3, channels_last=True),
    Conv("resnet_1x1_cl", (1, 256, 56, 56), (64, 256, 1, 1), channels_last=True),
    Conv("conv_tiny_image", (1, 512, 7, 7), (512, 512, 3, 3), padding=1),
    Conv("efficientnet_dw5", (2, 240, 29, 29), (240, 1, 5, 5), stride=2, padding=2, groups=240),
    Conv("vocoder_out", (1, 32, 65536), (1, 32, 7), padding=3),
]

LONG = [
    LongFilter("psf_31", (1024, 1024), (31, 31)),
    LongFilter("psf_101", (1024, 1024), (101, 101)),
    LongFilter("psf_volume", (96, 160, 160), (21, 21, 21)),
    LongFilter("fir_1025", (1000000,), (1025,)),
    LongFilter("reverb", (480000,), (48001,)),
]

LONG_EXTRA = [
    LongFilter("reverb_32_channels", (1, 32, 48000), (32, 32, 2048), groups=1),
    LongFilter("long_depthwise", (2, 128, 8192), (128, 1, 1023), groups=128),
    LongFilter("psf_odd", (731, 1153), (45, 63)),
]

NETWORK = [
    ResNet50("resnet50"),
    ResNet50("resnet50_cl", channels_last=True),
]
