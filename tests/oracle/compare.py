"""Writes what scikit-image and transformers say of a few pictures, to compare.safetensors.

That is the PSNR and SSIM of pairs, and CLIP scores by the small seeded CLIP: of those pictures, and of the demo model's
in demo/. This also needs `pip install scikit-image==0.26.0`.
"""

import importlib
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from drawing import Pixels, argument_parser
from PIL import Image
from safetensors.numpy import save_file
from small_networks import picture

HERE = Path(__file__).resolve().parent
TEXTS = ["a happy yellow star on a black background", " ", "Café, 4k!! " + "a very long prompt " * 30]


def pairs() -> dict[str, tuple[Pixels, Pixels]]:
    random = np.random.default_rng(1)
    wide, tall, least = (np.asarray(picture(*size)) for size in ((56, 41), (14, 23), (11, 11)))
    noisy = np.clip(wide + random.integers(-9, 10, wide.shape), 0, 255).astype(np.uint8)
    return {"noisy": (wide, noisy), "inverted": (tall, 255 - tall), "flat": (least, np.full_like(least, 3))}


def similarity(a: Pixels, b: Pixels) -> list[float]:
    metrics = importlib.import_module("skimage.metrics")
    as_published = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    return [metrics.peak_signal_noise_ratio(a, b), metrics.structural_similarity(a, b, channel_axis=2, **as_published)]


def clip_scores(folder: Path, data: Path, pictures: list[Pixels]) -> Any:
    """For each text, each picture's."""
    model, report = transformers.CLIPModel.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert not report["missing_keys"], report
    tokenizer = transformers.CLIPTokenizer.from_pretrained(data / "clip", model_max_length=77)
    processor = transformers.CLIPImageProcessorPil.from_pretrained(folder)
    images = [Image.fromarray(each) for each in pictures]
    with torch.no_grad():
        result = model(
            **tokenizer(TEXTS, padding=True, truncation=True, return_tensors="pt"),
            **processor(images, return_tensors="pt"),
        )
    return (100 * result.text_embeds @ result.image_embeds.T).numpy()


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    tensors: dict[str, Any] = {}
    for name, (a, b) in pairs().items():
        tensors |= {f"{name}.a": a, f"{name}.b": b, f"{name}.measures": np.array(similarity(a, b), np.float32)}
    pictures = [tensors["noisy.a"], tensors["inverted.a"], np.asarray(Image.open(HERE / "demo/defaults.png"))]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([options.bin / "seeded_model", "small-clip", folder, "--folder"], check=True)
        scores = clip_scores(Path(folder), options.data, pictures)
    print(json.dumps(scores.tolist()))
    tensors |= {f"clip.{index}": row[:2] for index, row in enumerate(scores)} | {"clip.demo": scores[0, 2:]}
    texts = {f"clip.{index}": text for index, text in enumerate(TEXTS)}
    save_file({name: np.ascontiguousarray(each) for name, each in tensors.items()}, HERE / "compare.safetensors", texts)


if __name__ == "__main__":
    main()
