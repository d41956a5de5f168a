"""Checks that stable-diffusion.cpp draws with the GGUF files that `sfumato convert` writes, and Sfumato with its.

It knows only the published architectures, so the models are of full size. Each picture is one step at 64x64.
"""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from converter import Converter, argument_parser, converter_for, psnr
from stable_diffusion_cpp import GGMLType, StableDiffusion, stable_diffusion_cpp

PROMPT = "a lighthouse at dusk"
SIDE, SEED, GUIDANCE = 64, 42, 7
SAME_RUNTIME_PSNR = 50
# ggml multiplies at half precision, and rounds to eight bits what meets a quantised weight.
ACROSS_RUNTIMES_PSNR = 40


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, so that its memory is free again afterwards."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def their_picture(file: Path) -> Any:
    model = StableDiffusion(str(file), rng_type="cpu", vae_decode_only=True, verbose=False)
    settings = {"sample_method": "euler", "sample_steps": 1, "cfg_scale": GUIDANCE, "seed": SEED}
    return np.asarray(model.generate_image(PROMPT, width=SIDE, height=SIDE, **settings)[0].convert("RGB"))


def their_conversion(source: Path, output: Path, kind: str, renames: bool) -> None:
    if not stable_diffusion_cpp.convert(bytes(source), b"", bytes(output), GGMLType[f"SD_TYPE_{kind}"], b"", renames):
        raise RuntimeError(f"stable-diffusion.cpp could not convert {source}")


def our_picture(converter: Converter, file: Path, prompt: str = PROMPT) -> Any:
    sampling = ["--sampler", "euler", "--schedule", "trailing", "--steps", 1, "--cfg-scale", GUIDANCE]
    return converter.draw(file, "-p", prompt, "-W", SIDE, "-H", SIDE, "--seed", SEED, *sampling)


def check(converter: Converter, name: str) -> None:
    source, file = converter.seeded(name), converter.scratch / "model.gguf"

    def expect_agreement(what: str) -> None:
        pictures = apart(their_picture, file), our_picture(converter, file)
        converter.expect_alike(f"{name}, {what}, drawn by both", *pictures, ACROSS_RUNTIMES_PSNR)

    converter.convert(source, file.name)
    other = psnr(our_picture(converter, file), our_picture(converter, file, "a red fox"))
    converter.expect(other < ACROSS_RUNTIMES_PSNR, f"{name}, for scale, another prompt: {other:.1f} dB")
    pictures = apart(their_picture, file), apart(their_picture, source)
    converter.expect_alike(f"{name}, our f16 and the source, drawn by them", *pictures, SAME_RUNTIME_PSNR)
    for weights in ("q8", "q4"):
        converter.convert(source, file.name, "--weights", weights)
        expect_agreement(f"our {weights}")
    for kind, renames in (("Q8_0", True), ("Q4_0", False)):
        apart(their_conversion, source, file, kind, renames)
        expect_agreement(f"their {kind}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("models", nargs="*", default=["sd15"], help="seeded models; default: sd15")
    options = parser.parse_args()
    with converter_for(options) as converter:
        for name in options.models:
            check(converter, name)


if __name__ == "__main__":
    main()
