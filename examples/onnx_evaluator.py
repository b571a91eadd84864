"""Time ONNX's reference evaluator on real networks, with its own operators and with fastconv's.

Usage: python examples/onnx_evaluator.py
"""

import time

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx.reference import ReferenceEvaluator

from fastconv.onnx import OPS

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
ENCODER = "Xenova/all-MiniLM-L6-v2"
FRAMES, TOKENS = 32, 128

Network = tuple[onnx.ModelProto, dict[str, np.ndarray]]  # with its inputs


def piper_decoder(rng: np.random.Generator) -> Network:
    """Cut the HiFi-GAN out of a Piper voice: 20 Conv and 3 ConvTranspose nodes."""
    model = onnx.load(hf_hub_download(*VOICE))
    frames, audio = "/Mul_7_output_0", "/dec/Tanh_output_0"
    model.graph.output.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3)
        for name in (frames, audio)
    )
    decoder = onnx.utils.Extractor(model).extract_model([frames], [audio])
    return decoder, {frames: rng.standard_normal((1, 192, FRAMES), np.float32)}


def minilm(rng: np.random.Generator, file: str) -> Network:
    ids = rng.integers(1000, 30_000, (1, TOKENS))
    masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    model = onnx.load(hf_hub_download(ENCODER, f"onnx/{file}"))
    # The evaluator has no DequantizeLinear before opset 19.
    return onnx.version_converter.convert_version(model, 19), {"input_ids": ids} | masks


def timed(network: Network, new_ops: list | None) -> tuple[np.ndarray, float]:
    """Return the first output, and the best time among as many runs as start within a second."""
    model, inputs = network
    evaluator, times = ReferenceEvaluator(model, new_ops=new_ops), []
    while sum(times) < 1:
        start = time.perf_counter()
        outputs = evaluator.run(None, inputs)
        times.append(time.perf_counter() - start)
    return outputs[0], min(times)


def compare(name: str, network: Network, tolerance: float) -> None:
    (result, ours), (expected, theirs) = timed(network, OPS), timed(network, None)
    difference = np.linalg.norm(result - expected) / np.linalg.norm(expected)
    print(f"{name:16}{1e3 * theirs:10.1f}{1e3 * ours:14.1f}{theirs / ours:10.1f}{difference:12.0e}")
    assert result.shape == expected.shape and difference < tolerance


def main() -> None:
    rng = np.random.default_rng(0)
    print(f"{'':16}{'ONNX, ms':>10}{'fastconv, ms':>14}{'speed-up':>10}{'difference':>12}")
    compare("Piper decoder", piper_decoder(rng), 1e-4)
    compare("MiniLM, float32", minilm(rng, "model.onnx"), 1e-4)
    # It quantises between its layers, so a float's last bit can tip a value to the next level.
    compare("MiniLM, int8", minilm(rng, "model_quantized.onnx"), 0.1)


if __name__ == "__main__":
    main()
