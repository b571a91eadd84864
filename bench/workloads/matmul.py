"""Matrix products: name, the shapes of a and b as stored, options."""

from bench.kinds import MatMul

CORE = [
    MatMul("square_1024", (1024, 1024), (1024, 1024)),
    MatMul("square_128", (128, 128), (128, 128)),
    MatMul("bert_ffn", (128, 768), (768, 3072)),
    MatMul("one_row", (1, 2048), (2048, 2048)),
    MatMul("attention", (96, 128, 64), (96, 64, 128)),
    MatMul("tiny_batch", (100000, 4, 4), (100000, 4, 4)),
    MatMul("square_512_f64", (512, 512), (512, 512), dtype="float64"),
    MatMul("square_512_f16", (512, 512), (512, 512), dtype="float16"),
    MatMul("square_512_bf16", (512, 512), (512, 512), dtype="bfloat16"),
    MatMul("square_512_i8", (512, 512), (512, 512), dtype="int8"),
    MatMul("square_256_i32", (256, 256), (256, 256), dtype="int32"),
]

EXTRA = [
    MatMul("square_512", (512, 512), (512, 512)),
    MatMul("axes_at_512", (512, 512), (512, 512), axes=(1, 0, 0, 1, 0, 1)),
    MatMul("axes_bt_512", (512, 512), (512, 512), axes=(0, 1, 1, 0, 0, 1)),
    MatMul("axes_ct_512", (512, 512), (512, 512), axes=(0, 1, 0, 1, 1, 0)),
    MatMul("view_at_512", (512, 512), (512, 512), axes=(1, 0, 0, 1, 0, 1), views=True),
    MatMul("view_bt_512", (512, 512), (512, 512), axes=(0, 1, 1, 0, 0, 1), views=True),
    MatMul("permuted_2x512", (512, 2, 512), (512, 2, 512), axes=(0, 2, 2, 0, 1, 2)),
    MatMul("axes_at_1024", (1024, 1024), (1024, 1024), axes=(1, 0, 0, 1, 0, 1)),
    MatMul("axes_bt_1024", (1024, 1024), (1024, 1024), axes=(0, 1, 1, 0, 0, 1)),
    MatMul("axes_ct_1024", (1024, 1024), (1024, 1024), axes=(0, 1, 0, 1, 1, 0)),
    MatMul("view_at_1024", (1024, 1024), (1024, 1024), axes=(1, 0, 0, 1, 0, 1), views=True),
    MatMul("view_bt_1024", (1024, 1024), (1024, 1024), axes=(0, 1, 1, 0, 0, 1), views=True),
    MatMul("permuted_2x1024", (1024, 2, 1024), (1024, 2, 1024), axes=(0, 2, 2, 0, 1, 2)),
    MatMul("one_column", (2048, 2048), (2048, 1)),
    MatMul("tall_thin", (100000, 32), (32, 16)),
    MatMul("deep_k", (32, 65536), (65536, 32)),
    MatMul("few_rows", (8, 2048), (2048, 2048)),
    MatMul("product_odd", (517, 331), (331, 743)),
    MatMul("batch_odd", (500, 17, 23), (500, 23, 13)),
]
