"""Writes what transformers and diffusers make of the small seeded models.

models/<model>.safetensors holds each component's inputs and outputs, channels last. pictures/ holds whole pictures as
rows of 8-bit RGB, and cases.json the flags that draw them. Run it again when the seeded weights change.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from drawing import Request, argument_parser, draw, given_components, pipeline_class
from safetensors.torch import save_file

HERE = Path(__file__).resolve().parent
COMPONENT_MODELS = ["small-sd1", "small-sd2", "small-sdxl", "small-odd"]
TIMESTEP = 761.5
# Odd at every level, so that each upsampling is to a size that is not double.
LATENT_HEIGHT, LATENT_WIDTH = 9, 5
TOKENS_KEPT = [0, 1, 5, 6, 7, 76]

EULER = {"sampler": "euler", "schedule": "trailing"}
SMALL: dict[str, Any] = {"width": 32, "height": 32, "steps": 5}
PICTURES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "sd1": ("small-sd1", "file", {"sampler": "dpm++2m", "schedule": "karras", "negative_prompt": "fog"}),
    "sd1-folder": ("small-sd1", "folder", {}),
    "sd1-odd-latent": ("small-sd1", "file", {"width": 72, "height": 56, "sampler": "euler-a", "schedule": "leading"}),
    "sd1-cropped": ("small-sd1", "file", {"width": 75, "height": 50, **EULER}),
    "sd1-unguided": ("small-sd1", "file", {"cfg_scale": 1, **EULER}),
    "sd1-clip-skip": ("small-sd1", "file", {"clip_skip": 2, **EULER}),
    "sd2": ("small-sd2", "file", EULER),
    "sd2-v": ("small-sd2-v", "file", {"sampler": "dpm++2m", "schedule": "trailing"}),
    "sd2-v-folder": ("small-sd2-v", "folder", {}),
    "sdxl": ("small-sdxl", "file", {"width": 72, "height": 56, **EULER}),
    "sdxl-negative": ("small-sdxl", "file", {"negative_prompt": "fog", "clip_skip": 2, **EULER}),
    "sdxl-folder": ("small-sdxl", "folder", {}),
    "odd": ("small-odd", "file", {"width": 40, "height": 72, **EULER}),
    "heun": ("small-sd1", "file", {"sampler": "heun", "schedule": "trailing", **SMALL}),
    "lms": ("small-sd1", "file", {"sampler": "lms", "schedule": "karras", **SMALL}),
    "dpmpp-2m-sde": ("small-sd1", "file", {"sampler": "dpm++2m-sde", "schedule": "karras", **SMALL}),
    "dpmpp-sde": ("small-sd1", "file", {"sampler": "dpm++sde", "schedule": "leading", **SMALL}),
    "unipc": ("small-sd1", "file", {"sampler": "unipc", "schedule": "linspace", **SMALL}),
    "lcm": ("small-sd1", "file", {"sampler": "lcm", **SMALL}),
    "tcd": ("small-sd1", "file", {"sampler": "tcd", **SMALL}),
}


def text_references(pipeline: Any) -> dict[str, torch.Tensor]:
    prompts = ["a lighthouse at dusk", "two red boats, by the sea"]
    tensors = {}
    for index, name in enumerate(name for name in ("tokenizer", "tokenizer_2") if name in pipeline.components):
        ids = pipeline.components[name](prompts, padding="max_length", return_tensors="pt").input_ids
        tensors[f"text.tokens.{index}"] = ids.int()
    tensors["text.kept"] = torch.tensor(TOKENS_KEPT).int()
    for name, skipped in (("text.context", None), ("text.context_one_layer_earlier", 1)):
        outputs = pipeline.encode_prompt(
            prompts, device="cpu", num_images_per_prompt=1, do_classifier_free_guidance=False, clip_skip=skipped
        )
        tensors[name] = outputs[0][:, TOKENS_KEPT]
        if len(outputs) == 4:
            tensors["text.pooled"] = outputs[2]
    return tensors


def unet_references(pipeline: Any) -> dict[str, torch.Tensor]:
    latent = torch.randn(2, 4, LATENT_HEIGHT, LATENT_WIDTH)
    context = torch.randn(2, 3, pipeline.unet.config.cross_attention_dim)
    tensors = {"unet.latent": latent.permute(0, 2, 3, 1), "unet.context": context}
    tensors["unet.timestep"] = torch.tensor([TIMESTEP])
    added = {}
    if "text_encoder_2" in pipeline.components:
        height, width = 8 * LATENT_HEIGHT, 8 * LATENT_WIDTH
        tensors["unet.pooled"] = torch.randn(2, pipeline.text_encoder_2.config.projection_dim)
        sizes = torch.tensor([[height, width, 0, 0, height, width]] * 2)
        added = {"text_embeds": tensors["unet.pooled"], "time_ids": sizes}
    output = pipeline.unet(latent, torch.tensor(TIMESTEP), context, added_cond_kwargs=added).sample
    return tensors | {"unet.output": output.permute(0, 2, 3, 1)}


def vae_references(pipeline: Any) -> dict[str, torch.Tensor]:
    latent = 4 * torch.randn(1, 4, 3, 2)
    image = pipeline.vae.decode(latent).sample
    return {"vae.latent": latent.permute(0, 2, 3, 1), "vae.output": image.permute(0, 2, 3, 1)}


def write_components(pipelines: dict[str, Any]) -> None:
    (HERE / "models").mkdir(exist_ok=True)
    for model in COMPONENT_MODELS:
        torch.manual_seed(0)
        pipeline = pipelines[model]
        with torch.no_grad():
            tensors = text_references(pipeline) | unet_references(pipeline) | vae_references(pipeline)
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, HERE / f"models/{model}.safetensors")


def write_pictures(pipelines: dict[str, Any]) -> None:
    """A model's single file and folder hold the same weights, so the folder serves for both."""
    (HERE / "pictures").mkdir(exist_ok=True)
    lines = []
    for name, (model, layout, settings) in PICTURES.items():
        request = Request(**settings)
        pixels = draw(pipelines[model], request)
        (HERE / f"pictures/{name}.rgb").write_bytes(pixels.tobytes())
        print(f"{name}: pixel deviation {pixels.std():.0f}")
        case = {"name": name, "model": model, "format": layout, "width": request.width, "height": request.height}
        lines.append("  " + json.dumps(case | {"args": request.flags()}))
    (HERE / "pictures/cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def load(model: str, folder: Path, data: Path) -> Any:
    pipeline = pipeline_class(model).from_pretrained(folder, dtype=torch.float32, **given_components(model, data))
    pipeline.set_progress_bar_config(disable=True)
    # diffusers' clip skip looks for the final norm under `text_model`, a level that transformers 5 no longer has.
    if not hasattr(pipeline.text_encoder, "text_model"):
        vars(pipeline.text_encoder)["text_model"] = pipeline.text_encoder
    return pipeline


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pipelines = {}
        for model in sorted({model for model, _, _ in PICTURES.values()}):
            folder = Path(scratch) / model
            subprocess.run([options.bin / "seeded_model", model, folder, "--folder"], check=True)
            pipelines[model] = load(model, folder, options.data)
        write_components(pipelines)
        write_pictures(pipelines)


if __name__ == "__main__":
    main()
