"""Pooling: name, input shape, kernel size, options."""

from bench.kinds import AvgPool, MaxPool, MinPool

CORE = [
    MaxPool("resnet_pool", (1, 64, 112, 112), 3, stride=2, padding=1),
    MaxPool("resnet_pool_b8_cl", (8, 64, 112, 112), 3, stride=2, padding=1, channels_last=True),
    MaxPool("vgg_pool", (4, 128, 112, 112), 2),
    MaxPool("segnet_indices", (1, 64, 180, 240), 2, return_indices=True),
    MaxPool("yolo_spp13", (1, 256, 40, 40), 13, stride=1, padding=6),
    MaxPool("photo_u8_cl", (1, 3, 1080, 1920), 2, dtype="uint8", channels_last=True),
    MaxPool("dilate_u8_15", (1, 1, 1080, 1920), 15, stride=1, padding=7, dtype="uint8"),
    MaxPool("features_i8_cl", (8, 64, 112, 112), 3, stride=2, padding=1, dtype="int8", channels_last=True),
    MaxPool("volume_pool", (1, 16, 64, 64, 64), 2),
    MaxPool("signal_pool", (16, 64, 4096), 4),
    AvgPool("inception_avg", (1, 288, 35, 35), 3, stride=1, padding=1, count_include_pad=False),
    AvgPool("densenet_avg_cl", (8, 128, 56, 56), 2, channels_last=True),
    AvgPool("global_avg", (8, 2048, 7, 7), 7),
    AvgPool("box_31", (1, 1, 1024, 1024), 31, stride=1, padding=15),
    AvgPool("volume_avg", (1, 4, 96, 96, 96), 3, stride=2, padding=1, ceil_mode=True),
]

EXTRA = [
    MaxPool("max_odd", (3, 37, 111, 93), 3, stride=2, ceil_mode=True),
    MaxPool("max_5_stride3", (2, 32, 150, 150), 5, stride=3, padding=2),
    MaxPool("max_dilated", (1, 64, 96, 96), 3, stride=1, dilation=2),
    MaxPool("yolo_spp5_cl", (1, 256, 40, 40), 5, stride=1, padding=2, channels_last=True),
    MaxPool("max_indices_cl", (1, 64, 112, 112), 3, stride=2, padding=1, return_indices=True, channels_last=True),
    AvgPool("avg_odd", (3, 37, 111, 93), (3, 2)),
    AvgPool("avg_photo_cl", (1, 3, 1080, 1920), 4, channels_last=True),
    AvgPool("avg_photo_u8_cl", (1, 3, 1080, 1920), 2, dtype="uint8", channels_last=True),
    MaxPool("max_small_planes", (8, 512, 14, 14), 3, stride=2, padding=1),
    AvgPool("global_avg_cl", (8, 2048, 7, 7), 7, channels_last=True),
    AvgPool("avg_signal", (8, 32, 10007), 5, stride=3, padding=2),
    MinPool("erode_u8_5", (1, 1, 1080, 1920), 5, stride=1, padding=2, dtype="uint8"),
    MinPool("erode_volume", (1, 1, 96, 96, 96), 3, stride=1, padding=1),
    MaxPool("window_max_7", (1, 1, 1024, 1024), 7, stride=1, padding=3),
    MaxPool("window_max_31", (1, 1, 1024, 1024), 31, stride=1, padding=15),
    AvgPool("window_avg_7", (1, 1, 1024, 1024), 7, stride=1, padding=3),
    AvgPool("window_avg_31", (1, 1, 1024, 1024), 31, stride=1, padding=15),
    MaxPool("window_max_7_u8", (1, 1, 1024, 1024), 7, stride=1, padding=3, dtype="uint8"),
    MaxPool("window_max_31_u8", (1, 1, 1024, 1024), 31, stride=1, padding=15, dtype="uint8"),
    AvgPool("window_avg_7_u8", (1, 1, 1024, 1024), 7, stride=1, padding=3, dtype="uint8"),
    AvgPool("window_avg_31_u8", (1, 1, 1024, 1024), 31, stride=1, padding=15, dtype="uint8"),
]
