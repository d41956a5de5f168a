"""Whole jobs, with this process as the one worker."""

import importlib.util
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import PIL.Image
import pytest

import sfumato
from sfumato.batch import _command
from sfumato.batch._folder import Folder

QUICK = ["-m", "demo", "-W", 32, "-H", 32, "--steps", 2]
STORED = Path(__file__).parent / "stored"


def write_rows(*rows, path="rows.jsonl"):
    Path(path).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def essence(path):
    image = PIL.Image.open(path)
    return image.info["parameters"], image.size, image.tobytes()


def by_command_line(*flags):
    return [essence(path) for path in sfumato.command("generate", *flags, "-o", "expected.png")["images"]]


def counts(outcome):
    return tuple(outcome.printed[0][key] for key in ("drawn", "skipped", "missing"))


def index():
    return [json.loads(line) for line in Path("out/sfumato-batch.jsonl").read_text().splitlines()]


def test_each_row_gives_the_command_lines_picture(batch):
    Path("job").mkdir()
    PIL.Image.radial_gradient("L").resize((32, 32)).save("job/photo.jpg")
    PIL.Image.linear_gradient("L").resize((32, 32)).save("job/mask.png")
    sampling = {
        "negative_prompt": "red é",
        "seed": 2**64 - 2,
        "width": 40,
        "steps": 3,
        "cfg_scale": 3.5,
        "clip_skip": 2,
    }
    sampling |= {"sampler": "Euler a", "schedule": "trailing", "eta": 0, "guidance_rescale": 0.5, "rng": "cuda"}
    rows = write_rows(
        {"prompt": "a (yellow:1.2) star"},
        {"prompt": "星", "name": "two", "count": 2, **sampling},
        {"prompt": "heart", "seed": 1, "init_image": "photo.jpg", "mask": "mask.png", "strength": 0.6},
        path="job/rows.jsonl",
    )
    assert batch(rows, *QUICK).status == 0
    entries = index()
    assert [entry["image"] for entry in entries[1:3]] == ["two-1.png", "two-2.png"]
    flags = [word for name, value in sampling.items() for word in ("--" + name.replace("_", "-"), value)]
    inpainting = ["-i", "job/photo.jpg", "--mask", "job/mask.png", "--strength", 0.6]
    assert [essence(f"out/{entry['image']}") for entry in entries] == [
        *by_command_line(*QUICK, "-p", "a (yellow:1.2) star", "--seed", entries[0]["seed"]),
        *by_command_line(*QUICK, "-p", "星", "--count", 2, *flags),
        *by_command_line(*QUICK, "-p", "heart", "--seed", 1, *inpainting),
    ]


def test_loras_act_and_a_changed_one_draws_again_the_rows_that_call_it(batch, seeded_model):
    Path("loras").mkdir()
    subprocess.run([seeded_model, "small-sd1", "model.safetensors"], check=True)
    for seed, name in enumerate(["all", "loras/ink", "other"], 1):
        subprocess.run(
            [seeded_model, "small-sd1", f"{name}.safetensors", "--lora", "kohya", "--seed", str(seed)], check=True
        )
    flags = [*QUICK, "-m", "model.safetensors", "--lora", "all.safetensors:0.5", "--lora-dir", "loras", "--seed", 1]
    rows = write_rows({"prompt": "a <lora:ink:0.7>", "name": "a"}, {"prompt": "b"})
    assert counts(batch(rows, *flags)) == (2, 0, 0)
    assert [essence("out/a.png")] == by_command_line(*flags, "-p", "a <lora:ink:0.7>")
    Path("other.safetensors").replace("loras/ink.safetensors")
    assert [entry["finished"] for entry in batch(rows, *flags, "--dry-run").printed] == [False, True]


def test_a_rerun_draws_what_is_missing_damaged_or_changed_and_no_more(batch):
    rows = [{"prompt": "star", "name": name} for name in ("kept", "deleted", "cut", "changed")] + [{"prompt": "heart"}]
    assert counts(batch(write_rows(*rows), *QUICK)) == (5, 0, 0)
    first = {path.name: path.read_bytes() for path in Path("out").glob("*.png")}
    assert counts(batch("rows.jsonl", *QUICK, "--threads", 1)) == (0, 5, 0)

    Path("out/deleted.png").unlink()
    Path("out/cut.png").write_bytes(first["cut.png"][:-20])
    Path("out/.cut.png.sfumato-partial").touch()
    rows[3]["cfg_scale"] = rows[4]["cfg_scale"] = 2
    outcome = batch(write_rows(*reversed(rows)), *QUICK)
    assert counts(outcome) == (4, 1, 0) and "belong to no row are left alone: 1." in outcome.said
    assert [name for name in first if Path("out", name).read_bytes() != first[name]] == ["changed.png"]
    assert len(list(Path("out").iterdir())) == 7

    def finished(*flags):
        return {entry["finished"] for entry in batch("rows.jsonl", *QUICK, *flags, "--dry-run").printed}

    assert finished() == {True}
    assert finished("--steps", 3) == finished("--prediction", "v") == finished("--literal-prompt") == {False}


def test_images_of_an_earlier_release_count_as_finished(batch):
    shutil.copytree(STORED / "version-1", "out")
    assert counts(batch("out/rows.jsonl", "-m", "demo")) == (0, 2, 0)


def test_rows_that_the_model_refuses_are_reported_and_the_rest_are_drawn(batch):
    Path("broken.png").write_text("not a picture")
    bad = [{"steps": 5000}, {"sampler": "best"}, {"init_image": "broken.png"}]
    outcome = batch(write_rows(*({"prompt": "a"} | row for row in [*bad, {"eta": 0.5}])), *QUICK)
    assert (outcome.status, counts(outcome)) == (2, (1, 0, 3))
    for message in (
        "line 1: --steps 5000 is out",
        "line 2: --sampler 'best'",
        "line 3: broken.png",
        "line 4: --eta has no",
    ):
        assert message in outcome.said
    assert [entry["line"] for entry in index() if "error" in entry] == [1, 2, 3]


def test_nothing_of_the_users_is_replaced(batch):
    assert batch(write_rows({"prompt": "a", "name": "a"}), *QUICK).status == 0
    PIL.Image.new("L", (8, 8)).save("out/mine.png")
    before = {path: path.read_bytes() for path in Path("out").glob("*.png")}
    assert "no job drew it" in batch(write_rows({"prompt": "a", "name": "mine"}), *QUICK).said
    assert "which it reads" in batch(write_rows({"prompt": "a", "name": "a", "init_image": "out/a.png"}), *QUICK).said
    assert "Give -m" in batch(write_rows({"prompt": "b", "name": "a"})).said
    assert "with its index" in batch(write_rows({"prompt": "b"}, path="out/sfumato-batch.jsonl"), *QUICK).said
    with Folder(Path("out")):
        assert "another job is drawing" in batch("rows.jsonl", *QUICK).said
    assert {path: path.read_bytes() for path in Path("out").glob("*.png")} == before


def test_a_model_that_cannot_be_opened_stops_the_job(batch):
    Path("model.safetensors").write_text("not a model")
    outcome = batch(write_rows({"prompt": "a"}, {"prompt": "b"}), "-m", "model.safetensors")
    assert outcome.status == 2 and outcome.said.count("error: ") == 1 and "model.safetensors" in outcome.said


def test_without_ray_one_worker_still_draws(batch, capsys, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    words = [write_rows({"prompt": "a"}), "--out", "out", *map(str, QUICK)]
    assert _command.main([*words, "--workers", "2"]) == 1
    assert "pip install ray" in capsys.readouterr().err
    assert _command.main(words) == 0 and index()[0]["finished"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_is_finished(stop):
    rows = write_rows({"prompt": "a", "name": "a", "eta": 0.5}, {"prompt": "b", "steps": 1000, "count": 1000})
    command = [sys.executable, "-m", "sfumato.batch", rows, "--out", "out", "--no-ray", *map(str, QUICK)]
    # A shell starts a job in the background with SIGINT ignored.
    with subprocess.Popen(["env", "--default-signal", *command], stderr=subprocess.PIPE, text=True) as child:
        try:
            assert any("--eta has no effect" in line for line in child.stderr)
            child.send_signal(stop)
            assert "The same command goes on from here." in child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert child.returncode == 130
    finished = {entry["image"] for entry in index() if entry["finished"]}
    assert "a.png" in finished and {path.name for path in Path("out").iterdir()} == {*finished, "sfumato-batch.jsonl"}
