"""Whole pictures from an exported folder, against diffusers' and Sfumato's own."""

import subprocess

import numpy as np
import pytest
from exported import CUDA, DIRECTML, HALF, ORACLE, PLAIN, flags_id
from PIL import Image
from sampling import Request, draw, psnr

MIN_PSNR = 50
MIN_HALF_PSNR = 40


def committed(name):
    return np.fromfile(ORACLE / f"{name}.rgb", np.uint8)


@pytest.mark.parametrize(
    ("name", "picture", "wanted"),
    [
        ("small-sd1", "sd1-unguided", Request(cfg_scale=1)),
        ("small-sd2", "sd2", Request()),
        ("small-sdxl", "sdxl", Request(72, 56)),
        ("small-odd", "odd", Request(40, 72)),
    ],
)
def test_each_family_draws_diffusers_picture(export, name, picture, wanted):
    assert psnr(draw(export(name), wanted), committed(f"pictures/{picture}")) > MIN_PSNR


@pytest.mark.parametrize("flags", [PLAIN, HALF, DIRECTML, CUDA], ids=flags_id)
def test_trained_weights_draw_diffusers_picture(export, flags):
    picture = draw(export("demo", *flags), Request(128, 128, "a red circle on a white background"))
    expected = np.asarray(Image.open(ORACLE / "demo/short.png"))
    assert psnr(picture, expected) > (MIN_HALF_PSNR if flags else MIN_PSNR)


@pytest.mark.parametrize(
    ("name", "picture", "loras"),
    [("small-sd1", "sd1-several", {"kohya": 0.8, "peft": -0.5}), ("small-sdxl", "sdxl", {"kohya": 0.7})],
)
def test_loras_are_baked_into_a_single_files_export(export, seeded, name, picture, loras):
    flags = [f"--lora={seeded(name, '--lora', kind)}:{scale}" for kind, scale in loras.items()]
    request = Request(negative_prompt="fog")
    assert psnr(draw(export(seeded(name), *flags), request), committed(f"loras/{picture}")) > MIN_PSNR
    assert psnr(draw(export(name), request), committed(f"loras/{picture}")) < 30


def test_a_quantised_file_that_needs_the_probe_draws_as_in_sfumato(export, seeded, program, tmp_path):
    file, picture, request = tmp_path / "model.gguf", tmp_path / "picture.png", Request(40, 24, steps=2)
    subprocess.run([program, "convert", "-m", seeded("small-sd2-v"), "--weights", "q8", "-o", file], check=True)
    subprocess.run([program, "generate", "-m", file, "-o", picture, *request.flags()], check=True)
    model = export(file)
    assert model.json("scheduler/scheduler_config.json")["prediction_type"] == "v_prediction"
    assert psnr(draw(model, request), np.asarray(Image.open(picture))) > MIN_PSNR
