import os
import subprocess

import pytest
from releases import HOST, Program, unpack


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    prefixes = {}

    def prefix_for(system):
        if system not in prefixes:
            prefixes[system] = unpack(system, tmp_path_factory.mktemp(f"{system} программы"))
        return prefixes[system]

    return prefix_for


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """The variables for a Wine of its own, which downloads neither Mono nor Gecko."""
    variables = {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        "LC_ALL": "C.UTF-8",
    }
    quietly = {"env": os.environ | variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Wine's services would otherwise start with each program, and hold its pipes open.
    subprocess.run(["wineserver", "--persistent"], check=True, **quietly)
    subprocess.run(["wineboot", "--init"], check=True, **quietly)
    yield variables
    subprocess.run(["wineserver", "--kill"], **quietly)


@pytest.fixture
def release_for(unpacked, tmp_path, request):
    def program(system):
        path = unpacked(system) / ("bin/sfumato.exe" if system == "windows" else "bin/sfumato")
        if system == HOST:
            return Program(path, tmp_path)
        return Program(path, tmp_path, ("wine",), tuple(request.getfixturevalue("wine").items()))

    return program
