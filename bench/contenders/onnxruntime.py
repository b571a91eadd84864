"""ONNX Runtime, with every graph optimisation and the weights as constants."""

import onnxruntime

from bench.contenders import Call, onnx_model
from bench.kinds import Arrays, Workload

VERSION = onnxruntime.__version__

onnxruntime.disable_telemetry_events()


def prepare(workload: Workload, inputs: Arrays, threads: int) -> Call:
    model, feeds = onnx_model.build(workload, inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # a refusal is an exception, and needs no log line too
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: tuple(session.run(None, feeds))
