"""Runs the project's own programs."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from bench import environment
from bench.environment import ROOT

DEFAULT_PROGRAM = ROOT / "build" / "bin" / "sfumato"


def add_path_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sfumato", type=Path, default=DEFAULT_PROGRAM, help="with seeded_model beside it")
    parser.add_argument("--work", type=Path, default=environment.DEFAULT_WORK_FOLDER, help="keeps the models")


def seeded_model(program: Path, work: Path, name: str, seed: int = 0, lora: bool = False) -> Path:
    """A full-size fp16 checkpoint or its LoRA in `work`, made by the generator beside `program` unless it is there."""
    path = work / f"{name}{'-lora' if lora else ''}{f'-seed{seed}' if seed else ''}.safetensors"
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        generator = program.with_name("seeded_model")
        flags = ["--seed", str(seed), *(["--lora", "kohya"] if lora else [])]
        subprocess.run([generator, name, path, *flags], check=True, stdout=sys.stderr)
    return path


def bench(program: Path, cache: Path, model: Path, size: int, steps: int, threads: int, *flags: object) -> Any:
    """The command's JSON report, with `cache` as the kernel cache. An empty one has no tuning records either."""
    command = [program, "bench", "-m", model, "-W", size, "-H", size, "--steps", steps, "--threads", threads, "--json"]
    variables = {**os.environ, "SFUMATO_CACHE": str(cache), "SFUMATO_DEVICE": "cpu"}
    return json.loads(subprocess.check_output(list(map(str, [*command, *flags])), env=variables))
