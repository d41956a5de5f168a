"""Shows how Sfumato's time and memory grow with the image and with threads, on full-size seeded SD 1.5."""

import argparse
import functools
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import sfumato
from bench.limits import GIBIBYTE, within

SIDES = [256, 512, 768, 1024]
HUGE_SIDE = 1536
ROUNDS = 3
# A shared machine's speed drifts by this much even against a peak that is measured in the same run.
DRIFT = 1.1

Bench = Callable[..., Any]


def denoiser_of(report: Any) -> Any:
    return next(graph for graph in report["profile"]["graphs"] if graph["name"] == "denoiser")


def check_sizes(bench: Bench) -> list[bool]:
    print("| Size | Guided step | Its GFLOP/s | VAE decode | Peak memory |\n|---|---|---|---|---|")
    reports = {}
    for side in [*SIDES, HUGE_SIDE]:
        report = reports[side] = bench(side, 3 if side <= 512 else 1, 2, "--profile")
        seconds = report["seconds"]
        times = f"{seconds['step']:.1f} s | {denoiser_of(report)['gflops']:.0f} | {seconds['decode']:.1f} s"
        print(f"| {side}x{side} | {times} | {report['peak_memory_bytes'] / GIBIBYTE:.2f} GiB |", flush=True)

    share = {side: denoiser_of(report)["share_of_peak"] for side, report in reports.items()}
    per_pixel = {side: report["peak_memory_bytes"] / side**2 for side, report in reports.items()}
    first, last = SIDES[0], SIDES[-1]
    return [
        *(within(f"time for each flop, {side} over {first}", share[first] / share[side], DRIFT) for side in SIDES[1:]),
        within(f"memory for each pixel, {HUGE_SIDE} over {last}", per_pixel[HUGE_SIDE] / per_pixel[last], 1),
    ]


def check_threads(bench: Bench) -> list[bool]:
    shortfalls = []
    for _ in range(ROUNDS):
        one, two = (bench(512, 1, threads, "--profile") for threads in (1, 2))
        gain = one["seconds"]["step"] / two["seconds"]["step"]
        peak_gain = two["profile"]["peak_gflops"] / one["profile"]["peak_gflops"]
        print(f"A second thread makes a step {gain:.2f} times as fast, and the peak test {peak_gain:.2f}.", flush=True)
        shortfalls.append(1 - gain / peak_gain)
    return [within("share of the peak test's gain that a step misses", statistics.median(shortfalls), 0.1)]


def main() -> None:
    checks = {"sizes": check_sizes, "threads": check_threads}
    parser = argparse.ArgumentParser(prog="python3 -m bench.scaling", description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks), help="default: both")
    sfumato.add_path_arguments(parser)
    arguments = parser.parse_args()
    program = arguments.sfumato.absolute()
    model = sfumato.seeded_model(program, arguments.work, "sd15")
    with tempfile.TemporaryDirectory() as cache:
        bench = functools.partial(sfumato.bench, program, Path(cache), model)
        verdicts = [verdict for name in arguments.checks for verdict in checks[name](bench)]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
