"""ONNX Runtime, with static shapes and all of its graph optimisations."""

from pathlib import Path
from typing import Any

import onnxruntime

from bench.peers.timing import Network, measure_networks
from bench.workload import Measurement, Workload


def prepare(workload: Workload) -> None:
    import torch  # PyTorch must not count in the measurement.

    from bench.peers import networks

    def export(module: Any, inputs: tuple[Any, ...], folder: Path) -> None:
        torch.onnx.export(module, inputs, folder / "model.onnx", external_data=True, verbose=False)

    networks.convert(workload, "onnx", export)


def measure(workload: Workload) -> Measurement:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = workload.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL

    def load(name: str) -> Network:
        path = workload.folder_for(name) / f"onnx-{name}" / "model.onnx"
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]
        return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]

    return measure_networks(workload, onnxruntime.__version__, load)
