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
JOBS = {
    "step_seconds": "Guided step",
    "decode_seconds": "VAE decode",
    "encode_seconds": "VAE encode",
    "controlled_step_seconds": "Step with a ControlNet",
}


def _speed_up(theirs: list[float], ours: list[float]) -> str:
    """Machines drift, so each time is compared only with ours from the same round."""
    ratios = [peer / us for peer, us in zip(theirs, ours, strict=True)]
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{statistics.median(ratios):.2f}x{spread}"


def times_by_job(results: dict[str, list[Measurement]]) -> dict[str, dict[str, list[float]]]:
    """For each job that a peer did, the seconds of every runtime that did it, round by round."""
    jobs = {
        job: {name: [getattr(run, field) for run in runs] for name, runs in results.items() if getattr(runs[0], field)}
        for field, job in JOBS.items()
    }
    return {job: times for job, times in jobs.items() if len(times) > 1}


def table(results: dict[str, list[Measurement]]) -> str:
    """Markdown: median times over the rounds with our speed-up over each peer, and the highest peak of memory."""

    def cell(times: dict[str, list[float]], name: str) -> str:
        if name not in times:
            return ""
        seconds = f"{statistics.median(times[name]):.2f} s"
        return seconds if name == OURS else f"{seconds}, {_speed_up(times[name], times[OURS])}"

    rows = [["", *(f"{TITLES[name]} {runs[0].version}" for name, runs in results.items())]]
    rows.append(["---"] * len(rows[0]))
    rows += [[job, *(cell(times, name) for name in results)] for job, times in times_by_job(results).items()]
    peaks = (max(run.peak_memory_bytes for run in runs) for runs in results.values())
    rows.append(["Peak memory", *(f"{peak / 2**30:.2f} GiB" for peak in peaks)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
