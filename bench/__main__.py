"""Times Sfumato and its peers on one checkpoint at f32, taking turns so that all meet the same machine."""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import environment, report, sfumato
from bench.report import JOBS, OURS, TITLES
from bench.workload import Measurement, Workload

PICTURE = environment.ROOT / "docs" / "demo.png"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("-m", "--model", type=Path, help="an SD 1.x or SDXL .safetensors file (default: full-size seeded weights)")
    add("--seeded", choices=["sd15", "sdxl"], default="sd15", help="which, without -m (default: sd15)")
    add("--controlnet", type=Path, help="an SD 1.x ControlNet, to time with the VAE encoder (default: a seeded one)")
    add("--text-to-image", action="store_true", help="leave out the VAE encoder and the ControlNet")
    add(
        "--peers",
        nargs="+",
        choices=[name for name in TITLES if name != OURS],
        default=["openvino", "onnxruntime", "pytorch"],
        help="default: all but sdcpp, which takes minutes to build and to run",
    )
    add("--rounds", type=positive, default=3, help="turns for each runtime (default: 3)")
    add("--steps", type=positive, default=3, help="timed steps in a turn (default: 3)")
    add("--size", type=positive, default=512, help="the image's side, a multiple of 64 (default: 512)")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="default: every core")
    add("--sfumato", type=Path, default=sfumato.DEFAULT_PROGRAM, help="the program (default: the one `make` builds)")
    add("--python", type=Path, help="a Python that has the peers (default: install them in the work folder)")
    add("--work", type=Path, default=environment.DEFAULT_WORK_FOLDER, help="keeps the peers and converted models")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    add("--chart", type=Path, metavar="FILE", help="also draw the times, as .svg or .png")
    arguments = parser.parse_args()
    if arguments.size % 64:
        parser.error("--size must be a multiple of 64")
    for path in filter(None, [arguments.model, arguments.controlnet, arguments.sfumato, arguments.python]):
        if not path.is_file():
            parser.error(f"there is no file {path}")
    return arguments


def run_peer(python: Path, action: str, peer: str, workload: Workload) -> str:
    command = [str(python), "-m", "bench.peers", action, peer, workload.to_json()]
    return subprocess.check_output(command, cwd=environment.ROOT, env=environment.offline_variables(), text=True)


def run_ours(program: Path, workload: Workload) -> tuple[Measurement, float]:
    """Also returns the seconds spent compiling. The cache is empty, so that counts towards our memory too."""
    version = subprocess.check_output([program, "--version"], text=True).split()[-1]
    with tempfile.TemporaryDirectory() as cache:
        job = (program, Path(cache), workload.model, workload.size, workload.steps, workload.threads)
        result = sfumato.bench(*job)
        seconds = result["seconds"]
        measured = Measurement(version, seconds["step"], seconds["decode"], result["peak_memory_bytes"])
        if "controlnet" in workload.networks:
            flags = ["--init-image", PICTURE, "--strength", 1, "--controlnet", workload.controlnet]
            more = sfumato.bench(*job, *flags, "--control-image", PICTURE)["seconds"]
            measured = dataclasses.replace(
                measured, encode_seconds=more["encode"], controlled_step_seconds=more["step"]
            )
    return measured, seconds["compile"]


def main() -> None:
    arguments = parse_arguments()
    program, work = arguments.sfumato.absolute(), arguments.work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    python = (arguments.python or environment.install(work, "sdcpp" in arguments.peers)).absolute()
    model = (arguments.model or sfumato.seeded_model(program, work, arguments.seeded)).absolute()
    workload = Workload(model, arguments.size, arguments.steps, arguments.threads, work)
    if not arguments.text_to_image and not workload.is_sdxl:
        controlnet = arguments.controlnet or sfumato.seeded_model(program, work, "sd15-controlnet")
        workload = dataclasses.replace(workload, controlnet=controlnet.absolute())
    for peer in arguments.peers:
        run_peer(python, "prepare", peer, workload)

    results: dict[str, list[Measurement]] = {name: [] for name in [OURS, *arguments.peers]}
    compiles = []
    for number in range(1, arguments.rounds + 1):
        for name, runs in results.items():
            if name == OURS:
                run, compile_seconds = run_ours(program, workload)
                compiles.append(compile_seconds)
            else:
                run = Measurement(**json.loads(run_peer(python, "measure", name, workload).splitlines()[-1]))
            runs.append(run)
            times = (f"{job} {getattr(run, field):.2f} s" for field, job in JOBS.items() if getattr(run, field))
            print(f"Round {number}, {TITLES[name]}: {', '.join(times)}", file=sys.stderr)

    title = f"{model.name}, {workload.size}x{workload.size}, f32, threads: {workload.threads}"
    print(f"{title}, rounds: {arguments.rounds}")
    print(f"\n{report.table(results)}\n\nSfumato's slowest cold compile: {max(compiles):.1f} s")
    if arguments.json:
        record = {"workload": workload, "cold_compile_seconds": compiles, "rounds": results}
        text = json.dumps(record, indent=2, default=lambda item: str(item) if isinstance(item, Path) else vars(item))
        arguments.json.write_text(text + "\n")
    if arguments.chart:
        times_by_job = json.dumps(report.times_by_job(results))
        command = [str(python), "-m", "bench.chart", str(arguments.chart.absolute()), title, times_by_job]
        subprocess.run(command, cwd=environment.ROOT, check=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"`{' '.join(map(str, error.cmd))}` failed with status {error.returncode}.")
