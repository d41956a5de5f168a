"""Writes what diffusers and spandrel make of the small seeded TAESD, ESRGAN and safety checker.

The results go in networks.safetensors, channels last. This also needs `pip install --no-deps spandrel==0.4.2`.
"""

import importlib
import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from drawing import Request, argument_parser, draw
from PIL import Image
from safetensors.torch import load_file, save_file
from small_models import load

Tensors: TypeAlias = dict[str, torch.Tensor]
Seeded: TypeAlias = Callable[[str], Path]

UPSCALERS = ["x1", "x2", "x4", "plain-x1", "plain-x2"]
# How far above its threshold the nearest concept is, and the nearest of those that call for special care.
EXCESSES = [(0.0008, -1), (0.0003, -1), (-0.009, 0.0008), (-0.009, 0.0003), (-0.0098, 0.0008), (-1, 1)]


def picture(width: int, height: int) -> Image.Image:
    coarse = np.random.default_rng(0).integers(0, 256, (height // 3, width // 3, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def tiny_vae_references(seeded: Seeded, data: Path) -> Tensors:
    vae = importlib.import_module("diffusers").AutoencoderTiny.from_pretrained(seeded("small-taesd"))
    latent, image = 4 * torch.randn(1, 4, 2, 3), 2 * torch.rand(1, 3, 16, 24) - 1
    tensors = {
        "latent": latent,
        "decoded": vae.decode(latent).sample,
        "image": image,
        "encoded": vae.encode(image).latents,
    }
    pipeline = load("small-sd1", seeded("small-sd1"), data)
    pipeline.vae = vae
    drawn = draw(pipeline, Request(width=40, height=32, steps=2, sampler="euler", schedule="trailing"))
    print(f"taesd: pixel deviation {drawn.std():.0f}")
    return {f"taesd.{name}": value.permute(0, 2, 3, 1) for name, value in tensors.items()} | {
        "taesd.picture": torch.tensor(drawn)
    }


def esrgan_architecture() -> Any:
    """spandrel's own start-up would import every other architecture, and torchvision with them."""
    package = importlib.util.find_spec("spandrel")
    assert package is not None
    sys.modules["spandrel"] = importlib.util.module_from_spec(package)
    return importlib.import_module("spandrel.architectures.ESRGAN").ESRGANArch()


def upscaler_references(seeded: Seeded) -> Tensors:
    architecture = esrgan_architecture()
    tensors = {"esrgan.picture": torch.tensor(np.asarray(picture(13, 10)))}
    for name in UPSCALERS:
        weights = load_file(seeded(f"small-esrgan-{name}") / "model.safetensors")
        state = {key: value.float() for key, value in weights.items()}
        descriptor = architecture.load(state)
        result = descriptor(tensors["esrgan.picture"].permute(2, 0, 1)[None] / 255)
        tensors[f"esrgan.{name}"] = (255 * result[0].permute(1, 2, 0)).round().byte()
        print(f"esrgan {name}: scale {descriptor.scale}, pixel deviation {255 * result.std():.0f}")
    return tensors


def safety_references(seeded: Seeded) -> Tensors:
    module = importlib.import_module("diffusers.pipelines.stable_diffusion.safety_checker")
    folder = seeded("small-safety-checker")
    checker, report = module.StableDiffusionSafetyChecker.from_pretrained(
        folder / "safety_checker", dtype=torch.float32, output_loading_info=True
    )
    assert not report["missing_keys"], report
    processor = importlib.import_module("transformers").CLIPImageProcessorPil.from_pretrained(
        folder / "feature_extractor"
    )
    tensors: Tensors = {}
    for name, size in (("tall", (14, 23)), ("wide", (56, 41))):
        pixels = processor([picture(*size)], return_tensors="pt").pixel_values
        embedding = checker.visual_projection(checker.vision_model(pixels)[1])
        tensors |= {f"safety.{name}": torch.tensor(np.asarray(picture(*size))), f"safety.{name}.embedding": embedding}

    flags = []
    for case, excesses in enumerate(EXCESSES):
        for concepts, excess in zip(("concept_embeds", "special_care_embeds"), excesses, strict=True):
            thresholds = module.cosine_distance(embedding, getattr(checker, concepts))[0] + 0.1
            thresholds[-1] -= 0.1 + excess
            getattr(checker, f"{concepts}_weights").copy_(thresholds)
            tensors[f"safety.{case}.{concepts}_weights"] = thresholds
        flags.append(checker(clip_input=pixels, images=pixels.clone())[1][0])
    print(f"flagged: {flags}")
    return tensors | {"safety.flagged": torch.tensor(flags).byte()}


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():

        def seeded(name: str) -> Path:
            subprocess.run([options.bin / "seeded_model", name, Path(scratch) / name, "--folder"], check=True)
            return Path(scratch) / name

        tensors = tiny_vae_references(seeded, options.data) | upscaler_references(seeded) | safety_references(seeded)
    path = Path(__file__).resolve().with_name("networks.safetensors")
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, path)


if __name__ == "__main__":
    main()
