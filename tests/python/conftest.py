import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

import sfumato


@pytest.fixture(scope="session")
def loaded() -> sfumato.Pipeline:
    return sfumato.Pipeline.from_pretrained("demo")


@pytest.fixture
def pipe(loaded: sfumato.Pipeline) -> sfumato.Pipeline:
    """The demo model, as if just opened."""
    loaded.scheduler = None
    return loaded


@pytest.fixture(scope="session")
def seeded(seeded_model: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """Gives the file of a small model, made the first time with the tool's further arguments."""
    folder = tmp_path_factory.mktemp("models")

    def file_of(name: str, *words: str) -> Path:
        file = folder / ("-".join([name, *(word.strip("-") for word in words)]) + ".safetensors")
        if not file.exists():
            subprocess.run([seeded_model, name, file, *words], check=True)
        return file

    return file_of


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
