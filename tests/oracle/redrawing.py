"""Writes what diffusers draws over a picture: image to image, inpainting, ControlNet, two passes and the refiner.

The inputs and results go in redrawing.safetensors, and tests/support/redrawings.cpp has the same requests. What
diffusers leaves to its caller, such as padding, pasting back and upscaling, is done here with Pillow and PyTorch.
"""

import importlib
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from drawing import Request, argument_parser, scheduler_for
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from safetensors.torch import load_file, save_file
from small_models import load
from small_networks import esrgan_architecture, picture

diffusers = importlib.import_module("diffusers")

SIZE: dict[str, Any] = {"width": 48, "height": 40}
PHOTO = picture(16, 13).resize((48, 40), Image.Resampling.BICUBIC)
LARGE_PHOTO = picture(24, 20).resize((84, 70), Image.Resampling.BICUBIC)
LANCZOS = Image.Resampling.LANCZOS


def ellipse(size: tuple[int, int], box: tuple[int, int, int, int]) -> Image.Image:
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse(box, fill=255)
    return mask


MASK = ellipse(PHOTO.size, (10, 5, 43, 30))
# Black where it is to be repainted.
LARGE_MASK = ImageOps.invert(ellipse(LARGE_PHOTO.size, (60, 20, 79, 39)))


class Studio:
    def __init__(self, programs: Path, data: Path, scratch: Path) -> None:
        self.programs, self.data, self.scratch = programs, data, scratch
        self.folder = cache(self.write_folder)
        self.components = cache(self.load_components)

    def write_folder(self, name: str, seed: int = 0) -> Path:
        folder = self.scratch / f"{name}-{seed}"
        subprocess.run([self.programs / "seeded_model", name, folder, "--folder", "--seed", str(seed)], check=True)
        return folder

    def load_components(self, model: str) -> dict[str, Any]:
        if "refiner" not in model:
            return dict(load(model, self.folder(model), self.data).components)
        tokenizer = self.components("small-sdxl")["tokenizer_2"]
        refiner = diffusers.StableDiffusionXLImg2ImgPipeline.from_pretrained(
            self.folder(model), dtype=torch.float32, tokenizer_2=tokenizer, add_watermarker=False
        )
        return {**refiner.components, "requires_aesthetics_score": True, "force_zeros_for_empty_prompt": False}

    def controlnet(self, name: str, seed: int = 0) -> Any:
        return diffusers.ControlNetModel.from_pretrained(self.folder(name, seed), dtype=torch.float32)

    def draw(self, model: str, task: str = "", sampler: str = "euler trailing", **arguments: Any) -> Any:
        """`task` is the middle of a pipeline's name, such as "Img2Img"."""
        parts = dict(self.components(model))
        name, schedule = sampler.split()
        parts["scheduler"] = scheduler_for(Request(sampler=name, schedule=schedule), parts["scheduler"])
        if "controlnet" in arguments:
            parts["controlnet"] = arguments.pop("controlnet")
        is_xl = "sdxl" in model
        parts |= {"add_watermarker": False} if is_xl else {"requires_safety_checker": False}
        pipeline = getattr(diffusers, f"StableDiffusion{'XL' if is_xl else ''}{task}Pipeline")(**parts)
        pipeline.set_progress_bar_config(disable=True)
        usual = {"prompt": Request.prompt, "num_inference_steps": 4, "guidance_scale": 7, "generator": seeded()}
        images = pipeline(**usual | arguments).images
        return images if arguments.get("output_type") == "latent" else images[0]


def seeded() -> torch.Generator:
    return torch.Generator("cpu").manual_seed(Request.seed)


def image_to_image(studio: Studio) -> dict[str, Image.Image]:
    uneven = np.pad(np.asarray(PHOTO)[:37, :45], ((0, 3), (0, 3), (0, 0)), mode="edge")
    return {
        "ancestral": studio.draw(
            "small-sd1", "Img2Img", "euler-a leading", image=PHOTO, strength=0.6, num_inference_steps=5
        ),
        "shrunk": studio.draw(
            "small-sd1", "Img2Img", "dpm++2m karras", image=LARGE_PHOTO.resize(PHOTO.size, LANCZOS), strength=0.75
        ),
        "uneven": studio.draw("small-sdxl", "Img2Img", image=Image.fromarray(uneven), strength=1).crop((0, 0, 45, 37)),
    }


def inpainting(studio: Studio) -> dict[str, Image.Image]:
    def inpaint(model: str, sampler: str, strength: float) -> Image.Image:
        drawn = studio.draw(model, "Inpaint", sampler, image=PHOTO, mask_image=MASK, strength=strength, **SIZE)
        return Image.composite(drawn, PHOTO, MASK)

    def pasted_back(box: tuple[int, int, int, int], blur: float) -> Image.Image:
        photo = LARGE_PHOTO.crop(box)
        mask = ImageOps.invert(LARGE_MASK).crop(box).filter(ImageFilter.GaussianBlur(blur))
        drawn = studio.draw("small-sd1", "Inpaint", image=photo, mask_image=mask, strength=0.75, **SIZE)
        whole = LARGE_PHOTO.copy()
        whole.paste(drawn.resize(photo.size, LANCZOS), box[:2], mask)
        return whole

    white = Image.new("L", PHOTO.size, 255)
    return {
        "masked": inpaint("small-sd1", "euler-a leading", 0.75),
        "masked-fully": inpaint("small-sd1", "ddim leading", 1),
        "inpainter": inpaint("small-sd1-inpaint", "euler-a leading", 1),
        "inpainter-xl": inpaint("small-sdxl-inpaint", "dpm++2m karras", 0.75),
        "inpainter-from-text": studio.draw(
            "small-sd1-inpaint", "Inpaint", image=PHOTO, mask_image=white, strength=1, **SIZE
        ),
        "pasted-back": pasted_back((0, 0, LARGE_PHOTO.width, LARGE_PHOTO.height), 0),
        # The ellipse, 9 pixels for the blur and 2 of padding, widened to the shape of 48x40 within the photo.
        "only-masked": pasted_back((33, 9, 84, 51), 2),
    }


def control(studio: Studio) -> dict[str, Image.Image]:
    first, second = (studio.controlnet("small-sd1-controlnet", seed) for seed in (0, 1))
    edges = Image.fromarray(importlib.import_module("cv2").Canny(np.asarray(PHOTO), 100, 200)).convert("RGB")
    inpainted = studio.draw(
        "small-sd1-inpaint",
        "ControlNetInpaint",
        controlnet=first,
        control_image=PHOTO,
        controlnet_conditioning_scale=1.0,
        image=PHOTO,
        mask_image=MASK,
        strength=0.75,
        guidance_scale=1,
        **SIZE,
    )
    return {
        "controlled": studio.draw("small-sd1", "ControlNet", controlnet=first, image=PHOTO),
        "controlled-twice": studio.draw(
            "small-sd1",
            "ControlNet",
            controlnet=[first, second],
            image=[edges, MASK.convert("RGB")],
            controlnet_conditioning_scale=[0.5, 1.25],
            control_guidance_start=[0, 0.25],
            control_guidance_end=[0.6, 0.75],
        ),
        "controlled-xl": studio.draw(
            "small-sdxl", "ControlNet", controlnet=studio.controlnet("small-sdxl-controlnet"), image=PHOTO
        ),
        "controlled-inpainter": Image.composite(inpainted, PHOTO, MASK),
    }


def two_passes(studio: Studio) -> dict[str, Image.Image]:
    def second_pass(start: Any) -> Image.Image:
        drawn: Image.Image = studio.draw("small-sd1", "Img2Img", image=start, num_inference_steps=5, strength=0.6)
        return drawn

    first = studio.draw("small-sd1", width=32, height=24)
    latent = studio.draw("small-sd1", width=32, height=24, output_type="latent")
    weights = load_file(studio.folder("small-esrgan-x4") / "model.safetensors")
    network = esrgan_architecture().load({name: tensor.float() for name, tensor in weights.items()})
    larger = network(torch.tensor(np.asarray(first)).permute(2, 0, 1)[None] / 255)[0].permute(1, 2, 0)
    return {
        "hires-latent": second_pass(torch.nn.functional.interpolate(latent, size=(5, 6), mode="bilinear")),
        "hires-lanczos": second_pass(first.resize(PHOTO.size, LANCZOS)),
        "hires-esrgan": second_pass(Image.fromarray((255 * larger).round().byte().numpy()).resize(PHOTO.size, LANCZOS)),
    }


def refining(studio: Studio) -> dict[str, Image.Image]:
    def refined(sampler: str, of_base: dict[str, Any], of_refiner: dict[str, Any]) -> Image.Image:
        shared: dict[str, Any] = {"num_inference_steps": 6, "generator": seeded()}
        latent = studio.draw("small-sdxl", "", sampler, output_type="latent", **SIZE, **shared, **of_base)
        drawn: Image.Image = studio.draw("small-sdxl-refiner", "Img2Img", sampler, image=latent, **shared, **of_refiner)
        return drawn

    return {
        "handed-over": refined("euler-a trailing", {"denoising_end": 0.6}, {"denoising_start": 0.6}),
        "handed-over-multistep": refined("dpm++2m karras", {"denoising_end": 0.6}, {"denoising_start": 0.6}),
        "refined": refined("euler trailing", {}, {"strength": 0.4}),
        "refiner-alone": studio.draw("small-sdxl-refiner", "Img2Img", image=PHOTO, strength=0.5),
    }


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    images = {"photo": PHOTO, "mask": MASK, "large-photo": LARGE_PHOTO, "large-mask": LARGE_MASK}
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        studio = Studio(options.bin, options.data, Path(scratch))
        for cases in (image_to_image, inpainting, control, two_passes, refining):
            images |= cases(studio)
        images["rescaled"] = studio.draw("small-sd1", guidance_rescale=0.7, **SIZE)
    tensors = {name: torch.tensor(np.atleast_3d(np.asarray(image))) for name, image in images.items()}
    for name, tensor in tensors.items():
        print(f"{name}: pixel deviation {tensor.float().std():.0f}")
    save_file(tensors, Path(__file__).resolve().with_suffix(".safetensors"))


if __name__ == "__main__":
    main()
