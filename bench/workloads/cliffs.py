"""Shapes on which a simple kernel takes many times longer than the work warrants.

Some come with a neighbour to compare with. `among` leaves out the peers that would take minutes.
"""

from bench.kinds import Affine, AvgPool, Conv, ConvTranspose, GlobalAverage, MatMul, MaxPool

ALL = [
    ConvTranspose("unpatchify_16", (1, 768, 14, 14), (768, 64, 16, 16), stride=16).among("torch", "onnxruntime"),
    ConvTranspose("project_64", (1, 100, 1, 1), (100, 3, 64, 64)).among("torch", "onnxruntime"),
    AvgPool("wide_avg_31", (1, 1, 2048, 2048), 31, stride=1, padding=15).among("opencv"),
    AvgPool("wide_avg_257", (1, 1, 2048, 2048), 257, stride=1, padding=128).among("opencv"),
    AvgPool("wide_avg_801", (1, 1, 2048, 2048), 801, stride=1, padding=400).among("opencv"),
    MaxPool("wide_max_31", (1, 1, 2048, 2048), 31, stride=1, padding=15).among("opencv"),
    MaxPool("wide_max_801", (1, 1, 2048, 2048), 801, stride=1, padding=400).among("opencv"),
    MaxPool("just_past_a_block", (1, 64, 34, 34), 3, stride=1, padding=1),
    Conv("mostly_padding", (1, 1, 100), (1, 1, 20001), padding=20000).among("numpy"),
    Conv("filter_32x32", (1, 1, 512, 512), (1, 1, 32, 32), padding=16).among("onnxruntime"),
    Conv("filter_33x33", (1, 1, 512, 512), (1, 1, 33, 33), padding=16).among("onnxruntime"),
    GlobalAverage("long_global_avg", (32, 4, 16000)),
    MatMul("thin_batch", (1000, 256, 4), (1000, 4, 5)),
    MatMul("thin_batch_bf16", (1000, 256, 4), (1000, 4, 5), dtype="bfloat16"),
    Conv("large_weights_4x4", (1, 1024, 4, 4), (1024, 1024, 3, 3), padding=1),
    ConvTranspose("narrow_up_dw", (30, 32, 14, 14), (32, 1, 4, 4), stride=2, padding=1, groups=32),
    Conv("narrow_dw_cl", (255, 8, 14, 14), (8, 1, 3, 3), padding=1, groups=8, channels_last=True),
    Affine("narrow_affine_u8", (2040, 1, 14, 14), dtype="uint8").among("opencv"),
    MatMul("narrow_i8", (20000, 8), (8, 8), dtype="int8"),
]
