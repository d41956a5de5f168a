"""The files in build/dist, unpacked and run as their users would. `make release-check-platforms` runs these checks."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
STAR = ["generate", "-m", "demo", "-p", "a happy yellow star on a black background", "--seed", "1"]
HOST = {"linux": "linux", "win32": "windows", "darwin": "macos"}[sys.platform]


def pixels(path):
    return np.asarray(Image.open(path).convert("RGB"), float)


def psnr(one, other):
    error = np.mean((pixels(one) - pixels(other)) ** 2)
    return np.inf if error == 0 else 10 * np.log10(255**2 / error)


def unpack(system, folder):
    (archive,) = (BUILD / "dist").glob(f"sfumato-*-{system}-*")
    shutil.unpack_archive(archive, folder)
    (prefix,) = folder.iterdir()
    return prefix


@dataclass
class Program:
    """Runs in `folder`, through `launcher` if there is one."""

    path: Path
    folder: Path
    launcher: tuple = ()
    variables: tuple = ()

    def start(self, *words, **options):
        command = [*self.launcher, self.path, *words]
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | dict(self.variables), **options)

    def attempt(self, *words, given=b""):
        process = self.start(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = process.communicate(given)
        return subprocess.CompletedProcess(words, process.returncode, out.decode(), err.decode())

    def ask(self, *words, given=b""):
        done = self.attempt(*words, "--json", given=given)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, status, *words):
        done = self.attempt(*words)
        assert done.returncode == status, done.stderr
        return done.stderr
