"""/sdapi/v1, as webuiapi, Open WebUI and SillyTavern call it."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import webuiapi
from PIL import Image
from serving import IMG2IMG, QUICK, QUICK_FLAGS, TXT2IMG, encoded, file_of, picture_in, pixels

FLAGS = [*QUICK_FLAGS, "--rng", "cuda"]
EULER_A = [*FLAGS, "--sampler", "euler-a"]


@pytest.fixture
def api(server):
    client = webuiapi.WebUIApi(baseurl=server.url + "/sdapi/v1")
    client.session.hooks["response"].append(server.contract.check)
    return client


def test_default_body_gives_the_command_lines_file(server, api, command_line):
    result = api.txt2img(**QUICK)
    [expected] = command_line(*EULER_A)
    assert pixels(result.image) == pixels(expected)
    assert result.image.text["parameters"] == expected.text["parameters"] == result.info["infotexts"][0]
    assert result.json["warnings"] == []
    server.contract.validate(result.parameters, {"$ref": "#/components/schemas/Txt2Img"})


def test_every_setting_reaches_the_picture(api, command_line):
    result = api.txt2img(
        **QUICK | {"width": 40, "height": 24},
        negative_prompt="a square",
        cfg_scale=4.5,
        sampler_name="DPM++ 2M SDE",
        scheduler="Exponential",
        eta=0.5,
        batch_size=2,
        n_iter=2,
        override_settings={"CLIP_stop_at_last_layers": 2, "randn_source": "CPU"},
    )
    flags = "-W 40 -H 24 --cfg-scale 4.5 --sampler dpm++2m-sde --schedule exponential --eta 0.5 --count 4 --clip-skip 2"
    expected = command_line(*QUICK_FLAGS, "-n", "a square", *flags.split())
    assert list(map(pixels, result.images)) == list(map(pixels, expected))
    assert result.info["all_seeds"] == [5, 6, 7, 8]
    assert api.get_options()["CLIP_stop_at_last_layers"] == 1


def test_a_picked_seed_is_told(api):
    first, second = (api.txt2img(**QUICK | {"seed": -1}) for _ in range(2))
    assert first.info["seed"] != second.info["seed"]
    assert pixels(api.txt2img(**QUICK | {"seed": first.info["seed"]}).image) == pixels(first.image)


def test_hires_fix(api, command_line):
    [expected] = command_line(*EULER_A, "--hires-scale", 1.5, "--hires-strength", 0.5, "--hires-steps", 1)
    second_pass = {"enable_hr": True, "denoising_strength": 0.5, "hr_second_pass_steps": 1}
    assert pixels(api.txt2img(**QUICK, **second_pass, hr_scale=1.5).image) == pixels(expected)
    older = QUICK | {"width": 48, "height": 48, "firstphase_width": 32, "firstphase_height": 32}
    assert pixels(api.txt2img(**older, **second_pass).image) == pixels(expected)


def test_img2img_stretches_or_crops(server, api, command_line, photo):
    stretched = api.img2img([photo], **QUICK)
    assert pixels(stretched.image) == pixels(command_line(*EULER_A, "-i", photo)[0])
    assert stretched.json["warnings"][0].startswith("init_images is 48x32, and is stretched")
    assert stretched.parameters["init_images"] is None
    cropped = api.img2img([photo], **QUICK, resize_mode=1)
    assert pixels(cropped.image) == pixels(api.img2img([photo.crop((8, 0, 40, 32))], **QUICK).image)
    padded = server.post(IMG2IMG, QUICK | {"init_images": [encoded(photo)], "resize_mode": 2}, 422)
    assert padded["detail"].startswith("resize_mode 2 is not supported")


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({}, "--mask-blur 4 --only-masked --mask-padding 0"),
        ({"mask_blur": 0, "inpaint_full_res": 0, "inpainting_mask_invert": 1, "inpainting_fill": 1}, "--invert-mask"),
    ],
)
def test_inpainting(api, command_line, photo, mask, fields, flags):
    result = api.img2img([photo], mask_image=mask, **QUICK, **fields)
    assert pixels(result.image) == pixels(command_line(*EULER_A, "-i", photo, "--mask", mask, *flags.split())[0])
    assert any("inpainting_fill 0" in warning for warning in result.info["warnings"]) == (not fields)


def test_pictures_come_in_any_base_64(server, photo):
    file = file_of(photo, "WEBP", lossless=True)
    spellings = [
        encoded(photo),
        "data:image/webp;base64," + base64.encodebytes(file).decode(),
        base64.urlsafe_b64encode(file).decode().rstrip("="),
    ]
    assert len({server.post(IMG2IMG, QUICK | {"init_images": [text]})["images"][0] for text in spellings}) == 1


def test_sillytaverns_body(server):
    extras = {
        "scheduler": "automatic",
        "restore_faces": False,
        "enable_hr": False,
        "hr_upscaler": "one that is not here",
        "hr_additional_modules": [],
        "override_settings": {"CLIP_stop_at_last_layers": 1, "sd_vae": "Automatic", "forge_additional_modules": []},
        "override_settings_restore_afterwards": True,
        "clip_skip": 1,
        "save_images": True,
        "url": "anything",
        "auth": "",
        "alwayson_scripts": {"ADetailer": {"args": [False]}, "ControlNet": {"args": [{"enabled": False}]}},
        "steps": "2",
        "width": 32.0,
        "cfg_scale": None,
    }
    assert pixels(server.draw(**extras)) == pixels(server.draw())


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"restore_faces": True}, "restore_faces"),
        ({"tiling": True}, "tiling"),
        ({"styles": ["ink"]}, "styles"),
        ({"subseed_strength": 0.1}, "subseed_strength"),
        ({"seed_resize_from_w": 64}, "seed_resize_from_w"),
        ({"s_noise": 0.9}, "s_noise"),
        ({"script_name": "x/y/z plot"}, "script_name"),
        ({"alwayson_scripts": {"ControlNet": {"args": [{"model": "canny"}]}}}, "alwayson_scripts.ControlNet"),
        ({"alwayson_scripts": {"ADetailer": {"args": [True]}}}, "alwayson_scripts.ADetailer"),
        ({"override_settings": {"eta_noise_seed_delta": 31337}}, "override_settings.eta_noise_seed_delta"),
        ({"enable_hr": True, "hr_prompt": "another"}, "hr_prompt"),
        ({"enable_hr": True, "hr_sampler_name": "LMS"}, "hr_sampler_name"),
    ],
)
def test_what_would_change_the_picture_is_refused(server, fields, name):
    detail = server.post(TXT2IMG, QUICK | fields, 422)["detail"]
    assert detail.startswith(name + " ")
    assert "not supported" in detail


def test_messages_name_fields_and_not_flags(server):
    answer = server.post(TXT2IMG, QUICK | {"negative_prompt": "a star", "cfg_scale": 1})
    assert answer["warnings"] == ["negative_prompt has no effect at cfg_scale 1. Raise that above 1."]


def test_png_info(api, photo):
    drawn = api.txt2img(**QUICK | {"prompt": "ein rotes Herz 红心"}, negative_prompt="a star")
    drawn.image.load()
    read = api.png_info(drawn.image)
    assert read.info == drawn.info["infotexts"][0]
    expected = {"Prompt": "ein rotes Herz 红心", "Negative prompt": "a star", "Seed": "5", "Size-1": "32"}
    assert read.parameters.items() >= expected.items()
    assert api.png_info(photo).info == ""


def test_all_that_is_listed_can_be_asked_for(server, api):
    assert api.util_get_model_names() == [api.util_get_current_model()] == ["demo"]
    samplers, schedulers = api.util_get_sampler_names(), api.util_get_scheduler_names()
    upscalers = [each["name"] for each in api.get_upscalers() + api.get_latent_upscale_modes()]
    assert {"Euler a", "DPM++ 2M", "automatic", "karras", "Lanczos", "Latent"} <= {*samplers, *schedulers, *upscalers}
    small = {"width": 16, "height": 16, "cfg_scale": 1}
    for name in samplers:
        assert json.loads(server.post(TXT2IMG, QUICK | small | {"sampler_name": name})["info"])["sampler_name"] == name
    for name in schedulers:
        assert server.draw(**small, sampler_name="Euler", scheduler=name).size == (16, 16)
    for name in upscalers:
        assert server.draw(**small, enable_hr=True, hr_upscaler=name).size == (32, 32)


def test_clients_at_once_get_their_own_pictures(server, command_line):
    with ThreadPoolExecutor(3) as pool:
        pictures = list(pool.map(lambda seed: server.draw(seed=seed), range(5, 11)))
    assert list(map(pixels, pictures)) == list(map(pixels, command_line(*FLAGS, "--count", 6)))


def test_the_page_is_told_how_a_photo_is_turned(server, photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    answer = server.post("/sfumato/v1/picture", {"image": encoded(photo, "JPEG", exif=exif)})
    assert (answer["width"], answer["height"]) == picture_in(answer["image"]).size == (32, 48)
