"""Writes what diffusers makes of the small seeded inpainting, refiner, LCM and pruned models, and ControlNets.

models/<name>.safetensors holds one network's inputs and outputs, channels last. variants/ holds whole pictures as rows
of 8-bit RGB, and cases.json the flags that draw them.
"""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import diffusers
import torch
from drawing import Request, argument_parser, draw
from safetensors.torch import save_file
from small_models import HERE, TIMESTEP, load

UNETS = ["small-sd1-inpaint", "small-sd1-lcm", "small-sd1-tiny", "small-sdxl-refiner", "small-sdxl-ssd"]
CONTROLNETS = {
    "small-sd1-controlnet": "small-sd1-inpaint",
    "small-sdxl-controlnet": "small-sdxl",
    "small-sdxl-controlnet-pruned": "small-sdxl-ssd",
}
ENCODERS = ["small-sd1", "small-odd"]
# Odd at every level.
LATENT_HEIGHT, LATENT_WIDTH = 5, 3
GUIDANCE = 2.5
AESTHETIC_SCORE = 2.5

SMALL = Request(width=48, height=40)
EULER = replace(SMALL, sampler="euler", schedule="trailing")


@dataclass(frozen=True)
class Case:
    model: str
    request: Request
    # What the test's own changes to the model's files should come to: scheduler settings, and parts with seed 1.
    scheduler: dict[str, Any] = field(default_factory=dict)
    other_parts: tuple[str, ...] = ()
    # The flags that Sfumato is not given, and has to infer.
    inferred: tuple[str, ...] = ()


PICTURES = {
    "lcm": Case("small-sd1-lcm", replace(SMALL, cfg_scale=2.5), inferred=("steps",)),
    "lightning": Case(
        "small-sdxl", replace(EULER, steps=2, cfg_scale=1), inferred=("steps", "cfg_scale", "sampler", "schedule")
    ),
    "ssd-1b": Case("small-sdxl-ssd", EULER),
    "tiny-sd": Case("small-sd1-tiny", EULER),
    "markers": Case("small-sdxl", EULER, {"prediction_type": "v_prediction", "rescale_betas_zero_snr": True}),
    "parts": Case("small-sdxl", EULER, other_parts=("unet", "text_encoder_2")),
}


def channels_last(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.permute(0, 2, 3, 1)


def random_pixels(height: int, width: int) -> torch.Tensor:
    """From 0 to 1, and exact as f16."""
    return torch.randint(0, 257, (1, 3, height, width)) / 256


def unet_references(unet: Any, controlnet: Any = None) -> dict[str, torch.Tensor]:
    config = unet.config
    height, width = 8 * LATENT_HEIGHT, 8 * LATENT_WIDTH
    inputs = torch.randn(2, config.in_channels, LATENT_HEIGHT, LATENT_WIDTH)
    latent, context = inputs[:, :4], torch.randn(2, 3, config.cross_attention_dim)
    tensors = {"unet.latent": channels_last(latent), "unet.context": context, "unet.timestep": torch.tensor([TIMESTEP])}
    if config.in_channels == 9:
        tensors["unet.mask_and_picture"] = channels_last(inputs[:, 4:])

    added, extras = {}, {}
    if config.addition_embed_type:
        tensors["unet.pooled"] = torch.randn(2, 64)
        numbers = (config.projection_class_embeddings_input_dim - 64) // config.addition_time_embed_dim
        ending = [AESTHETIC_SCORE] if numbers == 5 else [height, width]
        added = {"text_embeds": tensors["unet.pooled"], "time_ids": torch.tensor([[height, width, 0, 0, *ending]] * 2)}
    if config.time_cond_proj_dim:
        embed = diffusers.LatentConsistencyModelPipeline.get_guidance_scale_embedding
        extras["timestep_cond"] = embed(None, torch.tensor([GUIDANCE - 1] * 2), config.time_cond_proj_dim)
    if controlnet:
        hint = random_pixels(height, width)
        tensors["hint"] = channels_last(hint).half()
        extras["down_block_additional_residuals"], extras["mid_block_additional_residual"] = controlnet(
            latent, torch.tensor(TIMESTEP), context, hint, added_cond_kwargs=added, return_dict=False
        )
    output = unet(inputs, torch.tensor(TIMESTEP), context, added_cond_kwargs=added, **extras).sample
    return tensors | {"unet.output": channels_last(output)}


def encoder_references(vae: Any) -> dict[str, torch.Tensor]:
    image = 2 * random_pixels(24, 16) - 1
    return {"image": channels_last(image).half(), "moments": channels_last(vae.encode(image).latent_dist.parameters)}


class Models:
    def __init__(self, programs: Path, data: Path, scratch: Path) -> None:
        self.programs, self.data, self.scratch = programs, data, scratch

    def folder(self, name: str, seed: int = 0) -> Path:
        folder = self.scratch / f"{name}-{seed}"
        if not folder.exists():
            subprocess.run([self.programs / "seeded_model", name, folder, "--folder", "--seed", str(seed)], check=True)
        return folder

    def unet(self, name: str) -> Any:
        return diffusers.UNet2DConditionModel.from_pretrained(self.folder(name) / "unet")

    def pipeline(self, name: str, seed: int = 0) -> Any:
        return load(name, self.folder(name, seed), self.data)


def write_networks(models: Models) -> None:
    def save(name: str, tensors: dict[str, torch.Tensor]) -> None:
        save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, HERE / f"models/{name}.safetensors")

    torch.manual_seed(0)
    for name in UNETS:
        save(name, unet_references(models.unet(name)))
    for name, model in CONTROLNETS.items():
        save(name, unet_references(models.unet(model), diffusers.ControlNetModel.from_pretrained(models.folder(name))))
    for name in ENCODERS:
        save(
            f"{name}-encoder", encoder_references(diffusers.AutoencoderKL.from_pretrained(models.folder(name) / "vae"))
        )


def write_pictures(models: Models) -> None:
    (HERE / "variants").mkdir(exist_ok=True)
    lines = []
    for name, case in PICTURES.items():
        pipeline = models.pipeline(case.model)
        pipeline.scheduler = pipeline.scheduler.from_config(pipeline.scheduler.config, **case.scheduler)
        for part in case.other_parts:
            setattr(pipeline, part, getattr(models.pipeline(case.model, seed=1), part))
        pixels = draw(pipeline, case.request)
        (HERE / f"variants/{name}.rgb").write_bytes(pixels.tobytes())
        print(f"{name}: pixel deviation {pixels.std():.0f}")
        unsaid: dict[str, Any] = dict.fromkeys(case.inferred)
        flags = replace(case.request, **unsaid).flags()
        lines.append("  " + json.dumps({"name": name, "model": case.model, "format": "file", "args": flags}))
    (HERE / "variants/cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        models = Models(options.bin, options.data, Path(scratch))
        write_networks(models)
        write_pictures(models)


if __name__ == "__main__":
    main()
