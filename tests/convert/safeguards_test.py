"""The input is never touched, and the output appears whole or not at all."""

import contextlib
import fcntl
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from converting import OUTPUTS, contents_of

HERE = Path()
FOLDER = ["--format", "diffusers"]


@contextlib.contextmanager
def held_up_midway(sfumato, *words):
    """Gives the process, and a function that lets it go on. Its progress goes to a pipe with room for two lines."""
    reading, writing = os.pipe()
    capacity = fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, resource.getpagesize())
    os.write(writing, bytes(capacity - len("Written 10%\nWritten 20%\n")))
    process = subprocess.Popen([sfumato.program, "convert", *words], stderr=writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        try:
            deadline = time.monotonic() + 120
            while int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder) < capacity:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.005)
            yield process, pipe.read
        finally:
            process.kill()
            process.wait()


@pytest.fixture
def inputs(seeded):
    shutil.copy(seeded("small-sd1"), "model.safetensors")
    shutil.copy(seeded("small-sd1", "--lora", "kohya"), "lora.safetensors")
    shutil.copytree(seeded("small-sd1", "--folder"), "folder")
    Path("model.yaml").write_text("model: {}\n")
    Path("link.safetensors").symlink_to("model.safetensors")
    Path("twin.safetensors").hardlink_to("model.safetensors")
    Path("dangling.gguf").symlink_to("folder/new.gguf")
    Path("folder-link").symlink_to("folder")
    # As in the hub's cache, where a folder's files are links.
    Path("folder/vae/diffusion_pytorch_model.safetensors").rename("blob.safetensors")
    Path("folder/vae/diffusion_pytorch_model.safetensors").symlink_to("../../blob.safetensors")


def test_an_output_that_would_change_an_input_is_refused(sfumato, inputs):
    before = contents_of(HERE)
    for words in [
        ["model.safetensors", "-o", "model.safetensors"],
        ["model.safetensors", "-o", "folder/../model.safetensors"],
        ["model.safetensors", "-o", "link.safetensors"],
        ["link.safetensors", "-o", "model.safetensors"],
        ["model.safetensors", "-o", "twin.safetensors"],
        ["model.safetensors", "--format", "gguf", "-o", "model.yaml"],
        ["model.safetensors", "--lora", "lora.safetensors:0.5", "-o", "lora.safetensors"],
        ["model.safetensors", "--vae", "folder/vae", *FOLDER, "-o", "folder"],
        ["model.safetensors", *FOLDER, "-o", Path.cwd().parent],
        ["folder", "--vae", "model.safetensors", "-o", "model.safetensors"],
        ["folder", "--unet", "model.safetensors", "-o", "model.safetensors"],
        ["folder", *FOLDER, "-o", "folder/"],
        ["folder", *FOLDER, "-o", "folder-link"],
        ["folder", *FOLDER, "-o", "folder/inner"],
        ["folder", "-o", "folder/unet/diffusion_pytorch_model.safetensors"],
        ["folder", "-o", "dangling.gguf"],
        ["folder", "-o", "blob.safetensors"],
    ]:
        assert "would change" in sfumato.refusal("convert", "-m", *words), words
    assert contents_of(HERE) == before


def test_a_folder_that_holds_anything_else_is_not_replaced(sfumato, seeded):
    words = ["convert", "-m", seeded("small-sd1"), *OUTPUTS["folder"]]
    Path("out").mkdir()
    sfumato.ask(*words)
    for stranger in ("notes.txt", ".git", "unet/diffusion_pytorch_model.fp16.safetensors"):
        (Path("out") / stranger).write_text("mine")
        assert f"holds {stranger}, which would be lost" in sfumato.refusal(*words)
        (Path("out") / stranger).unlink()


def test_a_file_that_arrives_during_the_work_is_not_lost(sfumato, seeded):
    Path("out").mkdir()
    with held_up_midway(sfumato, "-m", seeded("small-sd1"), *OUTPUTS["folder"]) as (process, go_on):
        Path("out/notes.txt").write_text("mine")
        assert b"holds notes.txt" in go_on()
        assert process.wait() == 2
    assert contents_of(HERE) == {Path("out"): False, Path("out/notes.txt"): b"mine"}


@pytest.mark.parametrize("output", OUTPUTS)
def test_an_earlier_output_is_replaced_whole_and_by_the_same_bytes_at_any_thread_count(sfumato, seeded, output):
    sfumato.convert(seeded("small-sd1"), "--weights", "bf16", "--threads", "1", *OUTPUTS[output])
    expected = contents_of(HERE)
    sfumato.convert(seeded("small-sdxl"), *OUTPUTS[output])
    assert contents_of(HERE) != expected
    sfumato.convert(seeded("small-sd1"), "--weights", "bf16", "--threads", "3", *OUTPUTS[output])
    assert contents_of(HERE) == expected


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("replaces", [False, True], ids=["new", "replacing"])
def test_a_conversion_that_is_stopped_changes_nothing(sfumato, seeded, output, replaces):
    if replaces:
        sfumato.convert(seeded("small-sd1", "--seed", "1"), *OUTPUTS[output])
    before = contents_of(HERE)
    words = ["-m", seeded("small-sd1"), *OUTPUTS[output]]

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    result = sfumato.run("convert", *words, preexec_fn=fill_disk)
    assert result.returncode == 1 and f"write {words[-1]}" in result.stderr, result.stderr
    assert contents_of(HERE) == before

    with held_up_midway(sfumato, *words) as (process, go_on):
        process.send_signal(signal.SIGINT)
        go_on()
        assert process.wait() == 130
    assert contents_of(HERE) == before

    with held_up_midway(sfumato, *words) as (process, _):
        process.kill()
        assert process.wait() == -signal.SIGKILL
    # A kill leaves no chance to tidy up, but what it leaves is hidden.
    assert {path: data for path, data in contents_of(HERE).items() if not str(path).startswith(".")} == before
    assert not any(HERE.glob(".*/model_index.json"))
    sfumato.ask("convert", *words)


@pytest.mark.parametrize("output", OUTPUTS)
def test_progress_goes_to_standard_error(sfumato, seeded, output):
    result = sfumato.run("convert", "-m", seeded("small-sd1"), *OUTPUTS[output])
    shares = [int(share) for share in re.findall(r"Written (\d+)%", result.stderr)]
    assert len(shares) > 5 and shares == sorted(set(shares)) and shares[-1] == 100
    assert result.stderr.splitlines()[-1].startswith(f"Wrote {OUTPUTS[output][-1]}: sd1")
    assert result.stdout == ""


def test_the_report_has_the_size(sfumato, seeded):
    report = sfumato.ask("convert", "-m", seeded("small-sdxl"), *OUTPUTS["gguf"])
    assert (report["format"], report["family"], report["bytes"]) == ("gguf", "sdxl", Path("out.gguf").stat().st_size)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "out"], "--format is needed"),
        (["--format", "gguf", "-o", "out.safetensors"], "Change the name or the format"),
        (["--format", "safetensors", "-o", "out.ckpt"], "Change the name or the format"),
        ([*FOLDER, "-o", "out.gguf"], "writes a folder"),
        ([*FOLDER, "-o", "missing/out"], "missing/out"),
        (["-o", "missing/out.gguf"], "missing/out.gguf"),
        ([*FOLDER, "-o", "."], "the current folder"),
        (["--weights", "q8", *OUTPUTS["file"]], "Use --format gguf"),
        (["--weights", "f16", "--precision", "f32", *OUTPUTS["file"]], "disagree"),
    ],
)
def test_flags_that_make_no_sense_are_refused(sfumato, seeded, words, message):
    assert message in sfumato.refusal("convert", "-m", seeded("small-sd1"), *words)
    assert contents_of(HERE) == {}
