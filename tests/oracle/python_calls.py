"""Makes the same calls to diffusers and to the Python package, in one process, and compares the pictures.

Usage: python_calls.py SEEDED_MODEL, the tool's path. `make release-check-diffusers` installs the package for it.
"""

import inspect
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

os.environ["HF_HUB_OFFLINE"] = "1"

import diffusers
import numpy
import PIL.Image
import torch
import transformers

import sfumato
from sfumato import _arguments

LEAST_DECIBELS = 50
COMMON = {"prompt": "a red fox", "num_inference_steps": 4, "guidance_scale": 5.0, "output_type": "np"}
SIZE = {"width": 64, "height": 64}


def check_names() -> None:
    """Every argument of diffusers' is either taken or refused with advice."""
    known = {"self", "kwargs", *inspect.signature(sfumato.Pipeline.__call__).parameters}
    known |= sfumato.Arguments.__annotations__.keys() | _arguments._UNSUPPORTED.keys()
    for family in ("StableDiffusion", "StableDiffusionXL"):
        for task in ("", "Img2Img", "Inpaint", "ControlNet", "ControlNetImg2Img", "ControlNetInpaint"):
            names = inspect.signature(getattr(diffusers, f"{family}{task}Pipeline").__call__).parameters
            assert known.issuperset(names), (family, task, names.keys() - known)


def compare(title: str, theirs: Any, ours: Any, seeds: tuple[int, ...] = (1,), **arguments: Any) -> None:
    theirs.set_progress_bar_config(disable=True)
    # diffusers' clip_skip looks for the last norm where transformers 4 had it.
    with mock.patch.object(transformers.CLIPTextModel, "text_model", property(lambda encoder: encoder), create=True):
        expected, found = (
            pipe(**COMMON | arguments, generator=[torch.Generator().manual_seed(seed) for seed in seeds]).images
            for pipe in (theirs, ours)
        )
    assert (expected.shape, expected.dtype) == (found.shape, found.dtype), title
    decibels = -10 * numpy.log10(numpy.mean((expected - found) ** 2))
    print(f"{decibels:5.1f} dB  {title}", flush=True)
    assert decibels >= LEAST_DECIBELS


def check_sd1(model: Path, controlnet: Path, loras: list[Path]) -> None:
    theirs, ours = (library.from_pretrained(model) for library in (diffusers.DiffusionPipeline, sfumato.Pipeline))
    lists = {"prompt": ["a fox", "a hen"], "negative_prompt": ["red", "blue"], "num_images_per_prompt": 2}
    compare("lists of prompts and generators", theirs, ours, (5, 3, 8, 9), **lists, **SIZE)
    # diffusers skips no layer for the negative prompt, so this goes without one.
    compare("clip_skip on SD 1", theirs, ours, clip_skip=1, guidance_scale=1.0, **SIZE)

    own = theirs.scheduler.config
    for name, changes in [
        ("EulerAncestralDiscreteScheduler", {}),
        ("DPMSolverMultistepScheduler", {"use_karras_sigmas": True, "algorithm_type": "sde-dpmsolver++"}),
        ("DDIMScheduler", {"timestep_spacing": "trailing"}),
        ("EulerDiscreteScheduler", {}),
    ]:
        theirs.scheduler = ours.scheduler = getattr(diffusers, name).from_config(own, **changes)
        compare(f"diffusers' {name}", theirs, ours, eta=0.0, **SIZE)
        ours.scheduler = getattr(sfumato, name).from_config({}, **changes)
        compare(f"Sfumato's {name}", theirs, ours, **SIZE)

    photo = PIL.Image.radial_gradient("L").resize((64, 64)).convert("RGB")
    compare("image", diffusers.AutoPipelineForImage2Image.from_pipe(theirs), ours, image=photo, strength=0.5)
    inpainter = diffusers.AutoPipelineForInpainting.from_pipe(theirs)
    compare(
        "mask_image", inpainter, ours, image=photo, mask_image=PIL.Image.new("L", (64, 64), 255), strength=0.8, **SIZE
    )
    steered = diffusers.StableDiffusionControlNetPipeline.from_pipe(
        theirs, controlnet=diffusers.ControlNetModel.from_pretrained(controlnet)
    )
    ours_steered = sfumato.Pipeline.from_pretrained(model, controlnet=controlnet, scheduler=theirs.scheduler)
    compare("ControlNet", steered, ours_steered, image=photo, controlnet_conditioning_scale=0.5)

    for pipe in (theirs, ours):
        for name, lora in zip("ab", loras, strict=True):
            pipe.load_lora_weights(lora.parent, weight_name=lora.name, adapter_name=name)
    assert theirs.get_active_adapters() == ours.get_active_adapters(), theirs.get_active_adapters()
    compare("two LoRAs loaded", theirs, ours, **SIZE)
    for pipe in (theirs, ours):
        pipe.set_adapters(["a", "b"], [0.5, {"unet": 0.3, "text_encoder": 0.8}])
    compare("set_adapters", theirs, ours, cross_attention_kwargs={"scale": 0.7}, **SIZE)
    for pipe in (theirs, ours):
        pipe.fuse_lora(lora_scale=0.6)
        pipe.unload_lora_weights()
    compare("fused and unloaded", theirs, ours, **SIZE)


def check_clip_skip(title: str, model: Path, **arguments: Any) -> None:
    theirs = diffusers.DiffusionPipeline.from_pretrained(model)
    ours = sfumato.Pipeline.from_pretrained(model, torch_dtype=torch.float32).to(torch.device("cpu"))
    compare(f"clip_skip on {title}", theirs, ours, clip_skip=1, **SIZE, **arguments)


def main() -> None:
    check_names()
    with tempfile.TemporaryDirectory() as folder:

        def seeded(name: str, file: str, *words: str) -> Path:
            subprocess.run([sys.argv[1], name, Path(folder, file), *words], check=True)
            return Path(folder, file)

        def pipeline(name: str) -> Path:
            """Converting a seeded folder gives it the vocabulary that diffusers needs."""
            whole = Path(folder, name)
            sfumato.command("convert", "-m", seeded(name, "bare", "--folder"), "--format", "diffusers", "-o", whole)
            shutil.rmtree(Path(folder, "bare"))
            return whole

        loras = [seeded("small-sd1", f"{seed}.safetensors", "--lora", "kohya", "--seed", seed) for seed in "12"]
        check_sd1(pipeline("small-sd1"), seeded("small-sd1-controlnet", "net", "--folder"), loras)
        check_clip_skip("SD 2", pipeline("small-sd2"), guidance_scale=1.0)
        check_clip_skip("SDXL", pipeline("small-sdxl"))


if __name__ == "__main__":
    main()
