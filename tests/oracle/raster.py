"""Writes what Pillow, PyTorch and OpenCV make of a few small pictures, to raster.safetensors.

Pictures are height, width, channels. Results that must agree to the byte are kept as their 32-bit FNV-1a hashes, in
the file's metadata.
"""

from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import numpy.typing as npt
import torch
from PIL import Image, ImageFilter
from safetensors.torch import save_file

Pixels: TypeAlias = npt.NDArray[np.uint8]

SIZES = [(64, 48), (13, 9), (37, 60), (5, 29), (1, 1), (111, 10)]
LATENT_SIZES = [(10, 14), (8, 9), (3, 4)]
DEVIATIONS = [0.3, 1, 2.5, 4, 64]
THRESHOLDS = [(100, 200), (20, 300), (150.5, 40)]


def fnv(pixels: Pixels) -> str:
    value = 0x811C9DC5
    for byte in pixels.tobytes():
        value = (value ^ byte) * 0x01000193 % 2**32
    return str(value)


def source_pixels() -> Pixels:
    """Soft shapes with hard edges and some noise, and an alpha that is clear, opaque and between."""
    random = np.random.default_rng(0)
    coarse = Image.fromarray(random.integers(0, 256, (5, 6, 3), dtype=np.uint8))
    colours = np.asarray(coarse.resize((37, 29), Image.Resampling.BICUBIC)) + random.integers(-12, 13, (29, 37, 3))
    colours[8:20, 10:25] = 255 - colours[8:20, 10:25]
    colours[22:, :9] = 255
    alpha = random.integers(-200, 500, (29, 37, 1))
    return np.clip(np.concatenate([colours, alpha], axis=2), 0, 255).astype(np.uint8)


def picture_results(pixels: Pixels) -> dict[str, Image.Image]:
    rgba = Image.fromarray(pixels)
    rgb, grey, alpha = rgba.convert("RGB"), rgba.convert("L"), rgba.getchannel("A")
    results = {"grey": grey, "on white": Image.composite(rgb, Image.new("RGB", rgb.size, "white"), alpha)}
    results["blend"] = rgb.copy()
    results["blend"].paste(rgb.crop((0, 0, 20, 15)), (11, 7), alpha.crop((3, 2, 23, 17)))
    for image in (grey, rgb, rgba):
        channels = len(image.getbands())
        for name in ("nearest", "bilinear", "bicubic", "lanczos"):
            for width, height in SIZES:
                resized = image.resize((width, height), Image.Resampling[name.upper()])
                results[f"{name} {channels} {width}x{height}"] = resized
        for deviation in DEVIATIONS:
            results[f"blur {channels} {deviation}"] = image.filter(ImageFilter.GaussianBlur(deviation))
        for low, high in THRESHOLDS:
            results[f"canny {channels} {low} {high}"] = Image.fromarray(cv2.Canny(np.asarray(image), low, high))
    return results


def latent_results() -> dict[str, torch.Tensor]:
    latent = torch.randn(2, 2, 7, 5, generator=torch.Generator().manual_seed(0))
    results = {"latent": latent}
    for name in ("nearest", "nearest-exact", "bilinear", "bicubic", "bilinear antialiased", "bicubic antialiased"):
        mode, *antialiased = name.split()
        for width, height in LATENT_SIZES:
            resized = torch.nn.functional.interpolate(latent, (height, width), mode=mode, antialias=bool(antialiased))
            results[f"{name} {width}x{height}"] = resized
    return {name: value.permute(0, 2, 3, 1).contiguous() for name, value in results.items()}


def main() -> None:
    pixels = source_pixels()
    hashes = {name: fnv(np.asarray(image)) for name, image in picture_results(pixels).items()}
    tensors = latent_results() | {"picture": torch.from_numpy(pixels)}
    save_file(tensors, Path(__file__).resolve().with_suffix(".safetensors"), hashes)


if __name__ == "__main__":
    main()
