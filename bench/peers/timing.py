"""Times a peer's networks, and checks that they compute what PyTorch does."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.workload import Measurement, Workload

# Of the output's deviation. Rounding in f32 stays far below this, and bf16 or f16 arithmetic goes above it.
TOLERANCE = 1e-3

Network = Callable[[list[Any]], Any]


def peak_memory_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _median_seconds(workload: Workload, name: str, network: Network, runs: int) -> float:
    *inputs, expected = np.load(workload.folder_for(name) / f"{name}.npz").values()
    error = np.abs(network(inputs) - expected).max() / expected.std()  # This run is also the warm-up.
    if not error <= TOLERANCE:
        sys.exit(f"The {name} differs from PyTorch's by {error:.1e} of its deviation, so it is not the same f32 job.")
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        network(inputs)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_networks(workload: Workload, version: str, load: Callable[[str], Network]) -> Measurement:
    """Networks stay loaded, as in a pipeline. The peer is spared the text encoder, the sampler, and adding a
    ControlNet's residuals. Its memory is that of text to image."""

    def time_all(names: list[str]) -> dict[str, float]:
        loaded = {name: load(name) for name in names}
        runs = {"unet": workload.steps, "controlnet": workload.steps}
        return {name: _median_seconds(workload, name, loaded[name], runs.get(name, 1)) for name in names}

    seconds = time_all(workload.networks[:2])
    peak = peak_memory_bytes()
    seconds |= time_all(workload.networks[2:])
    controlled = seconds["unet"] + seconds["controlnet"] if "controlnet" in seconds else None
    return Measurement(version, seconds["unet"], seconds.get("decoder"), peak, seconds.get("encoder"), controlled)
