"""Draws with diffusers what `sfumato generate` draws, for the scripts that compare the two."""

import os

os.environ["HF_HUB_OFFLINE"] = "1"

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import diffusers
import numpy as np
import numpy.typing as npt
import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
Pixels: TypeAlias = npt.NDArray[np.uint8]

SCHEDULERS = {
    "euler": "EulerDiscreteScheduler",
    "euler-a": "EulerAncestralDiscreteScheduler",
    "dpm++2m": "DPMSolverMultistepScheduler",
    "ddim": "DDIMScheduler",
    "pndm": "PNDMScheduler",
    "heun": "HeunDiscreteScheduler",
    "lms": "LMSDiscreteScheduler",
    "dpm++2m-sde": "DPMSolverMultistepScheduler",
    "dpm++sde": "DPMSolverSDEScheduler",
    "unipc": "UniPCMultistepScheduler",
    "lcm": "LCMScheduler",
    "tcd": "TCDScheduler",
}
# The scheduler's own default, which a pipeline would replace with 0.
TCD_ETA = 0.3


class BrownianPath:
    """Our noise for DPM++ SDE, in place of a Brownian tree: one draw for each new stretch of a path in sigma."""

    def __init__(self, shape: Any, generator: Any) -> None:
        self.shape, self.generator = shape, generator
        self.start = self.end = 0.0
        self.path: Any = 0

    def __call__(self, start: Any, end: Any) -> Any:
        if float(start) != self.start:
            self.start, self.end, self.path = float(start), float(start), 0
        self.path += (self.end - float(end)) ** 0.5 * torch.randn(self.shape, generator=self.generator)
        self.end = float(end)
        return self.path / (self.start - self.end) ** 0.5


def seed_brownian_paths(generator: Any) -> None:
    module = vars(sys.modules[diffusers.DPMSolverSDEScheduler.__module__])
    module["BrownianTreeNoiseSampler"] = lambda latent, *_: BrownianPath(latent.shape, generator)


@dataclass(frozen=True)
class Request:
    """The flags of `generate`. With no sampler, the folder's own is used."""

    width: int = 64
    height: int = 64
    prompt: str = "a lighthouse at dusk"
    negative_prompt: str | None = None
    steps: int = 4
    cfg_scale: float = 7
    seed: int = 42
    clip_skip: int | None = None
    sampler: str | None = None
    schedule: str | None = None

    def flags(self) -> list[str]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return [word for name, value in given.items() for word in ("--" + name.replace("_", "-"), str(value))]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin", help="where the built programs are")
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared/data",
        help="a folder with CLIP's clip/{vocab.json,merges.txt} and the published models' configs/",
    )
    return parser


def pipeline_class(model: str) -> Any:
    return getattr(diffusers, "StableDiffusionXLPipeline" if "sdxl" in model else "StableDiffusionPipeline")


def given_components(model: str, data: Path) -> dict[str, Any]:
    """What a pipeline needs that seeded models do not carry."""

    def tokenizer(pad: str) -> Any:
        files = {"vocab": str(data / "clip/vocab.json"), "merges": str(data / "clip/merges.txt")}
        return transformers.CLIPTokenizer(**files, pad_token=pad, model_max_length=77)

    if "sdxl" in model:
        return {"tokenizer": tokenizer("<|endoftext|>"), "tokenizer_2": tokenizer("!"), "add_watermarker": False}
    pad = "!" if "sd2" in model else "<|endoftext|>"
    return {"tokenizer": tokenizer(pad), "safety_checker": None, "feature_extractor": None}


def scheduler_for(request: Request, own: Any) -> Any:
    if request.sampler is None:
        return own
    # A schedule that is asked for replaces the folder's, which may be Karras's.
    settings: dict[str, Any] = {"timestep_spacing": request.schedule, "use_karras_sigmas": False}
    if request.schedule in ("karras", "exponential"):
        settings = {"timestep_spacing": "linspace", f"use_{request.schedule}_sigmas": True}
    if request.sampler == "dpm++2m-sde":
        settings["algorithm_type"] = "sde-dpmsolver++"
    return getattr(diffusers, SCHEDULERS[request.sampler]).from_config(own.config, **settings)


def draw(pipeline: Any, request: Request) -> Pixels:
    """Rounds the size up to whole latent cells, then keeps the top left corner."""
    # AUTOMATIC1111 counts from the last layer as 1; diffusers from the model's usual layer as 0.
    usual_skip = 1 if pipeline.text_encoder.config.hidden_act == "quick_gelu" else 2
    usual_skip = 2 if hasattr(pipeline, "text_encoder_2") else usual_skip
    skipped = max((request.clip_skip or 1) - usual_skip, 0)
    prompts: dict[str, Any] = {"prompt": request.prompt, "negative_prompt": request.negative_prompt}
    if skipped:
        # diffusers skips layers for the prompt alone; AUTOMATIC1111 and Sfumato do for the negative prompt too.
        with torch.no_grad():
            prompts = {
                name: pipeline.encode_prompt(text, "cpu", 1, False, clip_skip=skipped)[0]
                for name, text in (
                    ("prompt_embeds", request.prompt),
                    ("negative_prompt_embeds", request.negative_prompt or ""),
                )
            }
    own, pipeline.scheduler = pipeline.scheduler, scheduler_for(request, pipeline.scheduler)
    generator = torch.Generator("cpu").manual_seed(request.seed)
    if request.sampler == "dpm++sde":
        seed_brownian_paths(generator)
    image = pipeline(
        **prompts,
        width=-(-request.width // 8) * 8,
        height=-(-request.height // 8) * 8,
        num_inference_steps=request.steps,
        guidance_scale=request.cfg_scale,
        eta=TCD_ETA if request.sampler == "tcd" else 0,
        generator=generator,
    ).images[0]
    pipeline.scheduler = own
    return np.asarray(image, dtype=np.uint8)[: request.height, : request.width]
