"""What all the rows of a job have in common: the model, and the networks that go with it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sfumato import _checks, _loading
from sfumato.batch._bundles import Bundle
from sfumato.errors import InputError

MODEL_PATHS = ("model", "vae", "unet", "text_encoder", "text_encoder_2")
FOLDERS = ("lora_dir", "embeddings_dir")
# With the paths, these decide the picture. The device, the threads and the memory are only where it is drawn.
_DECISIVE = ("precision", "weights", "prediction", "preset", "zero_terminal_snr")


@dataclass(frozen=True)
class Setup:
    """`options` are the model's, under the library's names. `bundles` has each path that is a file or folder here."""

    options: dict[str, Any]
    loras: list[tuple[str, float]]
    folders: dict[str, str]
    literal_prompt: bool
    bundles: dict[str, Bundle]

    @classmethod
    def of(cls, model: str, options: Mapping[str, Any], loras: Sequence[str], literal_prompt: bool) -> "Setup":
        settled = _loading.settle(model, options)
        scaled = [_scaled(lora) for lora in loras]
        folders = {name: _checks.path(name, options[name]) for name in FOLDERS if options.get(name)}
        bundles = {}
        for path in filter(None, [*(settled[name] for name in MODEL_PATHS), *dict(scaled), *folders.values()]):
            # Any other is a name on the hub, which each machine looks up.
            if path.startswith(("/", ".")) or path in folders.values() or ("/" not in path and path != "demo"):
                bundles[path] = _bundle_at(path)
        return cls(settled, scaled, folders, literal_prompt, bundles)

    def recipe(self) -> dict[str, Any]:
        """Defaults are left out, so that a setting which a later release adds changes no earlier recipe."""
        recipe = {name: self.options[name] for name in _DECISIVE}
        recipe |= {name: self._identity(self.options[name]) for name in MODEL_PATHS}
        recipe["loras"] = [[self._identity(path), scale] for path, scale in self.loras]
        recipe["literal_prompt"] = self.literal_prompt
        recipe["no_safety_checker"] = not self.options["safety_checker"]
        return {name: value for name, value in recipe.items() if value}

    def callable_networks(self) -> list[tuple[str, str]]:
        """The name, in lower case, and the fingerprint of each file that a prompt could call."""
        files = (item for folder in self.folders.values() for item in self.bundles[folder].files.items())
        return sorted((Path(name).stem.casefold(), fingerprint) for name, fingerprint in files)

    def _identity(self, path: str) -> str:
        return self.bundles[path].digest if path in self.bundles else path


def _scaled(lora: str) -> tuple[str, float]:
    match = None if os.path.lexists(lora) else re.fullmatch(r"(.+):([+-]?(?:\d+\.?\d*|\.\d+))", lora)
    return _checks.path("--lora", match[1] if match else lora), float(match[2]) if match else 1.0


def _bundle_at(path: str) -> Bundle:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist. Give its path on this machine, from which the workers get it.")
    try:
        return Bundle.at(Path(path))
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from None
