"""An exported folder in ONNX Runtime, and the committed results of diffusers that it is held to."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import json
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from fused_ops import FUSED_DOMAIN, expand_for_cpu
from safetensors.numpy import load_file

Array: TypeAlias = npt.NDArray[Any]

ORACLE = Path(__file__).resolve().parent.parent / "oracle"

PLAIN: tuple[str, ...] = ()
HALF = ("--weights", "f16")
DIRECTML = ("--optimize", "directml")
CUDA = ("--optimize", "cuda")
DIRECTML_F32 = (*DIRECTML, "--weights", "f32")
CUDA_F32 = (*CUDA, "--weights", "f32")


def flags_id(value: object) -> str | None:
    """What pytest calls a case with these flags."""
    return "-".join(value[1::2]) or "plain" if isinstance(value, tuple) else None


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.strict_shape_type_inference", "1")
    return options


class Export:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}

    def networks(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob("*/model.onnx"))

    def path(self, network: str) -> Path:
        return self.folder / network / "model.onnx"

    def model(self, network: str, with_weights: bool = False) -> onnx.ModelProto:
        return onnx.load(self.path(network), load_external_data=with_weights)

    def json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def runnable(self, network: str) -> Path | bytes:
        """The file as it is, unless it has ops that the CPU's provider lacks."""
        if all(node.domain != FUSED_DOMAIN for node in self.model(network).graph.node):
            return self.path(network)
        return bytes(expand_for_cpu(self.model(network, with_weights=True)).SerializeToString())

    def session(self, network: str) -> onnxruntime.InferenceSession:
        if network not in self._sessions:
            self._sessions[network] = onnxruntime.InferenceSession(self.runnable(network), session_options())
        return self._sessions[network]

    def run(self, network: str, **inputs: Array) -> dict[str, Array]:
        session = self.session(network)
        return dict(zip((port.name for port in session.get_outputs()), session.run(None, inputs), strict=True))


def references(name: str) -> dict[str, Array]:
    return load_file(ORACLE / f"{name}.safetensors")


def planar(channels_last: Array) -> Array:
    return channels_last.transpose(0, 3, 1, 2).astype(np.float32, order="C")


def distance(actual: Array, expected: Array) -> float:
    assert actual.shape == expected.shape
    return float(np.abs(actual - expected).max())


def unet_inputs(tensors: dict[str, Array], config: dict[str, Any]) -> dict[str, Array]:
    """What tests/oracle/small_models.py and variants.py gave the UNet that has this config."""
    sample = planar(np.concatenate([tensors[n] for n in ("unet.latent", "unet.mask_and_picture") if n in tensors], 3))
    timestep = tensors["unet.timestep"].reshape(())
    inputs = {"sample": sample, "timestep": timestep, "encoder_hidden_states": tensors["unet.context"]}
    if "unet.pooled" in tensors:
        inputs["text_embeds"] = tensors["unet.pooled"]
        size = [8 * side for side in sample.shape[2:]]
        features = config["projection_class_embeddings_input_dim"] - inputs["text_embeds"].shape[1]
        ending = size if features == 6 * config["addition_time_embed_dim"] else [2.5]
        inputs["time_ids"] = np.array([[*size, 0, 0, *ending]] * 2, np.float32)
    if config["time_cond_proj_dim"]:
        half = config["time_cond_proj_dim"] // 2
        exponents = np.arange(half, dtype=np.float32) * -(np.log(np.float32(10000)) / (half - 1))
        angles = np.float32(1500) * np.exp(exponents.astype(np.float64)).astype(np.float32)
        inputs["timestep_cond"] = np.array([[*np.sin(angles), *np.cos(angles)]] * 2, np.float32)
    return inputs
