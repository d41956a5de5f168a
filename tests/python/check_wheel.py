"""Installs the package as users do, in fresh virtual environments outside the checkout, and draws with it."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
PROMPT = "a happy yellow star on a black background"
JUPYTER = ["ipykernel==7.4.0", "nbclient==0.11.0"]
# Every Debian system has these.
BASE_PACKAGES = {"libc6", "libgcc-s1", "libstdc++6", "zlib1g"}
DRAW = f"""
import importlib.util, PIL.Image, sfumato
assert not importlib.util.find_spec("torch")
image = sfumato.Pipeline.from_pretrained("demo")({PROMPT!r}, seed=1).images[0]
other = PIL.Image.open("by-command.png")
assert (image.tobytes(), image.info["parameters"]) == (other.tobytes(), other.info["parameters"])
red, green, blue = image.resize((1, 1), PIL.Image.Resampling.BOX).getpixel((0, 0))
assert min(red, green) > blue + 15, "the star is not yellow"
"""


def check(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


class User:
    """Has a home and a virtual environment, which is not active."""

    def __init__(self, home: Path, *requirements: str) -> None:
        self.home = home
        self.programs = home / "venv/bin"
        subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
        self.install(*requirements)
        (self.package,) = (home / "venv").glob("lib/python*/site-packages/sfumato")

    def install(self, *requirements: str) -> None:
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        pip = [str(self.programs / "pip"), "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *requirements], cwd=self.home, env=variables, check=True)

    def run(self, program: str, *words: str | Path, **more: str) -> "subprocess.CompletedProcess[str]":
        variables = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "HF_HUB_OFFLINE": "1", **more}
        done = subprocess.run(
            [self.programs / program, *words], cwd=self.home, env=variables, capture_output=True, text=True
        )
        if done.returncode != 0:
            sys.exit(f"FAILED: {program} {words}\n{done.stderr}")
        return done

    def draw(self, how: str) -> None:
        self.run("sfumato", "generate", "-m", "demo", "-p", PROMPT, "--seed", "1", "-o", "by-command.png")
        self.run("python", "-c", DRAW)
        check(True, f"from {how}, Python and the command draw the same yellow star")


def check_libraries(user: User) -> None:
    files = [*user.package.glob("bin/*"), *user.package.rglob("*.so*")]
    headers = subprocess.check_output(["readelf", "--dynamic", *files], text=True)
    check(str(ROOT) not in headers, "nothing looks for libraries in the checkout")
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", headers)) - {file.name for file in files}
    owners = subprocess.check_output(["dpkg", "--search", *(f"*-linux-gnu/{name}" for name in needed)], text=True)
    packages = {line.partition(":")[0] for line in owners.splitlines() if "-cross" not in line} - BASE_PACKAGES
    unlisted = packages - set((user.package / "share/doc/sfumato/python.md").read_text().split())
    check(not unlisted, f"docs/python.md lists the system's packages that are needed, but for {sorted(unlisted)}")


def check_building(user: User, has_web: bool) -> None:
    user.run("sfumato", "build", "-m", "demo", "-o", "package")
    user.run(str(user.home / "package/sfumato-run"), "generate", "-p", PROMPT, "--steps", "2")
    check(True, "a package that it builds draws")
    if has_web:
        user.run("sfumato", "build", "-m", "demo", "--target", "webgpu", "-o", "site")
        check((user.home / "site/index.html").exists(), "it builds a web site")


def check_batch(user: User) -> None:
    (user.home / "prompts.csv").write_text("prompt,name\na star,star\n")
    user.run("python", "-m", "sfumato.batch", "prompts.csv", "--out", "batch", "--steps", "2", "--no-ray")
    check((user.home / "batch/star.png").exists(), "it draws a table of prompts")


def check_nvrtc(user: User) -> None:
    said = user.run(
        "sfumato", "build", "-m", "demo", "--target", "cuda:sm_86", "-o", "cuda", "--json", LD_DEBUG="files"
    )
    loaded = {Path(path).parent for path in re.findall(r"calling init: (.*/libnvrtc.*)", said.stderr)}
    check(
        loaded == {(user.package.parent / "nvidia/cuda_nvrtc/lib").resolve()}, "the cuda extra's NVRTC is the one used"
    )
    check(json.loads(said.stdout)["kernels_compiled"] > 0, "it compiles the demo model")


def check_notebook(user: User) -> None:
    user.install(*JUPYTER)
    shutil.copy(ROOT / "python/tour.ipynb", user.home)
    user.run("jupyter-execute", "--inplace", "tour.ipynb")
    cells = json.loads((user.home / "tour.ipynb").read_text())["cells"]
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    check("image/png" in shown[-1], "in Jupyter, the notebook ends in a picture")


def main() -> None:
    parts = ["wheel", "cuda", "notebook", "git"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--no-web", action="store_true", help="the wheel was built without WebAssembly")
    arguments = parser.parse_args()
    wheel = arguments.wheel.resolve()

    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder), str(wheel))
        user.draw("the wheel")
        if "wheel" in arguments.only:
            check(all((user.package / name).exists() for name in ("py.typed", "_native.pyi")), "it is typed")
            check_libraries(user)
            check_building(user, not arguments.no_web)
            check_batch(user)
        if "cuda" in arguments.only:
            user.install(f"{wheel}[cuda]")
            check_nvrtc(user)
        if "notebook" in arguments.only:
            check_notebook(user)
    if "git" in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            User(Path(folder), f"git+{ROOT.as_uri()}").draw("git")


if __name__ == "__main__":
    main()
