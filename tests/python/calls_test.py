"""Each call gives what the command line gives for its flags, in pixels and in text."""

import pickle
import re
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import PIL.Image
import pytest
from drawing import QUICK, QUICK_FLAGS, STAR, by_command_line, essence

import sfumato
from sfumato import Pipeline

Seeded = Callable[..., Path]


class TorchGenerator:
    def __init__(self, seed: int, device: str = "cpu") -> None:
        self.seed, self.device = seed, device

    def initial_seed(self) -> int:
        return self.seed

    def manual_seed(self, seed: int) -> None:
        self.seed = seed


def test_defaults_are_the_command_lines(pipe: Pipeline) -> None:
    result = pipe(STAR, seed=1)
    assert essence(result.images) == essence(by_command_line("demo", f"-p '{STAR}' --seed 1"))
    assert (result.seeds, result.nsfw_content_detected) == ([1], None)
    red, green, blue = numpy.asarray(result.images[0]).reshape(-1, 3).mean(axis=0)
    assert min(red, green) > blue + 15


@pytest.mark.parametrize(
    ("arguments", "flags"),
    [
        (
            {"negative_prompt": "(red:1.2) é", "guidance_scale": 3, "guidance_rescale": 0.5, "seed": 2**64 - 1},
            f"-n '(red:1.2) é' --cfg-scale 3 --guidance-rescale 0.5 --seed {2**64 - 1}",
        ),
        (
            {"sampler": "Euler a", "schedule": "trailing", "eta": 0.5, "generator": TorchGenerator(7, "cuda:0")},
            "--sampler euler-a --schedule trailing --eta 0.5 --seed 7 --rng cuda",
        ),
        (
            {
                "clip_skip": 1,
                "literal_prompt": True,
                "num_images_per_prompt": 2,
                "batch_size": 2,
                "seed": numpy.int64(3),
            },
            "--clip-skip 2 --literal-prompt --count 2 --batch-size 2 --seed 3",
        ),
        (
            {"hires": sfumato.Hires(1.5, "lanczos", strength=0.5), "seed": 0},
            "--hires-scale 1.5 --upscaler lanczos --hires-strength 0.5 --seed 0",
        ),
    ],
)
def test_arguments_are_flags(pipe: Pipeline, arguments: sfumato.Arguments, flags: str) -> None:
    expected = by_command_line("demo", f"-p '(star)' {QUICK_FLAGS} {flags}")
    assert essence(pipe("(star)", **(QUICK | arguments)).images) == essence(expected)


def test_lists_are_drawn_prompt_by_prompt(pipe: Pipeline) -> None:
    arguments = QUICK | {"negative_prompt": ["red", "blue"], "num_images_per_prompt": 2, "seed": 10}
    result = pipe(["star", "heart"], **arguments)
    assert result.seeds == [10, 11, 12, 13]
    assert essence(result.images[3:]) == essence(
        pipe("heart", **QUICK | {"negative_prompt": "blue", "seed": 13}).images
    )
    assert pipe("star", **QUICK | {"num_images_per_prompt": 3, "seed": [5, 6, 2]}).seeds == [5, 6, 2]
    assert pipe("star", **QUICK).seeds != pipe("star", **QUICK | {"seed": -1}).seeds


def test_generators_move_on_as_torchs_do(pipe: Pipeline) -> None:
    generators = [TorchGenerator(0), TorchGenerator(1)]
    arguments = QUICK | {"generator": generators}
    assert pipe(["star", "heart"], **arguments).seeds == [0, 1]
    assert pipe(["star", "heart"], **arguments).seeds == [2941612277, 3441844757]


def test_outputs(pipe: Pipeline) -> None:
    arguments = QUICK | {"seed": 1, "height": 72}
    result = pipe("star", **arguments)
    assert result[0] is result["images"] is result.images
    array = pipe("star", output_type="np", **arguments).images
    assert (array.shape, array.dtype.name) == ((1, 72, 64, 3), "float32")
    assert (array[0] * 255).round().astype(numpy.uint8).tobytes() == result.images[0].tobytes()
    assert pipe("star", return_dict=False, **arguments) == (result.images, None)
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.parametrize("name", ["out.png", "OUT.JPG", "out.webp"])
def test_saved_images_keep_their_text(pipe: Pipeline, name: str) -> None:
    (image,) = pipe("星 🌟 star", **QUICK).images
    assert image.info["parameters"].startswith("星 🌟 star\n")
    image.save(Path(name))
    assert sfumato.command("inspect", name)["parameters"] == image.info["parameters"]


def test_image_to_image_and_inpainting(pipe: Pipeline) -> None:
    photo = pipe(STAR, **QUICK | {"seed": 1}).images[0]
    photo.save("photo.png")
    mask = PIL.Image.new("1", (64, 64))
    mask.paste(1, (8, 8, 40, 40))
    mask.save("mask.png")
    flags = "-p heart --steps 4 --seed 2 -i photo.png --strength 0.5"
    arguments: sfumato.Arguments = {"num_inference_steps": 4, "seed": 2, "strength": 0.5}

    expected = by_command_line("demo", flags)
    for named in ("photo.png", PIL.Image.open("photo.png")):
        assert essence(pipe("heart", **arguments | {"image": named}).images) == essence(expected)
    for nameless in (photo, photo.convert("RGBX"), numpy.asarray(photo), numpy.asarray(photo)[None] / 255):
        assert pipe("heart", **arguments | {"image": nameless}).images[0].tobytes() == expected[0].tobytes()

    arguments |= {
        "image": "photo.png",
        "mask_image": PIL.Image.open("mask.png"),
        "padding_mask_crop": 4,
        "mask_blur": 1,
    }
    expected = by_command_line("demo", f"{flags} --mask mask.png --only-masked --mask-padding 4 --mask-blur 1")
    assert essence(pipe("heart", **arguments).images) == essence(expected)


def test_sixteen_bits_are_scaled(pipe: Pipeline) -> None:
    grey = numpy.tile(numpy.arange(64, dtype=numpy.uint8) * 4, (64, 1))
    deep = PIL.Image.fromarray(grey.astype(numpy.uint16) * 257)
    first, *others = pipe("star", **QUICK | {"image": [grey, deep, deep.convert("I")], "seed": [1, 1, 1]}).images
    assert [image.tobytes() for image in others] == [first.tobytes()] * 2


def test_controlnets(seeded: Seeded) -> None:
    model, controlnet = seeded("small-sd1"), seeded("small-sd1-controlnet")
    PIL.Image.radial_gradient("L").save("hint.png")
    pipe = Pipeline.from_single_file(model, controlnet=controlnet)
    arguments = QUICK | {"seed": 1, "controlnet_conditioning_scale": 0.5, "control_guidance_end": 0.5}
    flags = f"-p a {QUICK_FLAGS} --seed 1 --controlnet {controlnet} --control-image hint.png"
    expected = essence(by_command_line(model, f"{flags} --control-strength 0.5 --control-end 0.5"))
    assert essence(pipe("a", **arguments | {"image": "hint.png"}).images) == expected
    assert essence(pipe("a", **arguments | {"control_image": ["hint.png"]}).images) == expected
    with pytest.raises(sfumato.InputError, match="Give control_image"):
        pipe("a")


def test_loras(seeded: Seeded) -> None:
    model = seeded("small-sd1")
    first, second = seeded("small-sd1", "--lora", "kohya"), seeded("small-sd1", "--lora", "older")
    pipe = Pipeline.from_single_file(model)

    def drawn(**more: Any) -> list[Any]:
        arguments: dict[str, Any] = {**QUICK, "seed": 1, **more}
        return essence(pipe("a", **arguments).images)

    plain = drawn()
    pipe.load_lora_weights(first.parent, "one", weight_name=first.name)
    halved = drawn(cross_attention_kwargs={"scale": 0.5})
    assert halved[0][2] != plain[0][2]
    pipe.load_lora_weights(second)
    pipe.set_adapters(["one", "default_0"], [0.5, -1])
    assert drawn() == essence(
        by_command_line(model, f"-p a {QUICK_FLAGS} --seed 1 --lora {first}:0.5 --lora {second}:-1")
    )
    pipe.disable_lora()
    assert drawn() == plain
    assert drawn(loras=[sfumato.Lora(first, 0.5)]) == halved
    pipe.enable_lora()

    pipe.set_adapters("one")
    pipe.fuse_lora(lora_scale=0.5)
    pipe.unfuse_lora()
    assert drawn() != halved
    pipe.fuse_lora(lora_scale=0.5)
    pipe.unload_lora_weights()
    assert (drawn(), pipe.get_active_adapters()) == (halved, [])


def test_clip_skip_counts_from_the_usual_layer(seeded: Seeded) -> None:
    pipe = Pipeline.from_single_file(seeded("small-sdxl"))
    assert (pipe.family, pipe.usual_clip_skip) == ("sdxl", 2)
    assert "Clip skip: 3" in pipe("a", **QUICK | {"clip_skip": 1}).images[0].info["parameters"]


def foreign(name: str, **config: object) -> object:
    return type(name, (), {"config": config})()


@pytest.mark.parametrize(
    ("scheduler", "said"),
    [
        ("Heun Exponential", "Heun, Schedule type: Exponential"),
        (sfumato.EulerDiscreteScheduler(timestep_spacing="trailing"), "Euler, Schedule type: SGM Uniform"),
        (sfumato.UniPCMultistepScheduler(use_karras_sigmas=False), "UniPC, Schedule type: Uniform"),
        (
            sfumato.DPMSolverMultistepScheduler.from_config({"beta_end": 1}, algorithm_type="sde-dpmsolver++"),
            "DPM++ 2M SDE, Schedule type: Uniform",
        ),
        (foreign("DDIMScheduler", timestep_spacing="leading", use_karras_sigmas=True), "DDIM, Schedule type: DDIM"),
        (foreign("LCMScheduler", timestep_spacing="leading"), "LCM, Schedule type: LCM"),
    ],
)
def test_schedulers(pipe: Pipeline, scheduler: object, said: str) -> None:
    pipe.scheduler = scheduler
    assert f"Sampler: {said}," in pipe("star", **QUICK).images[0].info["parameters"]


def test_diffusers_default_eta_leaves_an_ancestral_sampler_its_noise(pipe: Pipeline) -> None:
    pipe.scheduler = sfumato.EulerAncestralDiscreteScheduler.from_config(pipe.scheduler.config)
    assert pipe("star", **QUICK | {"seed": 1, "eta": 0.0}) == pipe("star", **QUICK | {"seed": 1})


def test_a_scheduler_can_say_what_the_model_predicts(pipe: Pipeline) -> None:
    pipe.scheduler = sfumato.Scheduler(prediction_type="v_prediction")
    expected = by_command_line("demo", f"-p star {QUICK_FLAGS} --seed 1 --prediction v")
    assert essence(pipe("star", **QUICK | {"seed": 1}).images) == essence(expected)


def test_a_model_is_kept_through_a_move_or_a_change_of_folder(monkeypatch: pytest.MonkeyPatch, program: Path) -> None:
    name = "caf\udce9 model"
    shutil.copytree(program.parent.parent / "share/sfumato/demo", name)
    pipe = Pipeline.from_pretrained(
        name, torch_dtype="torch.float16", variant="fp16", safety_checker=None, max_memory="1G"
    )
    expected = pipe("star", **QUICK | {"seed": 1}).images[0].tobytes()
    monkeypatch.chdir("/")
    assert pipe.to("cpu", "torch.float32") is pipe
    with pytest.raises(sfumato.InputError, match="device 'abacus'"):
        pipe.to("abacus")
    assert pipe("star", **QUICK | {"seed": 1}).images[0].tobytes() == expected


def test_warnings_blame_the_caller(pipe: Pipeline) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pipe("star", **QUICK | {"eta": 0.5})
    assert [(each.category, each.filename, str(each.message)) for each in caught] == [
        (sfumato.SfumatoWarning, __file__, "eta has no effect on the dpm++2m sampler.")
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": None}, "there is no prompt"),
        ({"prompt": []}, "there is no prompt"),
        ({"prompt": b"star"}, "prompt must be a string, not bytes"),
        ({"prompt": "a\0b"}, "prompt holds a zero"),
        ({"negative_prompt": "\ud800"}, "negative_prompt holds a zero or a lone surrogate"),
        ({"negative_prompt": ["a", "b"]}, "negative_prompt has 2 items"),
        ({"width": 0}, "width is out of range. Give a value of at least 1"),
        ({"width": 64.0}, "width must be a whole number, not float"),
        ({"height": 10**30}, "height is out of range"),
        ({"num_inference_steps": 5000}, "num_inference_steps 5000 is out of range"),
        ({"guidance_scale": float("nan")}, "guidance_scale is out of range"),
        ({"guidance_scale": "7"}, "guidance_scale must be a number, not str"),
        ({"num_images_per_prompt": 10**12}, "Ask for at most 10000"),
        ({"clip_skip": 40}, "clip_skip is out of range. Give a value of at most 1"),
        ({"seed": -2}, "seed is out of range"),
        ({"seed": [1, 2]}, "seed has 2 items"),
        ({"seed": 1, "generator": TorchGenerator(1)}, "both given"),
        ({"generator": 42}, "Give a number as seed"),
        ({"sampler": "--steps"}, "sampler '--steps' is not one that Sfumato has"),
        ({"steps": 4}, "no argument called steps"),
        ({"negative_promt": "a"}, "Did you mean negative_prompt?"),
        ({"latents": numpy.zeros(4)}, "does not support latents"),
        ({"guess_mode": True}, "does not support guess_mode"),
        ({"output_type": "pt"}, "does not support output_type='pt'"),
        ({"image": "absent.png"}, "absent.png"),
        ({"image": []}, "image has 0 items"),
        ({"image": numpy.zeros((3, 8, 8))}, "image has the shape (3, 8, 8)"),
        ({"image": numpy.full((8, 8, 3), 200.0)}, "floating point from 0 to 1"),
        ({"mask_image": PIL.Image.new("L", (8, 8), 255)}, "mask_image"),
        ({"mask_blur": 2}, "mask_blur needs a mask"),
        ({"control_image": "hint.png"}, "control_image needs a ControlNet"),
        ({"loras": ["a.safetensors"]}, "must be a sfumato.Lora"),
        ({"callback_on_step_end": 1}, "must be a function"),
    ],
)
def test_bad_arguments_are_named(pipe: Pipeline, arguments: dict[str, Any], message: str) -> None:
    arguments = {"prompt": "star", **arguments}
    with pytest.raises(sfumato.InputError, match=re.escape(message)):
        pipe(**arguments)


def test_arguments_that_ask_for_nothing_pass(pipe: Pipeline) -> None:
    nothing: dict[str, Any] = {"latents": None, "guess_mode": False, "crops_coords_top_left": (0, 0), "strength": None}
    assert len(pipe("star", **QUICK, **nothing).images) == 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda pipe: Pipeline.from_pretrained("./absent"), "./absent does not exist"),
        (lambda pipe: Pipeline.from_pretrained(Path("demo")), "demo does not exist"),
        (lambda pipe: Pipeline.from_single_file("https://huggingface.co/a/b/blob/main/c.ckpt"), "a/b"),
        (lambda pipe: type(pipe).from_pretrained("demo", cache_dir="here"), "Set HF_HUB_CACHE"),
        (lambda pipe: Pipeline.from_pretrained("demo", max_memory="lots"), "max_memory 'lots' is not a size"),
        (lambda pipe: pipe.load_lora_weights("absent.safetensors"), "absent.safetensors does not exist"),
        (lambda pipe: pipe.load_lora_weights({}), "must be a path, or a name on the hub, not dict"),
        (lambda pipe: pipe.set_adapters("absent"), "no LoRA is loaded as 'absent'"),
        (lambda pipe: pipe.load_textual_inversion("a/b", token="<c>"), "cannot call a/b '<c>'"),
        (lambda pipe: setattr(pipe, "scheduler", foreign("DEISMultistepScheduler")), "no scheduler like DEIS"),
        (lambda pipe: sfumato.DPMSolverMultistepScheduler(solver_order=3), "solver_order=3. Use 2"),
        (lambda pipe: sfumato.command("inspect", "./absent"), "./absent does not exist"),
    ],
)
def test_other_mistakes_are_named(pipe: Pipeline, mistake: Callable[[Pipeline], object], message: str) -> None:
    with pytest.raises(sfumato.Error, match=re.escape(message)) as caught:
        mistake(pipe)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
