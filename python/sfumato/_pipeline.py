"""A model on a device, called as one of diffusers' pipelines is."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, NoReturn, Self, TypeVar, Unpack, overload

from sfumato import _arguments, _checks, _images, _loading, _native, _schedulers, _seeds
from sfumato._arguments import Arguments
from sfumato._checks import PathLike
from sfumato._images import Image
from sfumato._listener import Listener, cancel_calls_of
from sfumato._loading import Options
from sfumato._networks import Networks
from sfumato._schedulers import Scheduler
from sfumato.errors import InputError, ResourceError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Images = TypeVar("Images")
Prompt = str | Sequence[str] | None


@dataclass(frozen=True)
class Output(Generic[Images]):
    """`nsfw_content_detected` is None without a safety checker. An image that it objects to is black."""

    images: Images
    nsfw_content_detected: list[bool] | None
    seeds: list[int]

    def __getitem__(self, key: int | str) -> Any:
        """diffusers' outputs also act as tuples and as dictionaries."""
        return vars(self)[key] if isinstance(key, str) else (self.images, self.nsfw_content_detected)[key]


class _NoTensors(dict[str, Any]):
    def __missing__(self, key: str) -> NoReturn:
        raise InputError(
            f"a callback cannot have {key}, since tensors stay on the device. For pictures, use on_preview."
        )


class Pipeline(Networks):
    """Text to image, image to image, inpainting and ControlNet, for SD 1.x, SD 2.x and SDXL.

    The first call compiles the model and loads it, and it stays loaded for as long as the pipeline lives. Calls
    release the GIL, and those from several threads take turns.
    """

    def __init__(self, model: PathLike, **options: Unpack[Options]) -> None:
        super().__init__()
        given: dict[str, Any] = dict(options)
        self._options = _loading.settle(model, given)
        self._request_paths = {name: _checks.path(name, given.get(name)) for name in _loading.REQUEST_PATHS}
        self._controlnets = [
            _checks.path("controlnet", each) for each in _checks.as_list(given.get("controlnet") or [])
        ]
        self._shows_progress = True
        self._opened_with: dict[str, Any] = {}
        self._open(self._options, _schedulers.adopt(given.get("scheduler")))

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: PathLike, **options: Unpack[Options]) -> Self:
        """Opens a diffusers folder, a name on the hub, a package, a checkpoint or "demo". It reads only headers."""
        return cls(pretrained_model_name_or_path, **options)

    @classmethod
    def from_single_file(cls, pretrained_model_link_or_path: PathLike, **options: Unpack[Options]) -> Self:
        """The same, under the name that diffusers has for a checkpoint, or for a link to one on the hub."""
        return cls(pretrained_model_link_or_path, **options)

    def _open(self, options: dict[str, Any], scheduler: Scheduler) -> None:
        """Keeps the model if it would be the same, and changes nothing if it fails."""
        wanted = options | scheduler.model_options()
        if wanted != self._opened_with:
            with Listener(self, self._shows_progress) as listener:
                self._model = _native.Model.open(_loading.to_native(wanted), listener)
        self._options, self._scheduler, self._opened_with = options, scheduler, wanted

    def to(self, *device_or_dtype: object, device: object = None, dtype: object = None) -> Self:
        """Moves it, such as to "cuda:1", "vulkan" or a `torch.device`. The next call loads the weights there."""
        for each in device_or_dtype:
            device, dtype = (device, each) if _loading.is_dtype(each) else (each, dtype)
        options = dict(self._options)
        if device is not None:
            options["device"] = _loading.device_name(device)
        if dtype is not None:
            options["precision"] = _loading.precision_for(dtype)
        self._open(options, self._scheduler)
        return self

    @property
    def scheduler(self) -> Scheduler:
        """It may be set to a Scheduler, to one of diffusers', to a sampler's name, or to None for the model's own."""
        return self._scheduler

    @scheduler.setter
    def scheduler(self, scheduler: object) -> None:
        self._open(self._options, _schedulers.adopt(scheduler))

    @property
    def family(self) -> str:
        """Such as "sd1" or "sdxl"."""
        return self._model.family

    @property
    def device_description(self) -> str:
        return self._model.device

    @property
    def usual_clip_skip(self) -> int:
        """What to take from AUTOMATIC1111's clip skip to get diffusers'."""
        return self._model.usual_clip_skip

    def __repr__(self) -> str:
        return f"<sfumato.Pipeline of {self._options['model']!r} ({self.family}) on {self.device_description}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Pipeline cannot be pickled or copied. Open one in each process.")

    def cancel(self) -> None:
        """From any thread or callback: the calls that are under way raise Cancelled."""
        cancel_calls_of(self)

    def _set_interrupt(self, is_asked: bool) -> None:
        if is_asked:
            self.cancel()

    # How diffusers' callbacks do that.
    _interrupt = property(fset=_set_interrupt)

    def set_progress_bar_config(self, *, disable: bool = False, **_: object) -> None:
        """Progress is shown only on a terminal."""
        self._shows_progress = not disable

    def _needs_no_hint(self, *_: object, **__: object) -> None:
        """Does nothing. Memory is planned for each request, within what is free or `max_memory`."""

    enable_attention_slicing = enable_xformers_memory_efficient_attention = _needs_no_hint
    enable_model_cpu_offload = enable_sequential_cpu_offload = enable_vae_slicing = enable_vae_tiling = _needs_no_hint

    @overload
    def __call__(
        self,
        prompt: Prompt = None,
        *,
        output_type: Literal["pil"] = "pil",
        return_dict: Literal[True] = True,
        **arguments: Unpack[Arguments],
    ) -> Output[list[Image]]: ...
    @overload
    def __call__(
        self,
        prompt: Prompt = None,
        *,
        output_type: Literal["np"],
        return_dict: Literal[True] = True,
        **arguments: Unpack[Arguments],
    ) -> "Output[NDArray[Any]]": ...
    @overload
    def __call__(
        self,
        prompt: Prompt = None,
        *,
        output_type: Literal["pil", "np"] = "pil",
        return_dict: Literal[False],
        **arguments: Unpack[Arguments],
    ) -> tuple[Any, list[bool] | None]: ...
    def __call__(
        self,
        prompt: Prompt = None,
        *,
        output_type: str = "pil",
        return_dict: bool = True,
        **arguments: Unpack[Arguments],
    ) -> Output[Any] | tuple[Any, list[bool] | None]:
        """Draws `num_images_per_prompt` images for each prompt in turn. `sfumato.Arguments` lists what it takes.

        With one seed, image i of them all has seed + i. Ctrl-C, or whatever a callback raises, ends the call and
        leaves the pipeline ready for another.
        """
        if output_type not in ("pil", "np"):
            raise InputError(f'Sfumato does not support output_type={output_type!r}. Use "pil" or "np".')
        if output_type == "np" and not importlib.util.find_spec("numpy"):
            raise ResourceError('output_type="np" needs NumPy. Install it with `pip install numpy`.')
        _arguments.check_names(arguments, bool(self._controlnets))
        with self._listener_for(arguments) as listener:
            drawn = self._draw(prompt, arguments, listener)
        images = [_images.to_pillow(each) for each in drawn]
        output = Output(
            _images.to_array(images) if output_type == "np" else images,
            [each.flagged for each in drawn] if self._model.has_safety_checker else None,
            [each.seed for each in drawn],
        )
        return output if return_dict else (output.images, output.nsfw_content_detected)

    def _listener_for(self, arguments: Arguments) -> Listener:
        listener = Listener(self, self._shows_progress, arguments.get("on_progress"))
        if on_preview := arguments.get("on_preview"):
            listener.on_preview = lambda image, index, step: on_preview(_images.to_pillow(image), index, step)
        if on_step_end := arguments.get("callback_on_step_end"):

            def on_step(step: int) -> None:
                changes = on_step_end(self, step, None, _NoTensors())
                if isinstance(changes, dict) and changes:
                    raise InputError(
                        f"a callback cannot replace {', '.join(changes)}. Return callback_kwargs as it is."
                    )

            listener.on_step = on_step
        return listener

    def _request_for(self, arguments: Arguments) -> _native.Request:
        """All that the prompts have in common."""
        request = _native.Request()
        _arguments.set_sampling(request, arguments, self._scheduler, self._model)
        _arguments.set_networks(request, arguments, self._acting_loras(_arguments.lora_scale(arguments)))
        request.strength = _checks.number("strength", arguments.get("strength"))
        for name, path in self._request_paths.items():
            setattr(request, name, path)
        for path in self._embeddings:
            request.add_embedding(path)
        return request

    def _draw(self, prompt: Prompt, arguments: Arguments, listener: Listener) -> list[_native.Image]:
        model, request = self._model, self._request_for(arguments)
        subjects = _arguments.subjects_of(prompt, arguments, self._controlnets)
        each = _checks.count("num_images_per_prompt", arguments.get("num_images_per_prompt")) or 1
        listener.images = each * len(subjects)
        if listener.images > _native.MAX_COUNT:
            raise InputError(f"that is {listener.images} images. Ask for at most {_native.MAX_COUNT} in one call.")
        seeds, rng = _seeds.choose(arguments.get("seed"), arguments.get("generator"), listener.images)
        request.rng = request.rng or rng

        drawn: list[_native.Image] = []
        for subject in subjects:
            subject.put_in(request)
            for request.seed, count in _seeds.runs_of(seeds[len(drawn) : len(drawn) + each]):
                listener.images_before = len(drawn)
                drawn += model.generate(request, count, listener)
        return drawn
