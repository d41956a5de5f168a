"""Has optimum-onnx's pipelines, and diffusers' own ONNX one, draw diffusers' pictures from exports of small models."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import demo
import diffusers
import numpy as np
import small_models
import torch
import transformers
from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker
from drawing import ROOT, Pixels, Request, argument_parser, draw, pipeline_class
from full_size import read_pixels
from onnx_checks import Models, models_in, same_picture, verdict
from optimum import onnxruntime as optimum
from PIL import Image
from small_networks import picture

MIN_HALF_PSNR = 40
COMMITTED = [
    "sd1",
    "sd1-folder",
    "sd1-odd-latent",
    "sd1-unguided",
    "sd2",
    "sd2-v",
    "sd2-v-folder",
    "sdxl",
    "sdxl-folder",
    "odd",
]
PROMPT: dict[str, Any] = {"prompt": "a lighthouse at dusk", "num_inference_steps": 4}


def quiet(pipeline: Any) -> Any:
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def in_optimum(folder: Path, **options: Any) -> Any:
    return quiet(optimum.ORTDiffusionPipeline.from_pretrained(folder, **options))


def in_pytorch(source: Path, exported: Path) -> Any:
    """Seeded folders lack vocabularies. The committed pictures are what holds the exported ones to CLIP's."""
    names = {path.name for path in exported.glob("tokenizer*")}
    parts = {name: transformers.CLIPTokenizer.from_pretrained(exported / name) for name in names}
    if (source / "safety_checker").exists():
        parts["safety_checker"] = StableDiffusionSafetyChecker.from_pretrained(source / "safety_checker")
        parts["feature_extractor"] = transformers.CLIPImageProcessor.from_pretrained(source / "feature_extractor")
    return quiet(pipeline_class(source.name).from_pretrained(source, **parts))


def pixels(pipeline: Any, **arguments: Any) -> Pixels:
    images = pipeline(**PROMPT, **arguments, generator=torch.Generator().manual_seed(42)).images
    return np.stack([np.asarray(image) for image in images])


def check_committed(models: Models) -> Iterator[bool]:
    for name in COMMITTED:
        model, _, settings = small_models.PICTURES[name]
        pipeline = in_optimum(models.converted(models.seeded(model)))
        expected = np.fromfile(small_models.HERE / f"pictures/{name}.rgb", np.uint8)
        yield same_picture(f"optimum, {name}", draw(pipeline, Request(**settings)), expected)


def check_demo(models: Models) -> Iterator[bool]:
    """With its outputs' memory bound beforehand, as on a GPU, optimum works out their sizes from the axes' names."""
    wide, half = (models.converted("demo", "--weights", weights) for weights in ("f32", "f16"))
    request, expected = demo.PICTURES["defaults"], read_pixels(demo.OUTPUT / "defaults.png")
    yield same_picture("optimum, demo", draw(in_optimum(wide), request), expected)
    yield same_picture("optimum, demo, bound", draw(in_optimum(wide, use_io_binding=True), request), expected)
    yield same_picture("optimum, demo at f16", draw(in_optimum(half), request), expected, MIN_HALF_PSNR)


def check_other_tasks(models: Models) -> Iterator[bool]:
    size = {"width": 72, "height": 56}
    image = {"image": picture(72, 56), "strength": 0.75}
    masked = {**image, **size, "mask_image": Image.linear_gradient("L").resize((72, 56))}
    tasks: list[tuple[str, str, dict[str, Any]]] = [
        ("small-sd1", "StableDiffusion", {**size, "num_images_per_prompt": 3}),
        ("small-sd1", "StableDiffusionImg2Img", image),
        ("small-sd1-inpaint", "StableDiffusionInpaint", masked),
        ("small-sd1-lcm", "StableDiffusion", size),
        ("small-sdxl-inpaint", "StableDiffusionXLInpaint", masked),
        ("small-sdxl-refiner", "StableDiffusionXLImg2Img", image),
    ]
    for model, task, arguments in tasks:
        exported = models.converted(models.seeded(model))
        # optimum does not read this from model_index.json.
        score = {"requires_aesthetics_score": True} if "refiner" in model else {}
        theirs = getattr(diffusers, f"{task}Pipeline").from_pipe(in_pytorch(models.seeded(model), exported), **score)
        # Bound, it gives a UNet its input's memory for its output. For inpainting that has the wrong shape, and without
        # guidance it is the latent itself.
        is_bound = "Inpaint" not in task and "lcm" not in model
        ours = getattr(optimum, f"ORT{task}Pipeline").from_pretrained(exported, use_io_binding=is_bound, **score)
        yield same_picture(
            f"optimum, {model}, {task}", pixels(quiet(ours), **arguments), pixels(quiet(theirs), **arguments)
        )


def check_diffusers_onnx(models: Models) -> Iterator[bool]:
    """Unlike optimum's, this pipeline runs the safety checker."""
    latents = np.random.default_rng(0).standard_normal((1, 4, 7, 9), np.float32)
    arguments = {**PROMPT, "width": 72, "height": 56}
    for checker, is_strict in (("small-safety-checker", False), ("small-safety-checker-strict", True)):
        exported = models.converted(models.seeded("small-sd1", checker))
        pipeline = diffusers.OnnxStableDiffusionPipeline.from_pretrained(exported, provider_options={})
        ours = quiet(pipeline)(**arguments, latents=latents)
        theirs = in_pytorch(models.seeded("small-sd1", checker), exported)(**arguments, latents=torch.tensor(latents))
        yield same_picture(
            f"diffusers' ONNX pipeline, {checker}", np.asarray(ours.images[0]), np.asarray(theirs.images[0])
        )
        yield verdict(ours.nsfw_content_detected == [is_strict], f"{checker} flags it: {is_strict}")


def main() -> int:
    options = argument_parser(__doc__).parse_args()
    with models_in(ROOT / "build/bench", options.bin) as models:
        checks = (check_committed, check_demo, check_other_tasks, check_diffusers_onnx)
        verdicts = [holds for check in checks for holds in check(models)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
