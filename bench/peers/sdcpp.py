"""stable-diffusion.cpp as it comes. It keeps an fp16 file's precision, and its output is not checked."""

import statistics
import time
from importlib.metadata import version

from stable_diffusion_cpp import StableDiffusion

from bench.peers.timing import peak_memory_bytes
from bench.workload import Measurement, Workload


def prepare(workload: Workload) -> None:
    """It reads the checkpoint as it is."""


def measure(workload: Workload) -> Measurement:
    model = StableDiffusion(str(workload.model), n_threads=workload.threads, vae_decode_only=True, verbose=False)
    ends: list[float] = []

    def note_progress(step: int, _steps: int, _seconds: float) -> None:
        if step > 0:
            ends.append(time.perf_counter())

    # The first step is the warm-up, and whatever follows the last is the decode.
    model.generate_image(
        "a lighthouse at dusk",
        width=workload.size,
        height=workload.size,
        sample_method="euler",
        sample_steps=workload.steps + 1,
        progress_callback=note_progress,
    )
    decode = time.perf_counter() - ends[-1]
    step = statistics.median(ends[-i] - ends[-i - 1] for i in range(1, workload.steps + 1))
    return Measurement(f"(Python package {version('stable-diffusion-cpp-python')})", step, decode, peak_memory_bytes())
