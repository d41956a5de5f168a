"""For every pytest suite: the build under test, and surroundings that keep the user's caches and the network out."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SFUMATO_BUILD_DIR") or Path(__file__).resolve().parent.parent / "build")
sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(scope="session", autouse=True)
def surroundings(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Child processes inherit them, and so share one kernel cache and import the same package."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(("HF_", "HUGGING", "OPENAI_")) or name.upper().endswith("_PROXY"):
                patch.delenv(name)
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("SFUMATO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SFUMATO_DEVICE", "cpu")
        patch.setenv("PYTHONPATH", str(BUILD / "python"))
        yield


@pytest.fixture(scope="session")
def program() -> Path:
    """The command line."""
    return BUILD / "bin/sfumato"


@pytest.fixture(scope="session")
def seeded_model() -> Path:
    """The tool that writes small models, LoRAs and other networks with made-up weights."""
    return BUILD / "bin/seeded_model"
