"""The arguments of a call, and the requests that they come to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypedDict

from sfumato import _checks, _images, _native
from sfumato._checks import PathLike, Unsupported, count, number, one_for_each
from sfumato._images import Image, ImageLike
from sfumato._listener import Progress
from sfumato._networks import Lora
from sfumato._schedulers import Scheduler, TCDScheduler
from sfumato._seeds import Generator
from sfumato.errors import InputError


@dataclass(frozen=True)
class Hires:
    """A second pass, over the picture enlarged. `upscaler` is "latent", "lanczos" or an ESRGAN."""

    scale: float | None = None
    upscaler: PathLike = "latent"
    width: int | None = None
    height: int | None = None
    steps: int | None = None
    strength: float | None = None


@dataclass(frozen=True)
class Refiner:
    """A second model, which takes over at `switch_at`, or else draws over the finished picture at `strength`."""

    path: PathLike
    switch_at: float | None = None
    strength: float | None = None


class Arguments(TypedDict, total=False):
    """What is left out, or None, is as on the command line. A list has one item, or one for each prompt."""

    # As in diffusers.
    negative_prompt: str | Sequence[str] | None
    width: int | None
    height: int | None
    num_inference_steps: int | None
    guidance_scale: float | None
    guidance_rescale: float | None
    eta: float | None
    clip_skip: int | None
    num_images_per_prompt: int | None
    generator: Generator | Sequence[Generator] | None
    image: "ImageLike | Sequence[ImageLike] | None"
    strength: float | None
    mask_image: "ImageLike | Sequence[ImageLike] | None"
    padding_mask_crop: int | None
    cross_attention_kwargs: Mapping[str, float] | None
    callback_on_step_end: Callable[[Any, int, Any, dict[str, Any]], object] | None
    # Likewise, but a list has one item for each ControlNet.
    control_image: "ImageLike | Sequence[ImageLike] | None"
    controlnet_conditioning_scale: float | Sequence[float] | None
    control_guidance_start: float | Sequence[float] | None
    control_guidance_end: float | Sequence[float] | None

    # As the command line's flags of these names.
    seed: SupportsIndex | Sequence[SupportsIndex] | None
    rng: str | None
    sampler: str | None
    schedule: str | None
    batch_size: int | None
    literal_prompt: bool
    mask_blur: float | None
    invert_mask: bool
    canny: bool | Sequence[bool]
    hires: Hires | None
    refiner: Refiner | None
    preview_interval: int | None
    # For this call, on top of those that are loaded.
    loras: Sequence[Lora] | None
    on_progress: Callable[[Progress], object] | None
    # Is given a preview, which image it is of, and the steps that are finished.
    on_preview: Callable[[Image, int, int], object] | None


_NO_TENSORS = Unsupported("Tensors stay on the device. Give prompt, negative_prompt, seed and image instead.")
_ONE_PROMPT = Unsupported("Both text encoders read prompt and negative_prompt.")
_OWN_LEVELS = Unsupported("Choose the noise levels with num_inference_steps and schedule.")
_BY_REFINER = Unsupported("To hand over to a refiner, give refiner=sfumato.Refiner(path, switch_at).")
_BY_STEP_END = Unsupported("Use callback_on_step_end, on_progress or on_preview.", (1,))
_UNSUPPORTED = {
    **dict.fromkeys(("latents", "masked_image_latents", "prompt_embeds", "negative_prompt_embeds"), _NO_TENSORS),
    **dict.fromkeys(("pooled_prompt_embeds", "negative_pooled_prompt_embeds"), _NO_TENSORS),
    **dict.fromkeys(("prompt_2", "negative_prompt_2"), _ONE_PROMPT),
    **dict.fromkeys(("timesteps", "sigmas"), _OWN_LEVELS),
    **dict.fromkeys(("denoising_start", "denoising_end"), _BY_REFINER),
    **dict.fromkeys(("callback", "callback_steps"), _BY_STEP_END),
    **dict.fromkeys(("ip_adapter_image", "ip_adapter_image_embeds"), Unsupported()),
    **dict.fromkeys(("original_size", "target_size", "negative_original_size", "negative_target_size"), Unsupported()),
    **dict.fromkeys(("crops_coords_top_left", "negative_crops_coords_top_left"), Unsupported(harmless=((0, 0),))),
    "aesthetic_score": Unsupported(harmless=(6.0,)),
    "negative_aesthetic_score": Unsupported(harmless=(2.5,)),
    "guess_mode": Unsupported(harmless=(False,)),
    "callback_on_step_end_tensor_inputs": Unsupported("For pictures, use on_preview.", ([], ["latents"])),
}
# Each of the arguments on the right does nothing without the one on the left.
_DEPENDENTS = {
    "mask_image": ("padding_mask_crop", "mask_blur", "invert_mask"),
    "controlnet": (
        "control_image",
        "controlnet_conditioning_scale",
        "control_guidance_start",
        "control_guidance_end",
        "canny",
    ),
}


def check_names(arguments: Mapping[str, Any], has_controlnet: bool) -> None:
    _checks.refuse_others(arguments, Arguments.__annotations__, _UNSUPPORTED)
    is_given = {name for name, value in arguments.items() if value is not None and value is not False}
    for needed, dependents in _DEPENDENTS.items():
        for name in is_given.intersection(dependents):
            if needed == "controlnet" and not has_controlnet:
                raise InputError(f"{name} needs a ControlNet. Give controlnet to from_pretrained.")
            if needed == "mask_image" and needed not in is_given:
                raise InputError(f"{name} needs a mask. Give mask_image.")
    for name in is_given.intersection(("callback_on_step_end", "on_progress", "on_preview")):
        if not callable(arguments[name]):
            raise _checks.wrong_type(name, arguments[name], "a function")


def lora_scale(arguments: Arguments) -> float:
    given = arguments.get("cross_attention_kwargs") or {}
    if not isinstance(given, Mapping) or given.keys() - {"scale"}:
        raise InputError('Sfumato supports only {"scale": number} in cross_attention_kwargs. Leave the rest out.')
    scale = number("the scale in cross_attention_kwargs", given.get("scale"))
    return 1.0 if scale is None else scale


def set_sampling(request: _native.Request, arguments: Arguments, scheduler: Scheduler, model: _native.Model) -> None:
    request.width = count("width", arguments.get("width"))
    request.height = count("height", arguments.get("height"))
    request.steps = count("num_inference_steps", arguments.get("num_inference_steps"))
    request.batch_size = count("batch_size", arguments.get("batch_size"))
    request.cfg_scale = number("guidance_scale", arguments.get("guidance_scale"))
    request.guidance_rescale = number("guidance_rescale", arguments.get("guidance_rescale")) or None
    request.literal_prompt = _checks.switch("literal_prompt", arguments.get("literal_prompt"))
    request.rng = _checks.text("rng", arguments.get("rng"))

    sampler = _checks.text("sampler", arguments.get("sampler"))
    request.sampler = sampler or scheduler.sampler
    request.schedule = _checks.text("schedule", arguments.get("schedule")) or ("" if sampler else scheduler.schedule)
    # Zero is diffusers' default, which only TCD hears. It must not take the noise out of an ancestral sampler.
    eta = number("eta", arguments.get("eta"))
    request.eta = eta if eta or sampler or isinstance(scheduler, TCDScheduler) else None

    # diffusers counts the layers that are skipped before the usual one, and AUTOMATIC1111 counts from the last.
    if (skip := arguments.get("clip_skip")) is not None:
        usual = model.usual_clip_skip
        skip = _checks.whole("clip_skip", skip, 0, model.max_clip_skip - usual)
        request.clip_skip = usual + skip if skip else 0

    if arguments.get("on_preview"):
        request.preview_interval = count("preview_interval", arguments.get("preview_interval")) or 1


def set_networks(request: _native.Request, arguments: Arguments, loaded: Sequence[Lora]) -> None:
    loras = [*loaded, *_checks.as_list(arguments.get("loras") or [])]
    request.loras = [_native_lora(lora) for lora in loras]
    if (hires := arguments.get("hires")) is not None:
        if not isinstance(hires, Hires):
            raise _checks.wrong_type("hires", hires, "a sfumato.Hires")
        is_built_in = hires.upscaler in ("latent", "lanczos")
        request.hires = _native.Hires(
            hires.upscaler if is_built_in else _checks.path("Hires.upscaler", hires.upscaler),
            number("Hires.scale", hires.scale),
            count("Hires.width", hires.width),
            count("Hires.height", hires.height),
            count("Hires.steps", hires.steps),
            number("Hires.strength", hires.strength),
        )
    if (refiner := arguments.get("refiner")) is not None:
        if not isinstance(refiner, Refiner):
            raise _checks.wrong_type("refiner", refiner, "a sfumato.Refiner")
        request.refiner = _native.Refiner(
            _checks.path("Refiner.path", refiner.path),
            number("Refiner.switch_at", refiner.switch_at),
            number("Refiner.strength", refiner.strength),
        )


def _native_lora(lora: object) -> _native.Lora:
    if not isinstance(lora, Lora):
        raise _checks.wrong_type("each of loras", lora, "a sfumato.Lora")
    scale, text_scale = number("Lora.scale", lora.scale), number("Lora.text_scale", lora.text_scale)
    return _native.Lora(_checks.path("Lora.path", lora.path), scale, text_scale)


@dataclass(frozen=True)
class Subject:
    """What differs from one prompt of a call to the next."""

    prompt: str
    negative_prompt: str | None
    image: _native.Image | None
    mask: _native.Mask | None
    controls: list[_native.Control]

    def put_in(self, request: _native.Request) -> None:
        request.prompt, request.negative_prompt = self.prompt, self.negative_prompt
        request.init_image, request.mask, request.controls = self.image, self.mask, self.controls


def _pictures(name: str, given: Any) -> list[_native.Image | None]:
    if given is None:
        return [None]
    is_stack = getattr(given, "ndim", 0) == 4
    pictures = list(given) if is_stack else _checks.as_list(given)
    return [_images.to_native(name, picture) for picture in pictures]


def _mask(image: _native.Image, arguments: Arguments) -> _native.Mask:
    given = arguments.get("padding_mask_crop")
    padding = None if given is None else _checks.whole("padding_mask_crop", given, 0)
    blur = number("mask_blur", arguments.get("mask_blur")) or 0
    invert = _checks.switch("invert_mask", arguments.get("invert_mask"))
    return _native.Mask(image, blur, padding, invert, only_masked=padding is not None)


def _controls(
    paths: Sequence[str], hints: list[_native.Image | None], arguments: Mapping[str, Any]
) -> list[_native.Control]:
    def each(name: str) -> list[object]:
        return one_for_each(name, arguments.get(name), len(paths), "ControlNet")

    def numbers(name: str) -> list[float | None]:
        return [number(name, value) for value in each(name)]

    controls = []
    for path, hint, strength, start, end, canny in zip(
        paths,
        one_for_each("the control image", hints, len(paths), "ControlNet"),
        numbers("controlnet_conditioning_scale"),
        numbers("control_guidance_start"),
        numbers("control_guidance_end"),
        each("canny"),
        strict=True,
    ):
        if hint is None:
            raise InputError("this pipeline has a ControlNet, which needs a picture. Give control_image.")
        controls.append(_native.Control(path, hint, strength, start or 0, end, _checks.switch("canny", canny)))
    return controls


def subjects_of(prompt: str | Sequence[str] | None, arguments: Arguments, controlnets: Sequence[str]) -> list[Subject]:
    prompts = _checks.as_list(prompt)
    if not prompts or any(each is None for each in prompts):
        raise InputError("there is no prompt. Give a string, or a list of them.")
    image, hint = arguments.get("image"), arguments.get("control_image")
    # As in diffusers, a ControlNet's picture is `image`, unless that is drawn over.
    if controlnets and hint is None and arguments.get("strength") is None and arguments.get("mask_image") is None:
        image, hint = None, image
    controls = _controls(controlnets, _pictures("the control image", hint), arguments) if controlnets else []
    images, masks = _pictures("image", image), _pictures("mask_image", arguments.get("mask_image"))

    length = len(prompts) if len(prompts) > 1 else max(len(images), 1)
    return [
        Subject(
            _checks.text("prompt", words),
            None if negative is None else _checks.text("negative_prompt", negative),
            picture,
            mask and _mask(mask, arguments),
            controls,
        )
        for words, negative, picture, mask in zip(
            one_for_each("prompt", prompts, length, "image"),
            one_for_each("negative_prompt", arguments.get("negative_prompt"), length, "prompt"),
            one_for_each("image", images, length, "prompt"),
            one_for_each("mask_image", masks, length, "prompt"),
            strict=True,
        )
    ]
