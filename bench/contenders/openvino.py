"""OpenVINO, compiled for latency and sharing its input and output memory with NumPy."""

import sys

import numpy as np

from bench.contenders import Call, onnx_model
from bench.kinds import Arrays, Workload

# Importing OpenVINO reports home if this package can be imported.
sys.modules["openvino_telemetry"] = None

import openvino  # noqa: E402

VERSION = openvino.__version__.partition("-")[0]
CORE = openvino.Core()


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    model, feeds = onnx_model.build(workload, inputs)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Left alone, OpenVINO computes float32 models in bfloat16 where the CPU has it.
        "INFERENCE_PRECISION_HINT": "bf16" if workload.dtype.name == "bfloat16" else "f32",
    }
    compiled = CORE.compile_model(CORE.read_model(model), "CPU", settings)
    request = compiled.create_infer_request()
    for name, array in feeds.items():
        element_type = compiled.input(name).element_type
        request.set_tensor(name, openvino.Tensor(array.view(np.uint8), array.shape, element_type))
    dtypes = workload.result_dtype, np.int64

    def call() -> Arrays:
        results = request.infer(share_outputs=True).to_tuple()
        return tuple(result.view(dtype) for result, dtype in zip(results, dtypes))

    return call
