"""What the tests here have in common. Files are read with the formats' own packages, never with Sfumato."""

import json
import subprocess
from pathlib import Path

import gguf
import numpy as np
import PIL.Image
import safetensors

STORED = Path(__file__).with_name("stored") / "format-1"
UNET = "model.diffusion_model."
VAE = "first_stage_model."
# The flags that write each kind of whole model.
OUTPUTS = {
    "file": ["-o", "out.safetensors"],
    "folder": ["--format", "diffusers", "-o", "out"],
    "gguf": ["-o", "out.gguf"],
}


class Sfumato:
    def __init__(self, program):
        self.program = program

    def run(self, *words, **options):
        return subprocess.run([self.program, *words], capture_output=True, text=True, **options)

    def ask(self, *words):
        result = self.run(*words, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def refusal(self, *words):
        result = self.run(*words)
        assert result.returncode == 2, result.stderr
        return result.stderr

    def convert(self, model, *words):
        return Path(self.ask("convert", "-m", model, *words)["output"])

    def draw(self, model, *words):
        """Later flags take the place of the usual ones."""
        usual = ["-p", "a red fox", "-W", "40", "-H", "24", "--steps", "3", "--seed", "42", "-o", "drawn.png"]
        self.ask("generate", "-m", model, *usual, *words)
        return np.asarray(PIL.Image.open("drawn.png").convert("RGB"))

    def facts(self, model):
        """What `inspect` finds, without how it knows."""
        report = self.ask("inspect", model)
        assert report["problem"] is None
        facts = {name: fact["value"] for name, fact in report["facts"].items()}
        return facts | {"family": report["family"], "details": sorted(report["details"])}


def psnr(a, b):
    error = np.mean((a.astype(np.float64) - b) ** 2)
    return 10 * np.log10(255**2 / error) if error else np.inf


def gguf_shape(reader, tensor):
    recorded = reader.get_field(f"comfy.gguf.orig_shape.{tensor.name}")
    return tuple(recorded.contents() if recorded else reversed(tensor.shape.tolist()))


def read_gguf(path):
    reader = gguf.GGUFReader(path)
    return {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type).reshape(gguf_shape(reader, tensor))
        for tensor in reader.tensors
    }


def read_safetensors(path):
    def numbers(tensor):
        if tensor["dtype"] == "BF16":
            return (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        return np.frombuffer(tensor["data"], {"F16": np.float16, "F32": np.float32, "I64": np.int64}[tensor["dtype"]])

    return {name: numbers(each).reshape(each["shape"]) for name, each in safetensors.deserialize(path.read_bytes())}


def tensors_of(path):
    """Of a file or a whole folder, by name."""
    if path.is_file():
        return read_gguf(path) if path.suffix == ".gguf" else read_safetensors(path)
    files = {file.relative_to(path): read_safetensors(file) for file in path.glob("*/*.safetensors")}
    return {f"{file}:{name}": tensor for file, tensors in files.items() for name, tensor in tensors.items()}


def weights_of(path):
    """Less the markers, and what the original code saves but no picture depends on."""
    unused = ("v_pred", "ztsnr", "position_ids", "logit_scale", "cond_stage_model.model.text_projection")
    tensors = tensors_of(path)
    return {name: tensor for name, tensor in tensors.items() if "." in name and not name.endswith(unused)}


def assert_same_tensors(actual, expected):
    assert expected
    assert sorted(actual) == sorted(expected)
    assert [name for name in expected if not np.array_equal(actual[name], expected[name])] == []


def contents_of(path):
    """Every byte and every name, hidden ones too."""
    if path.is_file():
        return path.read_bytes()
    return {entry.relative_to(path): entry.is_file() and entry.read_bytes() for entry in path.rglob("*")}
