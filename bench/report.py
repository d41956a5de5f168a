"""The benchmark's table."""

import statistics

from bench.workload import Measurement

OURS = "sfumato"
TITLES = {
    OURS: "Sfumato",
    "openvino": "OpenVINO",
    "onnxruntime": "ONNX Runtime",
    "pytorch": "PyTorch",
    "sdcpp": "stable-diffusion.cpp",
}


def _speed_up(theirs: list[float], ours: list[float]) -> str:
    """Machines drift, so each time is compared only with ours from the same round."""
    ratios = [peer / us for peer, us in zip(theirs, ours, strict=True)]
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{statistics.median(ratios):.2f}x{spread}"


def table(results: dict[str, list[Measurement]]) -> str:
    """Markdown: median times over the rounds, and the highest peak of memory."""
    steps = {name: [run.step_seconds for run in runs] for name, runs in results.items()}
    decodes = {name: [run.decode_seconds for run in runs] for name, runs in results.items()}
    rows = [["", "Guided step", "VAE decode", "Peak memory", "Our speed-up, step", "Our speed-up, decode"], ["---"] * 6]
    for name, runs in results.items():
        rows.append(
            [
                f"{TITLES[name]} {runs[0].version}",
                *(f"{statistics.median(times[name]):.2f} s" for times in (steps, decodes)),
                f"{max(run.peak_memory_bytes for run in runs) / 2**30:.2f} GiB",
                *("" if name == OURS else _speed_up(times[name], times[OURS]) for times in (steps, decodes)),
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
