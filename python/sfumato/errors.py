"""What can go wrong, by who has to act."""

import re


class Error(Exception):
    """The base of all that Sfumato raises. The message has the cause and the fix."""

    _said_by_library: str | None = None

    @property
    def in_flag_terms(self) -> str:
        """The message as the command line words it."""
        return self._said_by_library or str(self)


class InputError(Error, ValueError):
    """An argument or a file that you gave is at fault."""


class ResourceError(Error, OSError):
    """The device, the disk, the memory or the network is."""


class InternalError(Error, RuntimeError):
    """A bug in Sfumato."""


class Cancelled(Error):
    """`Pipeline.cancel` ended the call. Ctrl-C raises KeyboardInterrupt, as ever."""


class SfumatoWarning(UserWarning):
    """Something will not be as you asked."""


_BY_STATUS: dict[int, type[Error]] = {1: ResourceError, 2: InputError, 130: Cancelled}

_SAME_IN_PYTHON = (
    "batch-size device dump embeddings-dir eta guidance-rescale height invert-mask literal-prompt lora-dir mask-blur "
    "max-memory negative-prompt package precision prediction preset preview-interval preview-vae prompt rng sampler "
    "schedule seed strength taesd target text-encoder text-encoder-2 threads unet vae weights width controlnet "
    "control-image canny hires refiner zero-terminal-snr"
)
_ARGUMENT_FOR_FLAG = {flag: flag.replace("-", "_") for flag in _SAME_IN_PYTHON.split()} | {
    "cfg-scale": "guidance_scale",
    "control-end": "control_guidance_end",
    "control-start": "control_guidance_start",
    "control-strength": "controlnet_conditioning_scale",
    "count": "num_images_per_prompt",
    "embedding": "load_textual_inversion",
    "init-image": "image",
    "lora": "LoRA",
    "mask": "mask_image",
    "mask-padding": "padding_mask_crop",
    "no-safety-checker": "safety_checker=None",
    "no-self-test": "self_test=False",
    "no-tuning": "tuning=False",
    "only-masked": "padding_mask_crop",
    "steps": "num_inference_steps",
    "upscaler": "Hires.upscaler",
}
_ARGUMENT_FOR_FLAG |= {f"hires-{name}": f"Hires.{name}" for name in ("scale", "width", "height", "steps", "strength")}
_ARGUMENT_FOR_FLAG |= {"refiner-switch-at": "Refiner.switch_at", "refiner-strength": "Refiner.strength"}
# A command to be typed, and whatever else is quoted, match first and so stay as they are.
_QUOTATION_OR_FLAG = re.compile(r"`[^`]*`|(?<!\w)'[^']*'|(?<![^\s(])--([a-z0-9-]+)(?![\w/]|\.\w)")


def in_python_terms(message: str) -> str:
    """The library names each setting by its flag."""
    return _QUOTATION_OR_FLAG.sub(lambda match: _ARGUMENT_FOR_FLAG.get(match[1], match[0]), message)


def from_status(status: int, message: str) -> Error:
    """`status` is the command line's exit status."""
    return _BY_STATUS.get(status, InternalError)(message)


def from_library(status: int, message: str) -> Error:
    error = from_status(status, in_python_terms(message))
    error._said_by_library = message
    return error
