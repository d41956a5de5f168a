"""Checks that diffusers opens what `sfumato convert` writes, with nothing added, and draws the source's picture.

Full-size SD 1.5 must also convert within 1 GiB of memory, from and to each format. That needs 12 GB of disk.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from drawing import Request, draw, pipeline_class  # First, since it keeps diffusers off the network.

# isort: split
import diffusers
import torch
import transformers
from converter import Converter, argument_parser, converter_for
from PIL import Image
from safetensors.torch import load_file

MIN_PSNR = 50
MAX_MEMORY = 2**30
# Above eight steps, Sfumato's default for a single file is the scheduler that `convert` gives its folder.
REQUEST = Request(width=48, height=40, steps=10, prompt="a naïve fox, 2 lighthouses!")
DRAWN = ["small-sd1", "small-sd2", "small-sd2-v", "small-sdxl", "small-sd1-tiny", "small-sdxl-ssd"]
REDRAWN = ["small-sd1-inpaint", "small-sdxl-inpaint", "small-sdxl-refiner"]


def open_folder(folder: Path) -> Any:
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def open_file(name: str, file: Path, configs: Path) -> Any:
    """It would fetch the published model's configs, so it is given a folder's."""
    pipeline = pipeline_class(name).from_single_file(str(file), config=str(configs), dtype=torch.float32)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def check_folder(converter: Converter, what: str, source: Path | str, request: Request, *flags: object) -> Any:
    converter.convert(source, "folder", *flags)
    expected = converter.draw(source, *request.flags(), *flags)
    drawn = draw(open_folder(converter.scratch / "folder"), request)
    converter.expect_alike(f"{what}, as a folder", drawn, expected, MIN_PSNR)
    return expected


def check_both_forms(converter: Converter, name: str, request: Request) -> None:
    expected = check_folder(converter, name, converter.seeded(name), request)
    folder, file = converter.scratch / "folder", converter.scratch / "file.safetensors"
    converter.convert(folder, file.name)
    drawn = draw(open_file(name, file, folder), request)
    converter.expect_alike(f"{name}, back as a single file", drawn, expected, MIN_PSNR)


def check_redrawing(converter: Converter, name: str) -> None:
    """Against the same pipeline with the source's own networks and scheduler."""
    source = converter.seeded(name, "--folder")
    converter.convert(source, "folder")
    pipeline = open_folder(converter.scratch / "folder")
    image = Image.radial_gradient("L").resize((64, 64))
    given = {"image": image.convert("RGB"), **({"mask_image": image} if "inpaint" in name else {})}

    def redraw() -> Any:
        settings = {"strength": 0.75, "num_inference_steps": 4, "generator": torch.manual_seed(0)}
        return pipeline(REQUEST.prompt, **given, **settings).images[0]

    drawn = redraw()
    for key, part in pipeline.components.items():
        if isinstance(part, torch.nn.Module):
            setattr(pipeline, key, type(part).from_pretrained(source / key, dtype=torch.float32))
    pipeline.scheduler = type(pipeline.scheduler).from_pretrained(source / "scheduler")
    converter.expect_alike(f"{name}, as a folder for {type(pipeline).__name__}", drawn, redraw(), MIN_PSNR)


def check_small(converter: Converter) -> None:
    for name in DRAWN:
        check_both_forms(converter, name, REQUEST)
    for name in REDRAWN:
        check_redrawing(converter, name)
    sd1, sdxl = converter.seeded("small-sd1"), converter.seeded("small-sdxl")
    lora = converter.seeded("small-sdxl", "--lora", "kohya", stem="lora")
    # diffusers' loader of single files cannot take levels with different numbers of blocks.
    check_folder(converter, "small-odd", converter.seeded("small-odd"), REQUEST)
    check_folder(converter, "small-sdxl with a LoRA", sdxl, REQUEST, "--lora", f"{lora}:0.7", "--weights", "f32")
    check_folder(converter, "small-sdxl with v", sdxl, REQUEST, "--prediction", "v", "--zero-terminal-snr")
    check_folder(converter, "small-sd1 with TAESD", sd1, REQUEST, "--vae", converter.seeded("small-taesd"))
    check_folder(converter, "small-sd1-lcm", converter.seeded("small-sd1-lcm"), replace(REQUEST, steps=4))
    check_folder(converter, "demo", "demo", Request(128, 128, "a happy yellow star", steps=10))


def save_training_checkpoint(source: Path, path: Path) -> None:
    """With a second UNet of EMA weights, which shares the first's bytes."""
    tensors = load_file(source)
    unet = [name for name in tensors if name.startswith("model.")]
    tensors |= {"model_ema." + name.removeprefix("model.").replace(".", ""): tensors[name] for name in unet}
    torch.save({"state_dict": tensors, "global_step": 1000}, path)


def check_memory(converter: Converter, source: Path, name: str, *flags: object) -> Path:
    report = converter.convert(source, name, *flags)
    peak = report["peak_memory_bytes"]
    figures = f"{report['bytes'] / 1e9:.2f} GB in {report['seconds']:.1f} s with {peak / 2**20:.0f} MiB"
    converter.expect(peak <= MAX_MEMORY, f"sd15, {source.name} to {name}: {figures}, at most {MAX_MEMORY >> 20}")
    return converter.scratch / name


def check_full_size(converter: Converter) -> None:
    source = converter.seeded("sd15")
    lora = converter.seeded("sd15", "--lora", "kohya", stem="sd15-lora")
    training = converter.scratch / "training.ckpt"
    save_training_checkpoint(source, training)
    folder = check_memory(converter, training, "folder")
    training.unlink()
    check_memory(converter, folder, "with-lora.safetensors", "--lora", lora).unlink()
    check_memory(converter, source, "comfyui-q4.gguf", "--weights", "q4", "--dialect", "comfyui").unlink()
    check_memory(converter, source, "q4.gguf", "--weights", "q4").unlink()
    quantised = check_memory(converter, source, "q8.gguf", "--weights", "q8")
    check_memory(converter, quantised, "f32.safetensors", "--weights", "f32").unlink()
    quantised.unlink()
    check_both_forms(converter, "sd15", Request(steps=1, sampler="euler", schedule="trailing"))


def main() -> None:
    parts = {"small": check_small, "sd15": check_full_size}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=parts, help="default: both")
    options = parser.parse_args()
    for library in (diffusers, transformers):
        library.utils.logging.disable_progress_bar()
        library.utils.logging.set_verbosity_error()
    with converter_for(options) as converter:
        for part in [options.only] if options.only else parts:
            parts[part](converter)


if __name__ == "__main__":
    main()
