"""Speak a sentence through the decoder of a Piper voice, and compare with ONNX Runtime.

The decoder is a HiFi-GAN: 3 transposed and 20 forward convolutions, from frames to samples.

Usage: python examples/piper_decoder.py
"""

import json
import timeit
import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download

import fastconv

REPOSITORY, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
OUTPUT = Path("output/piper.wav")
FRAMES, AUDIO = "/Mul_7_output_0", "/dec/Tanh_output_0"  # the decoder's input and output
# "This voice was decoded with fast convolutions."
PHONEMES = "ðɪs vˈɔɪs wʌz diːkˈoʊdᵻd wɪð fˈæst kˌɑːnvəlˈuːʃənz."  # noqa: RUF001
OPERATORS = {"Conv": fastconv.Conv, "ConvTranspose": fastconv.ConvTranspose}


def prepare_layers(graph: onnx.GraphProto) -> dict[str, Callable]:
    """Turn each of the decoder's convolutions into an operator, named like "ups.0"."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    layers = {}
    for node in graph.node:
        if node.name.startswith("/dec/") and node.op_type in OPERATORS:
            options = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
            name = node.input[1].removeprefix("dec.").removesuffix(".weight")
            layers[name] = OPERATORS[node.op_type](
                *(onnx.numpy_helper.to_array(tensors[source]) for source in node.input[1:]),
                stride=options["strides"],
                padding=options["pads"],
                dilation=options["dilations"],
                groups=options["group"],
                precision="high",
            )
    return layers


def leaky_relu(x: np.ndarray, slope: float = 0.1) -> np.ndarray:
    scaled = x * slope
    return np.maximum(x, scaled, out=scaled)


def decode(layers: dict[str, Callable], frames: np.ndarray) -> np.ndarray:
    """Turn (1, 192, T) frames into (1, 1, 256 * T) samples."""
    x = layers["conv_pre"](frames)
    for stage in range(3):
        upsampled = layers[f"ups.{stage}"](leaky_relu(x))
        activated = leaky_relu(upsampled)
        # The mean of three residual blocks, each with its own kernel size and dilations.
        x = np.zeros_like(upsampled)
        for block in range(3 * stage, 3 * stage + 3):
            branch = layers[f"resblocks.{block}.convs.0"](activated, residual=upsampled)
            x += branch
            layers[f"resblocks.{block}.convs.1"](leaky_relu(branch), residual=x, out=x)
        x /= 3
    return np.tanh(layers["conv_post"](leaky_relu(x, 0.01)))


def open_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = fastconv.get_num_threads()
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def speak(model: onnx.ModelProto, config: dict) -> list[np.ndarray]:
    """Return the frames and the audio of one run of the whole voice, which draws random noise."""
    symbols = "^_" + "_".join(PHONEMES) + "_$"
    ids = np.array([[config["phoneme_id_map"][symbol][0] for symbol in symbols]], np.int64)
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    inputs = {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32(scales)}
    return open_session(model).run([FRAMES, AUDIO], inputs)


def milliseconds(call: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(call, number=1, repeat=7))


def write_wav(samples: np.ndarray, rate: int) -> None:
    OUTPUT.parent.mkdir(exist_ok=True)
    with wave.open(str(OUTPUT), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", "not compressed"))
        file.writeframes(np.rint(32767 * samples).astype(np.int16).tobytes())


def main() -> None:
    model = onnx.load(hf_hub_download(REPOSITORY, VOICE))
    config = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
    model.graph.output.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 3)
        for name in (FRAMES, AUDIO)
    )
    frames, expected = speak(model, config)

    layers = prepare_layers(model.graph)
    audio = decode(layers, frames)
    rate, difference = config["audio"]["sample_rate"], np.abs(audio - expected).max()
    print(f"{audio.size / rate:.1f} s of speech through {len(layers)} convolutions")
    print(f"Largest difference from ONNX Runtime: {difference:.1e}")
    assert audio.shape == expected.shape and difference < 1e-4

    print(f"fastconv      {milliseconds(lambda: decode(layers, frames)):7.1f} ms")
    decoder = open_session(onnx.utils.Extractor(model).extract_model([FRAMES], [AUDIO]))
    print(f"ONNX Runtime  {milliseconds(lambda: decoder.run(None, {FRAMES: frames})):7.1f} ms")
    write_wav(audio, rate)
    print(f"Wrote {OUTPUT}")


if __name__ == "__main__":
    main()
