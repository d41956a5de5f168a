import subprocess

import pytest
from converting import Sfumato


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sfumato(program):
    return Sfumato(program)


@pytest.fixture(scope="session")
def seeded(seeded_model, tmp_path_factory):
    """Gives a small model, made the first time with the tool's further arguments. Its path says nothing about it."""
    folder = tmp_path_factory.mktemp("models")
    made = {}

    def path_of(name, *words):
        if (name, words) not in made:
            path = folder / f"{len(made)}{'' if '--folder' in words else '.safetensors'}"
            subprocess.run([seeded_model, name, path, *words], check=True)
            made[name, words] = path
        return made[name, words]

    return path_of
