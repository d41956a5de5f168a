"""OpenVINO, with static shapes and its latency preset."""

from pathlib import Path
from typing import Any

import openvino

from bench.peers.timing import Network, measure_networks
from bench.workload import Measurement, Workload


def prepare(workload: Workload) -> None:
    from bench.peers import networks  # Brings in PyTorch, which must not count in the measurement.

    def export(module: Any, inputs: tuple[Any, ...], folder: Path) -> None:
        model = openvino.convert_model(module, example_input=inputs, input=[list(x.shape) for x in inputs])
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
        compiled = core.compile_model(workload.converted / f"openvino-{name}" / "model.xml", "CPU", settings)
        if (threads := compiled.get_property("INFERENCE_NUM_THREADS")) != workload.threads:
            raise SystemExit(f"OpenVINO would run {threads} threads, not {workload.threads}. Pass --threads {threads}.")
        request = compiled.create_infer_request()
        return lambda inputs: request.infer(inputs, share_outputs=True)[0]

    return measure_networks(workload, openvino.__version__.split("-")[0], load)
