"""Holds Sfumato to its limits on memory and starting up, with full-size seeded models."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from bench import sfumato

GIBIBYTE = 2**30
# The limits are stated for two cores. More threads compile sooner, and each needs some memory.
THREADS = min(2, len(os.sched_getaffinity(0)))


def within(what: str, value: float, limit: float) -> bool:
    print(f"{'ok    ' if value <= limit else 'FAILED'} {what}: {value:.3g}, at most {limit}", flush=True)
    return value <= limit


def check_sd15(program: Path, work: Path, cache: Path) -> list[bool]:
    cold = sfumato.bench(program, cache, sfumato.seeded_model(program, work, "sd15"), 512, 1, THREADS)
    start = time.perf_counter()
    warm = sfumato.bench(program, cache, sfumato.seeded_model(program, work, "sd15"), 512, 1, THREADS)["seconds"]
    starting = time.perf_counter() - start - warm["step"] - warm["decode"]
    other = sfumato.bench(program, cache, sfumato.seeded_model(program, work, "sd15", seed=1), 512, 1, THREADS)
    lora = sfumato.seeded_model(program, work, "sd15", lora=True)
    adapted = sfumato.bench(
        program, cache, sfumato.seeded_model(program, work, "sd15"), 512, 1, THREADS, "--lora", lora
    )
    return [
        within("SD 1.5, seconds for a cold compile", cold["seconds"]["compile"], 8),
        within("SD 1.5, seconds from a warm start to the first step", starting, 3),
        within("SD 1.5 at 512x512, GiB resident", cold["peak_memory_bytes"] / GIBIBYTE, 2.5),
        within("SD 1.5 with other weights, kernels compiled", other["kernels_compiled"], 0),
        within("SD 1.5 with a LoRA, kernels compiled", adapted["kernels_compiled"], 0),
        within("SD 1.5, seconds to switch to a LoRA of rank 32", adapted["seconds"]["lora_switch"], 3),
    ]


def check_sdxl(program: Path, work: Path, cache: Path) -> list[bool]:
    cold = sfumato.bench(program, cache, sfumato.seeded_model(program, work, "sdxl"), 1024, 1, THREADS)
    return [within("SDXL at 1024x1024, GiB resident", cold["peak_memory_bytes"] / GIBIBYTE, 10)]


def main() -> None:
    checks = {"sd15": check_sd15, "sdxl": check_sdxl}
    parser = argparse.ArgumentParser(prog="python3 -m bench.limits", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=checks, default=list(checks), help="default: both")
    sfumato.add_path_arguments(parser)
    arguments = parser.parse_args()
    verdicts = []
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as cache:
            verdicts += checks[name](arguments.sfumato.absolute(), arguments.work, Path(cache))
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
