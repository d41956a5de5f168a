"""The tarball and the wheels need nothing but glibc 2.28."""

import re
import shutil
import subprocess
import zipfile

import pytest
from releases import BUILD, STAR, Program, psnr

LIBRARIES = BUILD / "libraries"
GLIBC = ["ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2"]
GLIBC += ["librt.so.1", "libutil.so.1"]
DRAW = f"import sfumato; sfumato.Pipeline.from_pretrained('demo')({STAR[4]!r}, seed=1).images[0].save('python.png')"


@pytest.fixture
def expected(program, tmp_path):
    Program(program, tmp_path).ask(*STAR, "-o", "expected.png")
    return tmp_path / "expected.png"


def bare_root(work, *folders):
    """A launcher. The root has glibc 2.28's libraries, the folders at their own paths, and no network."""
    glibc = LIBRARIES / "linux/conda/x86_64-conda-linux-gnu/sysroot/lib64"
    words = ["bwrap", "--clearenv", "--unshare-net", "--proc", "/proc", "--dev", "/dev", "--bind", work, work]
    for name in GLIBC:
        words += ["--ro-bind", (glibc / name).resolve(), f"/lib64/{name}"]
    for folder in folders:
        words += ["--ro-bind", folder, folder]
    return (*words, "--chdir", work)


def check_symbol_versions(folder):
    binaries = [file for file in folder.rglob("*") if file.is_file() and file.open("rb").read(4) == b"\x7fELF"]
    assert len(binaries) > 20
    assert not [file.name for file in binaries if bytes(LIBRARIES) in file.read_bytes()]
    text = subprocess.check_output(["readelf", "--version-info", "--dynamic", *binaries], text=True)
    assert max(int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", text)) <= 28
    assert "GLIBC_ABI" not in text
    assert set(re.findall(r"\(NEEDED\).*\[(.*)\]", text)) <= {*GLIBC, *(file.name for file in binaries)}
    searched = ":".join(re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", text)).split(":")
    assert all(path.startswith("$ORIGIN") for path in searched)


def test_the_tarball_draws_in_a_bare_root(unpacked, expected, tmp_path):
    prefix = unpacked("linux")
    check_symbol_versions(prefix)
    (tmp_path / "prompt.txt").write_text(STAR[4], encoding="utf-16")
    sfumato = Program(prefix / "bin/sfumato", tmp_path, bare_root(tmp_path, prefix))
    report = sfumato.ask(*STAR[:3], *STAR[5:], "--prompt-file", "prompt.txt", "-o", "star.png")
    assert report["kernels_compiled"] > 0
    assert psnr(tmp_path / "star.png", expected) >= 50
    sfumato.ask("convert", "-m", "demo", "--format", "onnx", "-o", "onnx")
    assert (tmp_path / "onnx/unet/model.onnx").exists()


@pytest.mark.parametrize("device", ["vulkan", "webgpu"])
def test_the_tarball_works_beside_the_systems_driver(release_for, program, tmp_path, device):
    small = [*STAR, "--steps", "2", "-W", "32", "-H", "32"]
    Program(program, tmp_path).ask(*small, "-o", "cpu.png")
    release_for("linux").ask(*small, "--device", device, "--no-self-test", "-o", "gpu.png")
    assert psnr(tmp_path / "gpu.png", tmp_path / "cpu.png") >= 40


def test_a_program_links_the_tarballs_library(unpacked, tmp_path):
    prefix = unpacked("linux")
    example = prefix / "share/doc/sfumato/examples/cpp"
    subprocess.run(["cmake", "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)


@pytest.mark.parametrize(("version", "tag"), [("3.11", "cp311-cp311"), ("3.12", "cp312-abi3")])
def test_a_wheel_draws_in_a_bare_root(expected, tmp_path, version, tag):
    (wheel,) = (BUILD / "dist").glob(f"sfumato-*-{tag}-manylinux_2_28_x86_64.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "contents")
    check_symbol_versions(tmp_path / "contents")
    shutil.rmtree(tmp_path / "contents")

    python = LIBRARIES / f"python-{version}/conda"
    programs = tmp_path / "venv/bin"
    subprocess.run([python / "bin/python", "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", wheel], check=True)
    launcher = bare_root(tmp_path, python)
    Program(programs / "sfumato", tmp_path, launcher).ask(*STAR, "-o", "command.png")
    subprocess.run([*launcher, programs / "python", "-c", DRAW], check=True)
    assert min(psnr(tmp_path / name, expected) for name in ("command.png", "python.png")) >= 50

    # As after importing PyTorch or NumPy, the process already has the system's older C++ library.
    older = "import ctypes; ctypes.CDLL('/usr/lib/x86_64-linux-gnu/libstdc++.so.6', ctypes.RTLD_GLOBAL); "
    (tmp_path / "python.png").unlink()
    subprocess.run([programs / "python", "-I", "-c", older + DRAW], cwd=tmp_path, check=True)
    assert psnr(tmp_path / "python.png", expected) >= 50
