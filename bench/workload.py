"""The job that every runtime is given, and what is measured of it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workload:
    """An SD 1.x checkpoint at f32: guided steps, each a UNet pass on a batch of two, and a VAE decode."""

    model: Path
    size: int
    steps: int
    threads: int
    work: Path

    @property
    def converted(self) -> Path:
        """The folder for conversions. Their shapes are static, so each size has its own."""
        status = self.model.stat()
        identity = hashlib.sha256(f"{self.model.resolve()} {status.st_size} {status.st_mtime_ns}".encode())
        return self.work / f"{self.model.stem}-{identity.hexdigest()[:8]}-{self.size}"


@dataclass(frozen=True)
class Measurement:
    version: str
    step_seconds: float
    decode_seconds: float
    peak_memory_bytes: int
