"""Compares `sfumato generate` with diffusers' single-file loader on full-size seeded checkpoints.

Each case, such as sd15:520x504, is drawn by both at f32 in 4 steps and must agree to 50 dB. Checkpoints and diffusers'
pictures are kept in the work folder, so a second run only runs Sfumato. Delete them when the seeded weights change.
"""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from drawing import ROOT, Pixels, Request, argument_parser, draw, given_components, pipeline_class
from PIL import Image

DEFAULT_CASES = ["sd15:512x512", "sd15:520x504", "sd21:384x384", "sdxl:384x384"]
MIN_PSNR = 50.0


class WideningLinear(torch.nn.Linear):
    """Computes in f32 from weights held as stored. That is exact, and halves the memory that SDXL needs."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        bias = None if self.bias is None else self.bias.float()
        return torch.nn.functional.linear(input, self.weight.float(), bias)


def compute_in_f32(component: torch.nn.Module) -> None:
    for module in component.modules():
        if type(module) is torch.nn.Linear:
            module.__class__ = WideningLinear
        else:
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.float()


def draw_reference(checkpoint: Path, data: Path, request: Request, output: Path) -> None:
    model = checkpoint.stem
    pipeline = pipeline_class(model).from_single_file(
        str(checkpoint), config=str(data / "configs" / model), dtype=torch.float16, **given_components(model, data)
    )
    for component in pipeline.components.values():
        if isinstance(component, torch.nn.Module):
            compute_in_f32(component)
            assert component.dtype == torch.float32
    partial = output.with_suffix(".partial")
    Image.fromarray(draw(pipeline, request)).save(partial, format="PNG")
    partial.replace(output)


def read_pixels(path: Path) -> Pixels:
    return np.asarray(Image.open(path).convert("RGB"), dtype=np.uint8)


def psnr(a: Pixels, b: Pixels) -> float:
    error = float(np.mean((a.astype(np.float64) - b) ** 2))
    return float(10 * np.log10(255**2 / error)) if error else float("inf")


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("cases", nargs="*", default=DEFAULT_CASES, metavar="MODEL:WxH")
    parser.add_argument("--work", type=Path, default=ROOT / "build/full-size", help="holds checkpoints and oracle/")
    parser.add_argument("--reference-only", action="store_true", help="stop after diffusers has drawn")
    options = parser.parse_args()
    pictures = options.work / "oracle"
    pictures.mkdir(parents=True, exist_ok=True)

    failed = False
    for case in options.cases:
        model, size = case.split(":")
        width, height = map(int, size.split("x"))
        request = Request(width=width, height=height, sampler="euler", schedule="trailing")
        checkpoint = options.work / f"{model}.safetensors"
        if not checkpoint.exists():
            subprocess.run([options.bin / "seeded_model", model, checkpoint], check=True)

        theirs, ours = (pictures / f"{model}-{size}-{side}.png" for side in ("diffusers", "sfumato"))
        if not theirs.exists():
            # In a process of its own, so that its memory is free again before Sfumato starts.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(draw_reference, checkpoint, options.data, request, theirs).result()
        if options.reference_only:
            continue

        # No --prediction: SD 2.1 has to be recognised by the probe.
        subprocess.run(
            [options.bin / "sfumato", "generate", "--device", "cpu", "-m", checkpoint, "-o", ours, *request.flags()],
            check=True,
        )
        score = psnr(read_pixels(theirs), read_pixels(ours))
        print(f"{case}: {score:.1f} dB, {'ok' if score >= MIN_PSNR else f'FAILED (needs {MIN_PSNR:.0f})'}", flush=True)
        failed |= score < MIN_PSNR
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
