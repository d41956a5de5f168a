"""Times `convert --format onnx` against `torch.onnx.export`, on the four networks of an SD 1.x at f32.

Sfumato's time is its whole process, with reading the checkpoint and flushing the disk. PyTorch's is only its calls of
`export`, on networks that are already loaded, with example inputs so small that tracing them costs little.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import DiffusionPipeline

from bench import sfumato
from bench.limits import GIBIBYTE, within

IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}
TOKEN_AXES = {0: "batch", 1: "tokens"}


@dataclass
class Seconds:
    wall: float = 0
    cpu: float = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        before = os.times()
        yield
        *cpu, wall = (after - earlier for after, earlier in zip(os.times(), before, strict=True))
        self.wall += wall
        self.cpu += sum(cpu)

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, or {self.cpu:.1f} s of CPU"


class Network(torch.nn.Module):
    """Some of a module's work, as a function from tensors to a tuple of them."""

    def __init__(self, module: Any, work: Any) -> None:
        super().__init__()
        self.module, self.work = module, work

    def forward(self, *inputs: Any) -> Any:
        return self.work(self.module, *inputs)


def networks_of(folder: Path) -> list[tuple[Network, list[tuple[Any, dict[int, str]]]]]:
    """Each with its example inputs and their dynamic axes."""
    pipeline = DiffusionPipeline.from_pretrained(folder, local_files_only=True)
    latent, image = (torch.randn(2, 4, 16, 16), IMAGE_AXES), (torch.randn(2, 3, 32, 32), IMAGE_AXES)
    ids = torch.zeros(2, 77, dtype=torch.int32), {0: "batch"}
    context = torch.randn(2, 77, pipeline.unet.config.cross_attention_dim), TOKEN_AXES
    return [
        (Network(pipeline.text_encoder, lambda text, x: text(x, return_dict=False)), [ids]),
        (
            Network(pipeline.unet, lambda unet, *x: unet(*x, return_dict=False)),
            [latent, (torch.tensor(1.0), {}), context],
        ),
        (Network(pipeline.vae, lambda vae, x: (vae.quant_conv(vae.encoder(x)),)), [image]),
        (
            Network(pipeline.vae, lambda vae, x: vae.decode(x, return_dict=False)),
            [(torch.randn(2, 4, 4, 4), IMAGE_AXES)],
        ),
    ]


def time_pytorch(folder: Path, scratch: Path, dynamo: bool) -> Seconds:
    seconds = Seconds()
    for network, examples in networks_of(folder):
        inputs, axes = zip(*examples, strict=True)
        names = [f"input_{index}" for index in range(len(inputs))]
        options: dict[str, Any] = {"dynamic_axes": dict(zip(names, axes, strict=True)), "opset_version": 17}
        if dynamo:
            options = {"dynamic_shapes": (axes,), "verbose": False}
        with tempfile.TemporaryDirectory(dir=scratch) as output, torch.no_grad(), seconds.counting():
            path = f"{output}/model.onnx"
            torch.onnx.export(network.eval(), inputs, path, input_names=names, dynamo=dynamo, **options)
    return seconds


def convert(program: Path, model: Path, layout: str, output: Path) -> Any:
    command = [program, "convert", "-m", model, "--format", layout, "-o", output, "--json"]
    return json.loads(subprocess.check_output([str(word) for word in command]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.onnx_export", description=__doc__)
    parser.add_argument("-m", "--model", type=Path, help="default: a seeded SD 1.5")
    parser.add_argument("--dynamo", action="store_true", help="PyTorch's newer exporter, which is the slower one")
    sfumato.add_path_arguments(parser)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    program = arguments.sfumato.absolute()
    model = arguments.model or sfumato.seeded_model(program, arguments.work, "sd15")

    with tempfile.TemporaryDirectory(dir=arguments.work, prefix="onnx-") as folder:
        scratch, ours = Path(folder), Seconds()
        convert(program, model, "diffusers", scratch / "diffusers")
        with ours.counting():
            report = convert(program, model, "onnx", scratch / "onnx")
        shutil.rmtree(scratch / "onnx")
        theirs = time_pytorch(scratch / "diffusers", scratch, arguments.dynamo)
    print(f"Sfumato: {ours}\ntorch.onnx.export: {theirs}\nShare of its CPU time: {ours.cpu / theirs.cpu:.3g}")
    verdicts = [
        within("share of its time", ours.wall / theirs.wall, 0.333),
        within("GiB resident", report["peak_memory_bytes"] / GIBIBYTE, 1),
    ]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
