"""Models that stay loaded and switch, and the folders that requests cannot leave."""

import shutil
import subprocess

import pytest
import webuiapi
from serving import QUICK, QUICK_FLAGS, TXT2IMG, picture_in, pixels, serving

FLAGS = [*QUICK_FLAGS, "--rng", "cuda"]
LOADS = "sfumato_model_loads_total"


@pytest.fixture(scope="module")
def server(program, shelves):
    flags = {"--models-dir": "models", "--lora-dir": "loras", "--vae-dir": "vaes", "--upscalers-dir": "upscalers"}
    folders = [f"{flag}={shelves / folder}" for flag, folder in flags.items()]
    with serving(program, *folders, "--max-loaded-models", 2) as running:
        yield running


def named(model):
    return {"override_settings": {"sd_model_checkpoint": model}}


def test_lists(server):
    models = [(model["title"], model["model_name"]) for model in server.get("/sdapi/v1/sd-models")]
    assert models[1:] == [
        ("first.safetensors", "first"),
        ("more/second.safetensors", "more_second"),
        ("third", "third"),
    ]
    assert [lora["name"] for lora in server.get("/sdapi/v1/loras")] == ["ink"]
    assert [vae["model_name"] for vae in server.get("/sdapi/v1/sd-vae")] == ["other.safetensors"]
    assert server.get("/sfumato/v1/model", name="third")["family"] == "sd1"


def test_a_file_that_is_no_model_is_passed_over_and_refused(server):
    assert server.get("/sdapi/v1/options")["sd_model_checkpoint"] == "first.safetensors"
    assert "LoRA" in server.post("/sdapi/v1/options", {"sd_model_checkpoint": "a-lora"}, 422)["detail"]
    assert server.get("/sdapi/v1/options")["sd_model_checkpoint"] == "first.safetensors"


def test_switching(server, shelves, command_line):
    api = webuiapi.WebUIApi(baseurl=server.url + "/sdapi/v1")
    api.session.hooks["response"].append(server.contract.check)
    first, second = (
        pixels(command_line(*FLAGS, "-m", shelves / f"models/{name}.safetensors")[0])
        for name in ("first", "more/second")
    )
    assert first != second
    before = api.get_options()
    try:
        api.util_set_model("second")
        assert api.util_get_current_model() == "more/second.safetensors"
        assert pixels(server.draw()) == second
        assert pixels(server.draw(**named("FIRST.safetensors [6ce0161689]"))) == first
        assert pixels(server.draw()) == second
        server.draw(**named("first"), override_settings_restore_afterwards=False)
        assert api.util_get_current_model() == "first.safetensors"
    finally:
        # As Open WebUI does: all that it was given.
        api.set_options(before)
    assert pixels(server.draw()) == first


def test_those_used_last_stay_loaded(server):
    def loads_for(*models):
        before = server.metrics()[LOADS]
        for model in models:
            server.draw(**named(model))
        return server.metrics()[LOADS] - before

    loads_for("first", "second")
    assert loads_for("first", "more\\second", "first") == 0
    assert loads_for("third", "first") == 1
    assert loads_for("second") == 1
    assert server.metrics()["sfumato_models_loaded"] == 2


def test_files_that_are_added_or_replaced_count(program, shelves, tmp_path):
    shutil.copy(shelves / "models/first.safetensors", tmp_path / "one.safetensors")
    with serving(program, "--models-dir", tmp_path, "-m", tmp_path / "one.safetensors") as server:
        old = pixels(server.draw())
        for name in ("two", "new"):
            shutil.copy(shelves / "outside.safetensors", tmp_path / f"{name}.safetensors")
        (tmp_path / "new.safetensors").replace(tmp_path / "one.safetensors")
        assert [model["model_name"] for model in server.get("/sdapi/v1/sd-models")] == ["one", "two"]
        assert server.get("/sfumato/v1/model", name=str(tmp_path / "one.safetensors"))["title"] == "one.safetensors"
        assert old != pixels(server.draw()) == pixels(server.draw(**named("two")))


def test_a_lora_lasts_for_its_request(server, shelves, command_line):
    plain = pixels(server.draw())
    answer = server.post(TXT2IMG, QUICK | {"prompt": "a red heart <lora:ink:0.5>"})
    lora = f"{shelves}/loras/styles/ink.safetensors:0.5"
    [expected] = command_line(*FLAGS, "-m", shelves / "models/first.safetensors", "--lora", lora)
    assert plain != pixels(picture_in(answer["images"][0])) == pixels(expected)
    assert answer["notes"][0].startswith("styles/ink.safetensors at 0.5")
    assert pixels(server.draw()) == plain


def test_a_vae_an_upscaler_and_a_refiner(server, shelves, command_line):
    drawn = server.draw(
        override_settings={"sd_vae": "other.safetensors"},
        enable_hr=True,
        hr_upscaler="R-ESRGAN 4x+",
        hr_scale=1.5,
        refiner_checkpoint="second",
        refiner_switch_at=0.5,
    )
    files = {
        "--model": "models/first",
        "--vae": "vaes/other",
        "--upscaler": "upscalers/RealESRGAN_x4plus",
        "--refiner": "models/more/second",
    }
    flags = [f"{flag}={shelves / file}.safetensors" for flag, file in files.items()]
    assert pixels(drawn) == pixels(command_line(*FLAGS, *flags, "--hires-scale", 1.5, "--refiner-switch-at", 0.5)[0])


@pytest.mark.parametrize("way", ["../{name}", "../{name}.safetensors", "{root}/{name}.safetensors", "..\\{name}"])
def test_names_lead_nowhere_else(server, shelves, way):
    model, lora = (way.format(root=shelves, name=name) for name in ("outside", "outside-lora"))
    for fields in (
        named(model),
        {"override_settings": {"sd_vae": model}},
        {"refiner_checkpoint": model},
        {"enable_hr": True, "hr_upscaler": model},
    ):
        assert server.post(TXT2IMG, QUICK | fields, 404)["detail"].startswith("there is no ")
    server.post("/sdapi/v1/options", {"sd_model_checkpoint": model}, 404)
    server.post("/v1/images/generations", {"prompt": "", "model": model}, 404)
    server.get("/sfumato/v1/model", 404, name=model)
    detail = server.post(TXT2IMG, QUICK | {"prompt": f"<lora:{lora}:1>"}, 422)["detail"]
    assert "there is no LoRA" in detail
    assert str(shelves / "loras") not in detail


def test_a_package_is_served_only_if_it_is_named_at_the_start(program, shelves, tmp_path):
    shutil.copy(shelves / "models/first.safetensors", tmp_path)
    subprocess.run([program, "build", "-m", "demo", "-o", tmp_path / "built"], check=True, capture_output=True)
    with serving(program, "--models-dir", tmp_path) as server:
        assert [model["title"] for model in server.get("/sdapi/v1/sd-models")] == ["first.safetensors"]
    with serving(program, "-m", tmp_path / "built") as server:
        assert server.draw().size == (32, 32)
    assert b"microhttpd" not in subprocess.check_output(["ldd", tmp_path / "built/sfumato-run"])
