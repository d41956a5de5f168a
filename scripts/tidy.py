"""Runs clang-tidy on each source file of a build, except those that have passed before with the very same inputs."""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"
# An empty file for each pass, named after all that could change the verdict, and shared by every checkout.
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sfumato-tidy"
PLUGIN_SOURCE = ROOT / "scripts" / "tidy_scope.cc"


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def build_plugin(version: str) -> Path:
    plugin = PASSES / f"{hashlib.sha256((version + digest(PLUGIN_SOURCE)).encode()).hexdigest()}.so"
    if not plugin.exists():
        PASSES.mkdir(parents=True, exist_ok=True)
        headers = subprocess.check_output(["llvm-config-19", "--includedir"], text=True).strip()
        unfinished = plugin.with_suffix(f".{os.getpid()}")
        subprocess.check_call(["clang++-19", "-shared", "-fPIC", "-isystem", headers, PLUGIN_SOURCE, "-o", unfinished])
        unfinished.replace(plugin)
    return plugin


def fingerprint(entry: dict[str, str], build: Path, plugin: Path) -> str | None:
    """Covers the tool, its settings, the flags and every file read. None if the source does not preprocess."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = subprocess.run([*command, "-M"], cwd=entry["directory"], capture_output=True, text=True)
    if rule.returncode != 0:
        return None
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]]
    flags = " ".join(command).replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    return hashlib.sha256(
        " ".join([plugin.name, flags, *map(digest, [ROOT / ".clang-tidy", *inputs])]).encode()
    ).hexdigest()


def check(entry: dict[str, str], build: Path, plugin: Path) -> bool:
    key = fingerprint(entry, build, plugin)
    if key and (PASSES / key).exists():
        return True
    command = [TIDY, "--quiet", f"--load={plugin}", "--checks=sfumato-*", f"-p={build}", entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True)
    passed = result.returncode == 0
    print(f"clang-tidy {os.path.relpath(entry['file'], ROOT)}", flush=True)
    if not passed:
        print(result.stdout + result.stderr, flush=True)
    elif key:
        (PASSES / key).touch()
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders (default: all)")
    parser.add_argument("-p", "--build", type=Path, default=ROOT / "build", help="a configured build folder")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    wanted = [path.resolve() for path in arguments.paths]
    sources = {
        Path(entry["file"]).resolve(): entry for entry in json.loads((build / "compile_commands.json").read_text())
    }
    entries = [entry for source, entry in sources.items() if any(map(source.is_relative_to, wanted))]
    plugin = build_plugin(subprocess.check_output([TIDY, "--version"], text=True))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(lambda entry: check(entry, build, plugin), entries))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    sys.exit(0 if verdicts and all(verdicts) else 1)


if __name__ == "__main__":
    main()
