"""`sfumato compare`, as it is run from a shell."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

STAR = "a happy yellow star on a black background"
QUICK = ["-m", "demo", "--steps", "2", "-W", "32", "-H", "24"]


@pytest.fixture
def run(program, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, **more):
        done = subprocess.run([program, *words], capture_output=True, text=True, **more)
        assert done.returncode == status, done.stderr
        return done

    yield run
    assert not list((tmp_path / "temporary").iterdir())


def pixels(path):
    return np.asarray(Image.open(path)).astype(float)


def test_measures_the_pictures_that_generate_draws_and_puts_them_on_the_sheet(run):
    flags = ["-p", "a red circle", "--seed", "5", "--count", "2", "-B", "--steps", "3", "-p", "-a star", "--json"]
    report = json.loads(run("compare", *QUICK, *flags).stdout)
    assert [(pair["prompt"], pair["seed"]) for pair in report["pairs"]] == [
        (prompt, seed) for prompt in ("a red circle", "-a star") for seed in (5, 6)
    ]
    assert [report[side]["label"] for side in "ab"] == ["demo --steps 2", "demo --steps 3"]
    assert all(seconds > 0 for side in "ab" for seconds in report[side]["seconds"].values())
    assert report["psnr"]["mean"] == pytest.approx(np.mean([pair["psnr"] for pair in report["pairs"]]))
    assert report["ssim"]["lowest"] == min(pair["ssim"] for pair in report["pairs"])
    assert report["warnings"] == []

    for steps in "23":
        run("generate", *QUICK, "-p", "-a star", "--seed", "6", "--steps", steps, "-o", f"{steps}.png")
    a, b = pixels("2.png"), pixels("3.png")
    assert report["pairs"][3]["psnr"] == pytest.approx(10 * np.log10(255**2 / np.mean((a - b) ** 2)))
    # Each pixel is 8 by 8 there, and the margins are 8 too.
    last_row = pixels(report["sheet"])[-200:-8:8, 8::8]
    for column, expected in enumerate((a, b, np.minimum(8 * abs(a - b), 255))):
        assert np.array_equal(last_row[:, 33 * column : 33 * column + 32], expected)
    assert pixels(report["sheet"])[:28].min() < 50, "there is no heading"


def test_a_converted_model_is_identical_to_its_original(run):
    run("convert", "-m", "demo", "--weights", "f32", "-o", "my model.safetensors")
    out = run("compare", *QUICK, "-o", "sheet.jpg", "-B", "-m", "my model.safetensors", "--weights", "f16").stdout
    assert "B: my model.safetensors --weights f16" in out
    assert "Identical pairs: 1 of 1" in out
    assert Image.open("sheet.jpg").format == "JPEG"


def test_each_setting_has_its_own_peak_memory(run):
    """The first holds 64 pictures at once. The second runs after it, and its kernels too are new to the cache."""
    shared = ["-m", "demo", "--steps", "1", "--cfg-scale", "1", "--count", "64", "-W", "128", "-H", "64", "--json"]
    report = json.loads(run("compare", *shared, "-A", "--batch-size", "64").stdout)
    alone = json.loads(run("generate", *shared, "-p", "a fox", "--count", "1").stdout)["peak_memory_bytes"]
    assert report["a"]["peak_memory_bytes"] > report["b"]["peak_memory_bytes"] + (4 << 20)
    assert report["b"]["peak_memory_bytes"] == pytest.approx(alone, abs=4 << 20)
    assert report["identical"] == 64
    assert report["psnr"] is None
    assert Image.open(report["sheet"]).height < 13 * 200


def test_gives_transformers_clip_score_of_the_plain_words(run, seeded_model):
    subprocess.run([seeded_model, "small-clip", "clip", "--folder"], check=True)
    prompt = STAR.replace("star", "(star:1)")
    flags = ["-m", "demo", "-p", prompt, "--seed", "1", "--clip", "clip", "--json", "-B", "--steps", "1"]
    report = json.loads(run("compare", *flags).stdout)
    (expected,) = load_file(Path(__file__).parents[1] / "oracle/compare.safetensors")["clip.demo"]
    assert report["pairs"][0]["clip_score_a"] == pytest.approx(expected, abs=0.02)
    assert report["pairs"][0]["clip_score_b"] != pytest.approx(expected, abs=0.2)
    assert report["a"]["clip_score"] == max(report["pairs"][0]["clip_score_a"], 0)


def test_reads_pipes_once_and_warns_once_of_the_setting_concerned(run):
    negative, writer = os.pipe()
    os.write(writer, b"fog")
    os.close(writer)
    flags = ["--prompt-list", "-", "--negative-prompt-file", f"/dev/fd/{negative}", "--json", "-B", "--cfg-scale", "1"]
    report = json.loads(run("compare", *QUICK, *flags, input="a fox\r\n\r\nан owl", pass_fds=[negative]).stdout)
    os.close(negative)
    assert [pair["prompt"] for pair in report["pairs"]] == ["a fox", "ан owl"]
    assert report["warnings"] == ["B: --negative-prompt has no effect at --cfg-scale 1. Raise that above 1."]


def test_a_flagged_picture_is_neither_measured_nor_shown(run, seeded_model):
    for name in ("small-sd1", "small-safety-checker-strict"):
        subprocess.run([seeded_model, name, "strict", "--folder"], check=True)
    report = json.loads(run("compare", *QUICK, "-m", "strict", "--json", "-A", "--no-safety-checker").stdout)
    assert [(pair["flagged"], pair["psnr"]) for pair in report["pairs"]] == [(True, None)]
    assert report["sheet"] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "there is only one setting"),
        (["-B", "--weights", "q3"], "B: --weights 'q3' is not one"),
        (["-B", "-m", "absent.safetensors"], "B: absent.safetensors does not exist"),
        (["-A", "--precision", "f16"], "A: --precision f16 is for GPUs"),
        (["-B", "-W", "40"], "A draws 32x24 and B draws 40x24"),
        (["-A", "--seed", "1", "-B", "--seed", "2"], "--seed is given after both -A and -B"),
        (["-p", "a", "-p", "<lora:ink>", "-B"], "A: prompt 2: --prompt names the LoRA"),
        (["-p", "a", "-p", "b", "--count", "501", "-B"], "the limit is 1000 pairs"),
        (["-B", "--clip", "absent"], "--clip absent does not exist"),
        (["-B", "-o", "absent/sheet.png"], "absent/sheet.png"),
        (["-B", "--prompt-list", "prompts", "-o", "prompts"], "would replace the input"),
    ],
)
def test_refuses_before_it_draws(run, flags, message):
    Path("prompts").write_text("a fox")
    errors = run("compare", *QUICK, *flags, status=2).stderr
    assert message in errors
    assert "Drawing" not in errors


def test_a_failure_while_drawing_is_told_once(run):
    vae = Path(__file__).parents[2] / "demo-model/weights/vae"
    tensors = load_file(next(vae.glob("*.safetensors")))
    tensors["decoder.conv_in.bias"] = np.full_like(tensors["decoder.conv_in.bias"], np.nan)
    save_file(tensors, "nan.safetensors")
    errors = run("compare", *QUICK, "-B", "--vae", "nan.safetensors", status=2).stderr
    assert errors.count("error:") == 1
    assert "with B\nerror: B: " in errors


def test_ctrl_c_leaves_nothing(run, program):
    words = [program, "compare", *QUICK, "--steps", "1000", "--count", "1000", "-B"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Drawing") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        # The pipe stays open for as long as the second process lives.
        assert process.stderr.read() == "Interrupted.\n"
    assert process.returncode == 130
    assert not list(Path().glob("*.png"))
