"""What each archive must do. Under Linux, the one for Windows runs in Wine."""

import base64
import dataclasses
import json
import re
import subprocess
import urllib.request

import pytest
from PIL import Image
from releases import HOST, ROOT, STAR, psnr

SMALL = ["--steps", "4", "-W", "40", "-H", "24"]


@pytest.fixture(params=["linux", "windows"] if HOST == "linux" else [HOST])
def sfumato(request, release_for):
    return release_for(request.param)


def test_draws_diffusers_picture(sfumato, tmp_path):
    expected = ROOT / "tests/oracle/demo/defaults.png"
    sfumato.ask(*STAR, "-o", "star.png")
    assert psnr(tmp_path / "star.png", expected) >= 50


def test_lists_its_devices_and_inspects_a_model(sfumato):
    assert sfumato.ask("devices")["devices"][0]["name"] == "cpu"
    assert sfumato.ask("inspect", "demo")["family"] == "sd1"


def test_takes_any_text_in_prompts_and_names(sfumato, tmp_path):
    prompt = 'звезда "星" 🌟 C:\\dir\\'
    (tmp_path / "новая папка").mkdir()
    (tmp_path / "запрос.txt").write_text(prompt + "\r\n", encoding="utf-16", newline="")
    for how in (["-p", prompt], ["--prompt-file", "запрос.txt"], ["--prompt-file", "-"]):
        sfumato.ask("generate", "-m", "demo", *SMALL, *how, "-o", "новая папка/星.png", given=prompt.encode())
        with Image.open(tmp_path / "новая папка/星.png") as image:
            assert image.info["parameters"].startswith(prompt + "\n")
    assert [file.name for file in (tmp_path / "новая папка").iterdir()] == ["星.png"]


@pytest.mark.parametrize("ending", ["png", "jpg", "webp"])
def test_reads_and_writes_pictures_and_survives_damaged_ones(sfumato, tmp_path, ending):
    photo = tmp_path / f"photo.{ending}"
    sfumato.ask(*STAR, "-o", photo.name)
    redraw = [*STAR, "--init-image", photo.name, "--strength", "0.2", "-o", "again.png"]
    sfumato.ask(*redraw)
    assert psnr(tmp_path / "again.png", photo) > 20
    photo.write_bytes(photo.read_bytes()[:600])
    assert photo.name in sfumato.refusal(2, *redraw)


def test_names_a_path_that_it_cannot_use(sfumato, tmp_path):
    assert "Check the path" in sfumato.refusal(2, *STAR, "-o", "absent/star.png")
    assert "нет.safetensors" in sfumato.refusal(2, "inspect", "нет.safetensors")
    assert not list(tmp_path.iterdir())


def test_builds_a_package_that_runs_alone(sfumato, tmp_path):
    for _ in range(2):
        sfumato.ask("build", "-m", "demo", "-o", "package")
    runner = dataclasses.replace(sfumato, path=tmp_path / f"package/sfumato-run{sfumato.path.suffix}")
    runner.ask("generate", *STAR[3:], "-o", "by-runner.png")
    sfumato.ask(*STAR, "-o", "star.png")
    assert psnr(tmp_path / "by-runner.png", tmp_path / "star.png") >= 50


def test_converts_and_compares(sfumato):
    sfumato.ask("convert", "-m", "demo", "--weights", "q8", "-o", "demo.gguf")
    report = sfumato.ask("compare", *STAR[1:5], "-B", "-m", "demo.gguf", "-o", "sheet.png")
    assert 30 <= report["psnr"]["mean"] < 80


def test_serves_its_page_and_the_command_lines_picture(sfumato, tmp_path):
    sfumato.ask(*STAR, *SMALL, "--rng", "cuda", "-o", "star.png")
    server = sfumato.start("serve", "-m", "demo", "--port", "0", stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        address = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line.decode())))
        client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"<html" in client.open(address).read()
        fields = {"prompt": STAR[4], "seed": 1, "steps": 4, "width": 40, "height": 24}
        call = urllib.request.Request(
            f"{address}/sdapi/v1/txt2img", json.dumps(fields).encode(), {"Content-Type": "application/json"}
        )
        (tmp_path / "served.png").write_bytes(base64.b64decode(json.load(client.open(call))["images"][0]))
        assert "Choose another --port" in sfumato.refusal(1, "serve", "-m", "demo", "--port", address.split(":")[2])
    finally:
        server.kill()
        server.communicate()
    assert psnr(tmp_path / "served.png", tmp_path / "star.png") == float("inf")
