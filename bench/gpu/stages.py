"""Each check and measurement."""

import json
import math
import os
import re
from typing import Any

from bench.environment import ROOT
from bench.gpu.memory import watch_memory
from bench.gpu.plan import Model, Plan
from bench.gpu.session import Failure, Session

PICTURES = ROOT / "tests" / "oracle" / "pictures"
PEERS = {"conv": "cuDNN", "linear": "cuBLAS", "geglu": "cuBLAS, without the gate", "attention": "PyTorch's attention"}


def find_gpu(session: Session) -> None:
    listing = json.loads(session.program("sfumato", "devices", "--json"))
    gpus = [device for device in listing["devices"] if device["name"].startswith("cuda")]
    if not gpus:
        raise Failure(next(each["reason"] for each in listing["unavailable"] if each["name"] == "cuda"))
    cores = len(os.sched_getaffinity(0))
    session.report.verdict("GPU", True, f"{gpus[0]['description']}, {gpus[0]['driver']}, with {cores} cores")


def write_model(session: Session, model: Model) -> None:
    session.program("seeded_model", model.name, session.work / model.name, "--folder")


def conformance(session: Session, precision: str) -> None:
    output = session.program("test_cuda", f"--gtest_filter=Conformance.*/gpu_{precision}")
    passed = re.findall(r"\[  PASSED  \] ([1-9]\d* tests?)", output)
    session.report.verdict(f"Conformance at {precision}", bool(passed) and "SKIPPED" not in output, "".join(passed))


def picture(session: Session, name: str) -> None:
    from PIL import Image  # Only the GPU's machine needs it.

    case = next(case for case in json.loads((PICTURES / "cases.json").read_text()) if case["name"] == name)
    model, drawn = session.work / f"picture-{name}.safetensors", session.work / f"{name}.png"
    session.program("seeded_model", case["model"], model)
    session.sfumato("generate", "-m", model, "--precision", "f32", "-o", drawn, *case["args"])
    pairs = list(zip(Image.open(drawn).convert("RGB").tobytes(), (PICTURES / f"{name}.rgb").read_bytes(), strict=True))
    error = sum((ours - theirs) ** 2 for ours, theirs in pairs) / len(pairs)
    decibels = 10 * math.log10(255**2 / error) if error else math.inf
    session.report.verdict(f"Small {name} at f32 against diffusers, 50 dB", decibels >= 50, f"{decibels:.1f} dB")


def verify(session: Session, model: Model, size: int) -> None:
    found = session.sfumato("verify", "-m", session.work / model.name, "-W", size, "-H", size)
    operations = sum(graph["operations"] for graph in found["graphs"])
    worst = max(graph["worst_error"] for graph in found["graphs"])
    session.report.verdict(f"verify {model.name}", found["passed"], f"{operations} operations, at worst {worst:.1e}")


def _bench(session: Session, plan: Plan, model: Model, *flags: str) -> Any:
    """Each model has a kernel cache of its own, so its first run is cold."""
    request = ["-W", model.size, "-H", model.size, "--steps", plan.steps, "--sampler", "euler"]
    return session.sfumato("bench", "-m", session.work / model.name, *request, *flags, cache=f"cache-{model.name}")


def limits(session: Session, plan: Plan, model: Model) -> None:
    cold, taken = watch_memory(lambda: _bench(session, plan, model, *model.memory_flags), session.driver_library)
    session.report.keep(f"{model.name} cold", cold | {"gpu_memory_bytes": taken})
    seconds, gibibytes = cold["seconds"]["compile"], taken / 2**30
    found = f"{seconds:.1f} s for {cold['kernels_compiled']} kernels"
    session.report.verdict(f"{model.name} compiles within 30 s", plan.judge(seconds <= 30), found)
    within = " ".join([f"{model.name} within {model.most_gibibytes} GiB", *model.memory_flags])
    session.report.verdict(within, plan.judge(gibibytes <= model.most_gibibytes), f"{gibibytes:.2f} GiB")


def steps(session: Session, plan: Plan, model: Model) -> None:
    name = f"{model.name} at {model.size}x{model.size}"

    def add_row(runtime: str, seconds: dict[str, float]) -> None:
        session.report.keep(f"{name}, {runtime}", seconds)
        speed = {"Guided steps a second": f"{1 / seconds['step']:.1f}", "Decode": f"{seconds['decode'] * 1e3:.0f} ms"}
        session.report.row({"Model": name, "Runtime": runtime} | speed)

    ours = _bench(session, plan, model)["seconds"]
    add_row("Sfumato", ours)
    theirs = session.pytorch(plan.torch_device, "model", session.work / model.name, model.size, plan.steps)
    add_row(f"PyTorch {theirs['version']}, eager", theirs)
    ratio = theirs["step"] / ours["step"]
    session.report.verdict(f"{model.name} is faster than PyTorch", plan.judge(ratio > 1), f"{ratio:.2f}x")


def profile(session: Session, plan: Plan, model: Model) -> None:
    found = _bench(session, plan, model, "--profile")["profile"]
    session.report.keep(f"{model.name} profile", found)
    denoiser = next(graph for graph in found["graphs"] if graph["name"] == "denoiser")
    for kernel in denoiser["kernels"][:8]:
        share = {"Share": f"{kernel['seconds'] / denoiser['seconds']:.0%}", "TFLOP/s": f"{kernel['gflops'] / 1e3:.0f}"}
        session.report.row({"Denoiser": model.name, "Slowest kernels": kernel["name"]} | share)


def ops(session: Session, plan: Plan) -> None:
    ours = list(map(float, session.program("time_cuda_ops", plan.runs_of_each_op, *plan.ops).split()))
    theirs = session.pytorch(plan.torch_device, "ops", plan.runs_of_each_op, *plan.ops)
    for op, us, peer in zip(plan.ops, ours, theirs, strict=True):
        session.report.keep(op, {"sfumato": us, "peer": peer})
        times = {"Sfumato": f"{us * 1e6:.1f} µs", "Peer": f"{peer * 1e6:.1f} µs", "Speed-up": f"{peer / us:.2f}x"}
        session.report.row({"Op": op} | times | {"The peer is": PEERS[op.split()[0]]})
