import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from exported import Export


@pytest.fixture(scope="session")
def seeded(seeded_model: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """Gives a small model, made the first time with the tool's further arguments."""

    @functools.cache
    def path_of(name: str, *words: str) -> Path:
        path = tmp_path_factory.mktemp("seeded") / (name if "--folder" in words else f"{name}.safetensors")
        subprocess.run([seeded_model, name, path, *words], check=True)
        return path

    return path_of


@pytest.fixture(scope="session")
def export(
    program: Path, seeded: Callable[..., Path], tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Export]:
    """Gives the export of a file or of a seeded model's name, made the first time with these flags."""

    @functools.cache
    def export_of(model: str | Path, *flags: str | Path) -> Export:
        source = seeded(model, "--folder") if str(model).startswith("small-") else model
        folder = tmp_path_factory.mktemp("exported") / "model"
        subprocess.run([program, "convert", "-m", source, "--format", "onnx", "-o", folder, *flags], check=True)
        return Export(folder)

    return export_of
