"""LoRAs and textual inversions, loaded as in diffusers. The pipeline notes them, and names them in each request."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sfumato import _checks, _loading
from sfumato._checks import PathLike
from sfumato.errors import InputError


@dataclass(frozen=True)
class Lora:
    """A file, a folder or a name on the hub. `text_scale` is for the text encoders, if that is to differ."""

    path: PathLike
    scale: float = 1.0
    text_scale: float | None = None

    def times(self, factor: float) -> "Lora":
        text_scale = None if self.text_scale is None else self.text_scale * factor
        return replace(self, scale=self.scale * factor, text_scale=text_scale)


def _locate(what: str, given: PathLike, weight_name: str | None, others: Mapping[str, Any]) -> str:
    path = _checks.path(what, given)
    _checks.refuse_others(others, (), _loading.about_files(path))
    if weight_name and not Path(path).is_file():
        path = f"{path}/{_checks.text('weight_name', weight_name)}"
    # A name on the hub is looked up by the next call.
    if not os.path.lexists(path) and (path.startswith(("/", ".")) or "/" not in path):
        raise InputError(f"{path} does not exist. Give the file or folder of {what}, or its name on the hub.")
    return path


def _scaled(lora: Lora, weight: float | Mapping[str, float] | None) -> Lora:
    if not isinstance(weight, Mapping):
        scale = _checks.number("an adapter's weight", weight)
        return Lora(lora.path, 1.0 if scale is None else scale)
    _checks.refuse_others(weight, ("unet", "text_encoder", "text_encoder_2"), {})
    unet, text = (_checks.number(f"the weight on {part}", weight.get(part, 1)) for part in ("unet", "text_encoder"))
    if weight.get("text_encoder_2", text) != text:
        raise InputError("Sfumato gives both text encoders one weight. Make text_encoder and text_encoder_2 the same.")
    return Lora(lora.path, 1.0 if unet is None else unet, text)


class Networks:
    """A part of Pipeline."""

    def __init__(self) -> None:
        self._loras: dict[str, Lora] = {}
        self._active_loras: list[str] = []
        self._loras_are_enabled = True
        # Those that were fused keep acting, whatever becomes of the rest.
        self._fused_loras: dict[str, Lora] = {}
        self._unloaded_fused_loras: list[Lora] = []
        self._embeddings: list[str] = []

    def load_lora_weights(
        self,
        pretrained_model_name_or_path_or_dict: PathLike,
        adapter_name: str | None = None,
        *,
        weight_name: str | None = None,
        **others: Any,
    ) -> None:
        """Makes it the one active LoRA, as diffusers does. `set_adapters` combines several. The next call reads it."""
        path = _locate("a LoRA", pretrained_model_name_or_path_or_dict, weight_name, others)
        free_names = (name for index in range(len(self._loras) + 1) if (name := f"default_{index}") not in self._loras)
        name = adapter_name or next(free_names)
        if name in self._loras:
            raise InputError(f"a LoRA is already loaded as {name!r}. Give another adapter_name.")
        self._loras[name] = Lora(path)
        self._active_loras = [name]

    def set_adapters(
        self,
        adapter_names: str | Sequence[str],
        adapter_weights: float | Mapping[str, float] | Sequence[float | Mapping[str, float] | None] | None = None,
    ) -> None:
        """Makes just these active. A weight is a number, or has one for "unet" and one for "text_encoder"."""
        names = self._known(adapter_names)
        weights = _checks.one_for_each("adapter_weights", adapter_weights, len(names), "adapter")
        self._loras |= {name: _scaled(self._loras[name], weight) for name, weight in zip(names, weights, strict=True)}
        self._active_loras = list(dict.fromkeys(names))

    def get_active_adapters(self) -> list[str]:
        return list(self._active_loras)

    def delete_adapters(self, adapter_names: str | Sequence[str]) -> None:
        for name in set(self._known(adapter_names)):
            del self._loras[name]
            if name in self._fused_loras:
                self._unloaded_fused_loras.append(self._fused_loras.pop(name))
        self._active_loras = [name for name in self._active_loras if name in self._loras]

    def unload_lora_weights(self) -> None:
        self.delete_adapters(list(self._loras))

    def disable_lora(self) -> None:
        self._loras_are_enabled = False

    def enable_lora(self) -> None:
        self._loras_are_enabled = True

    def fuse_lora(self, *, lora_scale: float = 1.0, adapter_names: Sequence[str] | None = None) -> None:
        """Keeps the active LoRAs, at this scale, even once they are unloaded. Fused or not, they run equally fast."""
        scale = _checks.number("lora_scale", lora_scale) or 0
        for name in self._active_loras if adapter_names is None else self._known(adapter_names):
            self._fused_loras.setdefault(name, self._loras[name].times(scale))

    def unfuse_lora(self) -> None:
        self._fused_loras = {}

    def load_textual_inversion(
        self,
        pretrained_model_name_or_path: PathLike | Sequence[PathLike],
        token: str | Sequence[str] | None = None,
        *,
        weight_name: str | None = None,
        **others: Any,
    ) -> None:
        """Prompts call each by its file's name, or by the token that diffusers saved in it."""
        files = _checks.as_list(pretrained_model_name_or_path)
        paths = [_locate("an embedding", file, weight_name, others) for file in files]
        for path, word in zip(paths, _checks.one_for_each("token", token, len(paths), "embedding"), strict=True):
            if word is not None and str(word).lower() != Path(path).stem.lower():
                raise InputError(f"Sfumato cannot call {path} {word!r}. Leave token out, or give the file that name.")
        self._embeddings = list(dict.fromkeys(self._embeddings + paths))

    def unload_textual_inversion(self) -> None:
        self._embeddings = []

    def _known(self, names: str | Sequence[str]) -> list[str]:
        listed = _checks.as_list(names)
        for name in listed:
            if name not in self._loras:
                raise InputError(f"no LoRA is loaded as {name!r}. Those that are: {list(self._loras)}.")
        return listed

    def _acting_loras(self, scale: float) -> list[Lora]:
        active = self._active_loras if self._loras_are_enabled else []
        unfused = [self._loras[name].times(scale) for name in active if name not in self._fused_loras]
        return [*self._unloaded_fused_loras, *self._fused_loras.values(), *unfused]
