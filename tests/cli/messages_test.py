"""What `generate` says of settings with no effect, and the ways in which it takes prompts and LoRAs."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

QUICK = ["generate", "-m", "demo", "--steps", "4", "-W", "16", "-H", "16", "--seed", "1", "-o", "out.png"]
HIRES = ["--hires-scale", "1"]


@pytest.fixture
def generate(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def generate(*words, status=0, **more):
        done = subprocess.run([program, *QUICK, *words], capture_output=True, text=True, **more)
        assert done.returncode == status, done.stderr
        return done

    return generate


@pytest.fixture
def seeded(seeded_model):
    return lambda *words: subprocess.run([seeded_model, *words], check=True)


def warnings_of(generate, *words):
    return json.loads(generate(*words, "--json").stdout)["warnings"]


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (["-p", "[a:b:0.4] AND [c|d] [e:1] [f::3]", "-n", "[a:b:2] and c"], None),
        (["-p", "[a:b:1.5]", *HIRES], None),
        (["-p", "[a:b:1.5]", "-n", "a AND b", "--literal-prompt"], None),
        (["-p", "[a:b:1.5]"], '--prompt has the edit "[a:b:1.5]", which reads the same at every step that is run.'),
        (["-p", "x AND [a:b:0.1] [c:4]"], '"[a:b:0.1]", which reads the same at every step that is run, and 1 more'),
        (["-p", "[a|b]", "--steps", "1"], '"[a|b]"'),
        (["-p", "[a:b:0.5]", "--init-image", "in.png", "--strength", "0.5"], '"[a:b:0.5]"'),
        (["-p", "a", "-n", "[a::9]"], '--negative-prompt has the edit "[a::9]"'),
        (["-p", "a", "-n", "a AND b"], "--negative-prompt has AND"),
        (["-p", "a", "-n", "a AND [b:9]", "--cfg-scale", "1"], "--negative-prompt has no effect"),
        (["-p", "[a:toy:1.5]", "--embedding", "toy.safetensors", *HIRES], None),
        (["-p", "[toy:a:0.5]", "--embedding", "toy.safetensors", *HIRES], None),
        (["-p", "a", "-n", "toy", "--embedding", "toy.safetensors", "--cfg-scale", "1"], "--negative-prompt has no"),
        (["-p", "toys", "--embedding", "toy.safetensors", *HIRES], "--embedding toy.safetensors has no effect"),
    ],
)
def test_warns_of_just_what_has_no_effect_in_a_prompt(generate, flags, warning):
    Image.new("RGB", (16, 16)).save("in.png")
    save_file({"emb_params": np.ones((1, 32), np.float32)}, "toy.safetensors")
    warnings = warnings_of(generate, *flags)
    assert len(warnings) == (warning is not None), warnings
    assert all(warning in each for each in warnings)


def test_the_summary_names_only_networks_that_ran(generate, seeded):
    refiner = ["-p", "a", "--refiner", "demo", "--refiner-switch-at"]
    assert ", refined" in generate(*refiner, "0.5").stderr
    assert ", refined" not in generate(*refiner, "0.99").stderr
    assert "Refiner:" not in Image.open("out.png").info["parameters"]
    generate("--from", "out.png", "-o", "again.png")

    for name in ("small-sd1", "small-sd1-controlnet"):
        seeded(name, f"{name}.safetensors")
    control = ["--controlnet", "small-sd1-controlnet.safetensors", "--control-image", "again.png"]
    errors = generate("-m", "small-sd1.safetensors", "-p", "a", *control, "--control-end", "0.01").stderr
    assert "acts on no step" in errors
    assert "ControlNet" not in errors.splitlines()[-1]


def test_a_lora_is_found_by_name_in_its_folder(generate, seeded):
    Path("loras/styles").mkdir(parents=True)
    seeded("small-sd1", "model.safetensors")
    seeded("small-sd1", "loras/styles/ink.safetensors", "--lora", "kohya")
    flags = ["-m", "model.safetensors", "-p", "a", "--json", "--lora-dir", "loras", "--lora"]
    for name in ("ink", "INK.safetensors", "styles/ink"):
        (lora,) = json.loads(generate(*flags, f"{name}:0.5").stdout)["loras"]
        assert (lora["name"], lora["path"], lora["scale"]) == ("ink", "loras/styles/ink.safetensors", 0.5)
    for name in ("inc", "styles/inc"):
        errors = generate(*flags, name, status=2).stderr
        assert f'--lora: there is no LoRA "{name}" in loras or its subfolders. Did you mean "styles/ink"?' in errors
    assert "HF_HUB_OFFLINE" in generate(*flags, "someone/paint", status=2).stderr


@pytest.mark.parametrize("path", ["-", "/dev/stdin", "/dev/fd/0"])
def test_a_prompt_comes_through_a_pipe(generate, path):
    generate("--prompt-file", path, input="\ufeffa red star\r\n")
    assert Image.open("out.png").info["parameters"].startswith("a red star\nSteps: 4")


def test_an_endless_prompt_is_refused(generate):
    assert "the limit for a text file is 1.0 MiB" in generate("--prompt-file", "/dev/zero", status=2).stderr


def test_a_named_pipe_is_waited_for_until_ctrl_c(generate, program):
    os.mkfifo("pipe")
    with subprocess.Popen([program, *QUICK, "--prompt-file", "pipe"]) as process, Path("pipe").open("w") as pipe:
        pipe.write("a red")
        pipe.flush()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_the_safety_checkers_pictures_are_within_the_plan(generate, seeded):
    for name in ("small-sd1", "small-safety-checker"):
        seeded(name, "model", "--folder")
    Path("model/feature_extractor/preprocessor_config.json").write_text('{"size": 224, "crop_size": 30}')
    flags = ["-m", "model", "-p", "a", "--steps", "1", "--max-memory", "260M", "--json"]
    strip = json.loads(generate(*flags, "-W", "4096", "-H", "2").stdout)
    assert strip["peak_memory_bytes"] < 260 << 20

    # Inpainting gives pictures of the photo's size, and a batch of them waits to be checked.
    Image.new("RGB", (2048, 2048), "white").save("photo.png")
    batch = ["--init-image", "photo.png", "--mask", "photo.png", "--strength", "1", "--count", "8", "--batch-size", "8"]
    assert "needs at least" in generate(*flags, *batch, status=2).stderr
