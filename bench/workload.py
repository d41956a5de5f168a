"""The job that every runtime is given, and what is measured of it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Workload:
    """An SD 1.x or SDXL checkpoint at f32: guided steps, each a UNet pass on a batch of two, and the VAE."""

    model: Path
    size: int
    steps: int
    threads: int
    work: Path
    controlnet: Path | None = None

    @property
    def is_sdxl(self) -> bool:
        with self.model.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        return "model.diffusion_model.label_emb.0.0.weight" in header

    @property
    def networks(self) -> list[str]:
        """What a peer is timed on. SDXL's VAE has SD 1's shape, and beside its UNet would take a peer over 24 GiB."""
        if self.is_sdxl:
            return ["unet"]
        return ["unet", "decoder", *(["encoder", "controlnet"] if self.controlnet else [])]

    def to_json(self) -> str:
        return json.dumps(vars(self), default=str)

    @staticmethod
    def from_json(text: str) -> "Workload":
        fields: dict[str, Any] = json.loads(text)
        fields |= {name: Path(path) for name, path in fields.items() if isinstance(path, str)}
        return Workload(**fields)

    def folder_for(self, network: str) -> Path:
        """Where its conversions are kept. Their shapes are static, so each size has its own."""
        source = self.controlnet if self.controlnet and network == "controlnet" else self.model
        status = source.stat()
        identity = hashlib.sha256(f"{source.resolve()} {status.st_size} {status.st_mtime_ns}".encode())
        return self.work / f"{source.stem}-{identity.hexdigest()[:8]}-{self.size}"


@dataclass(frozen=True)
class Measurement:
    version: str
    step_seconds: float
    decode_seconds: float | None
    peak_memory_bytes: int
    encode_seconds: float | None = None
    controlled_step_seconds: float | None = None
