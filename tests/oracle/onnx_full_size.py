"""Runs one export of a full-size seeded SD 1.5 in optimum-onnx: a small picture, then a UNet pass at each size.

Both must agree with diffusers', and a pass must not take the memory that all of its attention scores would.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import diffusers
import onnx
import torch
from drawing import ROOT, Pixels, Request, argument_parser, draw
from onnx_checks import models_in, same_picture, verdict
from onnx_pipelines import in_optimum, quiet

PICTURE = Request(width=200, height=136, steps=2, sampler="euler", schedule="trailing")
# Of the output's deviation, as in the benchmark.
TOLERANCE = 1e-3
# The weights take 4, and at 1024x1024 one layer's scores would take 8.
MAX_GIBIBYTES = 10


def run(folder: Path, sizes: list[int]) -> tuple[Pixels, list[Any], float]:
    """The picture, each pass's output, and the most GiB that were resident."""
    is_onnx = (folder / "unet/model.onnx").exists()
    pipeline = in_optimum(folder) if is_onnx else quiet(diffusers.DiffusionPipeline.from_pretrained(folder))
    picture, outputs = draw(pipeline, PICTURE), []
    with torch.no_grad():
        context = pipeline.encode_prompt(PICTURE.prompt, "cpu", 1, False)[0]
        for size in sizes:
            latent = torch.randn(1, 4, size // 8, size // 8, generator=torch.Generator().manual_seed(size))
            start = time.perf_counter()
            outputs.append(pipeline.unet(latent, torch.tensor(761.5), context).sample.numpy())
            print(
                f"{'ONNX Runtime' if is_onnx else 'PyTorch'} at {size}: {time.perf_counter() - start:.1f} s", flush=True
            )
    return picture, outputs, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def run_apart(folder: Path, sizes: list[int]) -> tuple[Pixels, list[Any], float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, folder, sizes).result()


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[512, 768, 1024])
    parser.add_argument("--model", default="sd15", help="a seeded SD 1.x")
    options = parser.parse_args()
    with models_in(ROOT / "build/bench", options.bin) as models:
        exported = models.converted(models.kept(options.model))
        for path in exported.glob("*/model.onnx"):
            onnx.checker.check_model(path, full_check=True)
        picture, outputs, memory = run_apart(exported, options.sizes)
        original = models.converted(models.kept(options.model), layout="diffusers")
        expected_picture, expected_outputs, _ = run_apart(original, options.sizes)

    verdicts = [same_picture("the picture", picture, expected_picture)]
    for size, actual, expected in zip(options.sizes, outputs, expected_outputs, strict=True):
        error = abs(actual - expected).max() / expected.std()
        verdicts.append(verdict(error <= TOLERANCE, f"a pass at {size}: off by {error:.1e}, at most {TOLERANCE}"))
    verdicts.append(verdict(memory <= MAX_GIBIBYTES, f"GiB resident: {memory:.1f}, at most {MAX_GIBIBYTES}"))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
