"""The arguments of `from_pretrained` and `from_single_file`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict
from urllib.parse import unquote

from sfumato import _checks, _native
from sfumato._checks import PathLike, Unsupported
from sfumato.errors import InputError


class Options(TypedDict, total=False):
    """Each means what the command line's flag of that name means. Weights go by path, or by name on the hub."""

    device: object
    threads: int | None
    precision: str | None
    weights: str | None
    max_memory: int | str | None
    target: str | None
    package: PathLike | None
    dump: PathLike | None
    tuning: bool
    self_test: bool
    prediction: str | None
    preset: str | None
    zero_terminal_snr: bool
    vae: PathLike | None
    unet: PathLike | None
    text_encoder: PathLike | None
    text_encoder_2: PathLike | None
    # These go in each request.
    controlnet: PathLike | Sequence[PathLike] | None
    taesd: PathLike | None
    preview_vae: PathLike | None
    lora_dir: PathLike | None
    embeddings_dir: PathLike | None
    # These are diffusers'.
    scheduler: object
    safety_checker: bool | None
    device_map: str | None
    dtype: object
    torch_dtype: object
    variant: str | None
    use_safetensors: bool | None
    local_files_only: bool | None
    requires_safety_checker: bool


_MODEL_PATHS = ("vae", "unet", "text_encoder", "text_encoder_2", "package", "dump")
REQUEST_PATHS = ("taesd", "preview_vae", "lora_dir", "embeddings_dir")
_EITHER_WAY = Unsupported(harmless=(True, False))
_DETECTED = Unsupported("It reads the architecture from the weights, so leave that out.")
_UNSUPPORTED = {
    "add_watermarker": Unsupported(harmless=(False,)),
    "config": _DETECTED,
    "original_config": _DETECTED,
    "original_config_file": _DETECTED,
    "quantization_config": Unsupported('Give weights="q8" or weights="q4".'),
    "requires_safety_checker": _EITHER_WAY,
    "variant": Unsupported("It takes the plain or the fp16 files, whichever are there.", ("fp16",)),
} | dict.fromkeys(("custom_pipeline", "feature_extractor", "image_encoder", "tokenizer", "tokenizer_2"), Unsupported())
_HUB_LINK = re.compile(r"https://(?:huggingface\.co|hf\.co)/([^/]+/[^/]+)/(?:blob/main/|resolve/main/)?([^?#]+).*")


def about_files(path: str) -> dict[str, Unsupported]:
    """The arguments with which diffusers' loaders find and read files."""
    is_offline = os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    is_local = is_offline or path == "demo" or os.path.lexists(path)
    return {
        "cache_dir": Unsupported("Set HF_HUB_CACHE in the environment."),
        "disable_mmap": _EITHER_WAY,
        "force_download": Unsupported(harmless=(False,)),
        "local_files_only": Unsupported("Set HF_HUB_OFFLINE=1 in the environment.", (False, is_local)),
        "low_cpu_mem_usage": _EITHER_WAY,
        "proxies": Unsupported("Set https_proxy in the environment."),
        "revision": Unsupported("It downloads the main branch. Give the path of any other.", ("main",)),
        "subfolder": Unsupported("Make it a part of the path, or of weight_name."),
        "token": Unsupported("Set HF_TOKEN in the environment.", (True,)),
        "use_safetensors": _EITHER_WAY,
    }


def device_name(device: object) -> str:
    """As Sfumato spells what may be a `torch.device`, or a CUDA device's number."""
    if isinstance(device, int):
        return f"cuda:{device}"
    return re.sub(r"^mps\b", "metal", _checks.text("device", str(device or "")))


def is_dtype(value: object) -> bool:
    return re.fullmatch(r"(torch\.)?b?float\d+\w*", str(value)) is not None


def precision_for(dtype: object) -> str:
    """A 16-bit type leaves the choice to the device: a GPU takes f16, and a CPU stays exact."""
    name = str(dtype).removeprefix("torch.")
    if name not in ("None", "auto", "float16", "bfloat16", "float32"):
        raise InputError(f"Sfumato does not compute in {name}. Use float32 or float16, or see precision and weights.")
    return "f32" if name == "float32" else ""


def _bytes_in(size: object) -> int:
    if not isinstance(size, str):
        return _checks.count("max_memory", size)
    match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?) ?([KMGT])(?:I?B)?", size.upper())
    if not match:
        raise InputError(f'max_memory {size!r} is not a size. Give bytes, or a text such as "2.5G" or "800M".')
    return _checks.count("max_memory", int(float(match[1]) * 1024 ** ("KMGT".index(match[2]) + 1)))


def settle(model: PathLike, given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the options, and gives them under the library's names. They then open the same files from any folder."""
    if isinstance(model, str) and (link := _HUB_LINK.fullmatch(model)):
        model = f"{link[1]}/{unquote(link[2])}"
    path = "demo" if model == "demo" else _checks.path("the model", model)
    unsupported = _UNSUPPORTED | about_files(path)
    _checks.refuse_others(given, Options.__annotations__.keys() - unsupported.keys(), unsupported)

    device = given.get("device", given.get("device_map"))
    options: dict[str, Any] = {
        "model": path,
        "device": device_name(device),
        "threads": _checks.count("threads", given.get("threads")),
        "max_memory": _bytes_in(given.get("max_memory")),
        "safety_checker": _checks.switch("safety_checker", given.get("safety_checker", True)),
        "zero_terminal_snr": _checks.switch("zero_terminal_snr", given.get("zero_terminal_snr")),
    }
    options |= {name: _checks.switch(name, given.get(name), default=True) for name in ("tuning", "self_test")}
    options |= {name: _checks.path(name, given.get(name)) for name in _MODEL_PATHS}
    for name in ("precision", "weights", "target", "prediction", "preset"):
        options[name] = _checks.text(name, given.get(name))
    options["precision"] = options["precision"] or precision_for(given.get("dtype") or given.get("torch_dtype"))
    return options


def to_native(options: Mapping[str, Any]) -> _native.ModelOptions:
    result = _native.ModelOptions()
    for name, value in options.items():
        setattr(result, name, value)
    return result
