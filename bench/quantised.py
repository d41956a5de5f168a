"""Times a guided step with quantised weights, and with 8-bit arithmetic, on full-size seeded models."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from bench import sfumato
from bench.limits import GIBIBYTE, THREADS, within


class Check(NamedTuple):
    model: str
    side: int
    steps: int
    rounds: int
    flag: str
    baseline: str
    # For each of the flag's other values, the most time that a step may take, as a share of the baseline's.
    limits: dict[str, float]


CHECKS = {
    "weights": Check("sd15", 512, 2, 6, "--weights", "f16", {"q8": 1.05, "q4": 1.05}),
    "arithmetic": Check("sdxl", 1024, 1, 2, "--precision", "f32", {"int8": 1 / 1.25}),
}


def take_turns(check: Check, program: Path, model: Path) -> dict[str, list[Any]]:
    values = [check.baseline, *check.limits]
    reports: dict[str, list[Any]] = {value: [] for value in values}
    with tempfile.TemporaryDirectory() as cache:
        for turn in range(check.rounds):
            first = turn % len(values)
            for value in values[first:] + values[:first]:
                report = sfumato.bench(program, Path(cache), model, check.side, check.steps, THREADS, check.flag, value)
                reports[value].append(report)
    return reports


def run(check: Check, program: Path, work: Path) -> list[bool]:
    reports = take_turns(check, program, sfumato.seeded_model(program, work, check.model))
    print(f"| {check.flag} | Guided step | Against {check.baseline} | Loading | Peak memory |\n|---|---|---|---|---|")
    shares = {}
    for value, runs in reports.items():
        # Machines drift, so each time is compared only with the baseline's from the same round.
        pairs = zip(runs, reports[check.baseline], strict=True)
        ratios = [ours["seconds"]["step"] / usual["seconds"]["step"] for ours, usual in pairs]
        shares[value] = statistics.median(ratios)
        step, load = (statistics.median(each["seconds"][phase] for each in runs) for phase in ("step", "load"))
        memory = min(each["peak_memory_bytes"] for each in runs) / GIBIBYTE
        against = f"{shares[value]:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {value} | {step:.2f} s | {against} | {load:.1f} s | {memory:.2f} GiB |")
    return [within(f"{value}, share of a step's time", shares[value], most) for value, most in check.limits.items()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.quantised", description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS), help="default: both")
    sfumato.add_path_arguments(parser)
    arguments = parser.parse_args()
    program = arguments.sfumato.absolute()
    verdicts = [verdict for name in arguments.checks for verdict in run(CHECKS[name], program, arguments.work)]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
