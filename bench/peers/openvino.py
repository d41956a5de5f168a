"""OpenVINO, with static shapes and its latency preset."""

from pathlib import Path
from typing import Any

import openvino

from bench.peers.timing import Network, measure_networks
from bench.workload import Measurement, Workload


def prepare(workload: Workload) -> None:
    import torch  # PyTorch must not count in the measurement.

    from bench.peers import networks

    def export(module: Any, inputs: tuple[Any, ...], folder: Path) -> None:
        # Tracing runs the network several times, so it is given a corner of each image.
        corners = tuple(x[..., : x.shape[2] // 8, : x.shape[3] // 8] if x.dim() == 4 else x for x in inputs)
        traced = torch.jit.trace(module, corners, check_trace=False)
        model = openvino.convert_model(traced, example_input=corners, input=[list(x.shape) for x in inputs])
        openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)

    networks.convert(workload, "openvino", export)


def measure(workload: Workload) -> Measurement:
    core = openvino.Core()
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": workload.threads,
        "INFERENCE_PRECISION_HINT": "f32",  # It would choose bf16 where the processor has that.
        "ENABLE_HYPER_THREADING": True,  # Else it may run fewer threads than it was given.
    }

    def load(name: str) -> Network:
        compiled = core.compile_model(workload.folder_for(name) / f"openvino-{name}" / "model.xml", "CPU", settings)
        if (threads := compiled.get_property("INFERENCE_NUM_THREADS")) != workload.threads:
            raise SystemExit(f"OpenVINO would run {threads} threads, not {workload.threads}. Pass --threads {threads}.")
        request = compiled.create_infer_request()
        return lambda inputs: request.infer(inputs, share_outputs=True)[0]

    return measure_networks(workload, openvino.__version__.split("-")[0], load)
