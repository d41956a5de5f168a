"""What is peculiar to Windows, under Wine."""

import dataclasses
import os
import pty
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from releases import BUILD, STAR, Program, psnr

ODD_SIZE = ["-p", "a red fox", "--steps", "2", "--seed", "1", "-W", "104", "-H", "72"]


@pytest.fixture
def windows(release_for):
    return release_for("windows")


@pytest.fixture
def linux(program, tmp_path):
    return Program(program, tmp_path)


@pytest.fixture
def drive_f(wine, tmp_path):
    link = Path(wine["WINEPREFIX"], "dosdevices/f:")
    link.unlink(missing_ok=True)
    link.symlink_to(tmp_path)
    (tmp_path / "SD new").mkdir()
    return tmp_path / "SD new"


def test_draws_the_demo_as_linux_does(windows, linux, tmp_path):
    linux.ask(*STAR, "-o", "linux.png")
    for target in windows.ask("devices")["devices"][0]["targets"]:
        windows.ask(*STAR, "--target", target, "-o", "windows.png")
        print(target, decibels := psnr(tmp_path / "windows.png", tmp_path / "linux.png"))
        assert decibels >= 50


@pytest.mark.parametrize("name", ["sd15", "sd21", "sdxl"])
def test_draws_a_full_size_file_with_a_lora_as_linux_does(windows, linux, seeded_model, drive_f, tmp_path, name):
    """SDXL's has 6.9 GB."""
    model = BUILD / f"bench/{name}.safetensors"
    if not model.exists():
        model.parent.mkdir(exist_ok=True)
        subprocess.run([seeded_model, name, model], check=True)
    (drive_f / "модель.safetensors").symlink_to(model)
    subprocess.run([seeded_model, name, drive_f / "стиль.safetensors", "--lora", "kohya"], check=True)

    named = ["-m", r"F:\SD new\модель.safetensors", "--lora", r"F:\SD new\стиль.safetensors:0.5"]
    windows.ask("generate", *named, *ODD_SIZE, "--target", "cpu:x86-64-v3", "-o", r"F:\SD new\лиса.png")
    linux.ask("generate", "-m", model, "--lora", f"{drive_f}/стиль.safetensors:0.5", *ODD_SIZE, "-o", "linux.png")
    print(name, decibels := psnr(drive_f / "лиса.png", tmp_path / "linux.png"))
    assert decibels >= 50


def test_names_what_it_lacks(windows, seeded_model, tmp_path):
    for name in ("small-sd1", "small-taesd"):
        subprocess.run([seeded_model, name, tmp_path / f"{name}.safetensors"], check=True)
    for words, lack in [
        ([*STAR, "--weights", "q4"], "cannot use --weights q4"),
        ([*STAR, "--taesd", "small-taesd.safetensors"], "cannot use --taesd"),
        (["generate", "-m", "small-sd1.safetensors", "-p", "a"], "Use a model with the layers of SD 1.x"),
        (["tune", "-m", "demo", "--budget", "5s"], "cannot tune"),
        ([*STAR, "--target", "cpu:x86-64"], "no compiler for cpu:x86-64"),
        (["convert", "-m", "demo", "--format", "onnx", "-o", "onnx"], "ONNX"),
    ]:
        assert lack in windows.refusal(1, *words)


@pytest.mark.parametrize("target", ["vulkan", "vulkan:f16", "vulkan:matrix"])
def test_has_every_kernel_for_vulkan(windows, target):
    """A package takes those for every size, and the self-test's."""
    assert windows.ask("build", "-m", "demo", "--target", target, "-o", "package")["kernels_cached"] > 100


def test_draws_through_vulkan(windows, linux, tmp_path):
    """Wine passes Vulkan on to the system's driver, but only with a display."""
    small = [*STAR, "--steps", "2", "-W", "32", "-H", "32"]
    on_display = dataclasses.replace(windows, launcher=("xvfb-run", "--auto-servernum", *windows.launcher))
    assert on_display.ask(*small, "--device", "vulkan", "-o", "windows.png")["target"].startswith("vulkan")
    linux.ask(*small, "-o", "linux.png")
    print("vulkan", decibels := psnr(tmp_path / "windows.png", tmp_path / "linux.png"))
    assert decibels >= 40


def test_compiles_for_cuda_with_the_nvrtc_that_pip_installs(windows, tmp_path):
    wheel = ["--platform", "win_amd64", "--only-binary", ":all:", "nvidia-cuda-nvrtc-cu12"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "venv/Lib/site-packages"]
    build = ["build", "-m", "demo", "--target", "cuda:sm_86", "-o", "package"]
    assert "nvrtc64_120_0.dll" in windows.refusal(1, *build)
    subprocess.run([*pip, *wheel], check=True)
    active = dataclasses.replace(windows, variables=(*windows.variables, ("VIRTUAL_ENV", f"Z:{tmp_path}/venv")))
    assert active.ask(*build)["kernels_compiled"] > 0


class Console:
    def __init__(self, program, *words):
        self.screen, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 100))
        in_session = dataclasses.replace(program, launcher=("setsid", "--ctty", "--wait", *program.launcher))
        self.process = in_session.start(*words, stdin=theirs, stdout=theirs, stderr=theirs)
        self.shown = b""

    def await_text(self, text):
        end = time.monotonic() + 60
        while text.encode() not in self.shown:
            assert time.monotonic() < end, self.shown
            if select.select([self.screen], [], [], 0.1)[0]:
                self.shown += os.read(self.screen, 4096)


def test_shows_a_bar_in_a_console_and_stops_at_ctrl_c(windows, tmp_path):
    console = Console(windows, *STAR, "-W", "512", "-H", "512", "--steps", "900", "-o", "star.png")
    console.await_text("[=")
    console.await_text("it/s")
    os.write(console.screen, b"\x03")
    console.await_text("Interrupted")
    assert console.process.wait(60) == 130
    assert not list(tmp_path.iterdir())


def test_writes_any_letters_to_a_console(windows):
    console = Console(windows, *STAR, "-o", "звезда.png")
    console.await_text("звезда.png")
    assert console.process.wait(60) == 0


def test_a_kill_leaves_no_unfinished_file(windows, wine, tmp_path):
    converting = windows.start("convert", "-m", BUILD / "bench/sd15.safetensors", "-o", "sd15.gguf")
    while not any(file.stat().st_size > 1e6 for file in tmp_path.iterdir()):
        assert converting.poll() is None
        time.sleep(0.05)
    converting.kill()
    converting.wait()
    time.sleep(1)
    assert not list(tmp_path.iterdir())
