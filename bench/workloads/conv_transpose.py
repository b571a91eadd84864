"""Transposed convolution: name, input shape, weight shape, options."""

from bench.kinds import ConvTranspose

CORE = [
    ConvTranspose("unet_up", (1, 256, 64, 64), (256, 128, 2, 2), stride=2),
    ConvTranspose("dcgan_mid", (16, 256, 8, 8), (256, 128, 4, 4), stride=2, padding=1),
    ConvTranspose("dcgan_rgb", (16, 64, 32, 32), (64, 3, 4, 4), stride=2, padding=1),
    ConvTranspose("cyclegan_up", (1, 128, 128, 128), (128, 64, 3, 3), stride=2, padding=1, output_padding=1),
    ConvTranspose("cyclegan_up_cl", (1, 128, 128, 128), (128, 64, 3, 3), stride=2, padding=1, output_padding=1, channels_last=True),
    ConvTranspose("fsrcnn_x3", (1, 56, 128, 128), (56, 1, 9, 9), stride=3, padding=4, output_padding=2),
    ConvTranspose("fcn_bilinear_x8", (1, 21, 64, 64), (21, 1, 16, 16), stride=8, padding=4, groups=21),
    ConvTranspose("vocoder_x8", (1, 256, 512), (256, 128, 16), stride=8, padding=4),
    ConvTranspose("vocoder_x2", (1, 64, 32768), (64, 32, 4), stride=2, padding=1),
    ConvTranspose("inverse_stft", (1, 1026, 224), (1026, 1, 1024), stride=256),
    ConvTranspose("depthwise_x2", (1, 1090, 400), (1090, 1, 3), stride=2, padding=1, output_padding=1, groups=1090),
    ConvTranspose("unet3d_up", (1, 64, 16, 32, 32), (64, 32, 2, 2, 2), stride=2),
    ConvTranspose("vnet_up_k4", (1, 32, 16, 16, 16), (32, 16, 4, 4, 4), stride=2, padding=1),
    ConvTranspose("dcgan_mid_f64", (16, 256, 8, 8), (256, 128, 4, 4), stride=2, padding=1, dtype="float64"),
    ConvTranspose("unet_up_f16", (1, 256, 64, 64), (256, 128, 2, 2), stride=2, dtype="float16"),
    ConvTranspose("dcgan_mid_bf16", (16, 256, 8, 8), (256, 128, 4, 4), stride=2, padding=1, dtype="bfloat16"),
]

EXTRA = [
    ConvTranspose("up_odd", (3, 45, 37, 53), (45, 29, 3, 3), stride=2, padding=1),
    ConvTranspose("up_x3_k5", (1, 48, 50, 70), (48, 24, 5, 5), stride=3, padding=1),
    ConvTranspose("up_dilated", (2, 64, 40, 40), (64, 64, 3, 3), padding=2, dilation=2),
    ConvTranspose("up_grouped", (2, 128, 28, 28), (128, 16, 4, 4), stride=2, padding=1, groups=8),
    ConvTranspose("up_depthwise_cl", (1, 96, 56, 56), (96, 1, 4, 4), stride=2, padding=1, groups=96, channels_last=True),
    ConvTranspose("dcgan_rgb_cl", (16, 64, 32, 32), (64, 3, 4, 4), stride=2, padding=1, channels_last=True),
    ConvTranspose("up_tiny_image", (1, 1024, 4, 4), (1024, 512, 4, 4), stride=2, padding=1),
    ConvTranspose("vocoder_x5", (2, 96, 1001), (96, 48, 11), stride=5, padding=3),
    ConvTranspose("up3d_odd_cl", (1, 24, 9, 21, 19), (24, 12, 3, 3, 3), stride=(1, 2, 2), padding=1, channels_last=True),
]
