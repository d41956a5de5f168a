"""Writes what diffusers with PEFT, and lycoris-lora, make of the seeded LoRAs.

loras/changes.txt has a line for each model and kind of LoRA, with one number for each linear layer and convolution in
the order of their names: how far the LoRA moves a fixed mixture of the layer's outputs for a fixed input. The layers
are run as in training, and not merged. loras/ also holds whole pictures, as rows of 8-bit RGB.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from drawing import Request, argument_parser, draw
from lycoris.modules.full import FullModule
from lycoris.modules.locon import LoConModule
from lycoris.modules.loha import LohaModule
from lycoris.modules.lokr import LokrModule
from lycoris.modules.norms import NormModule
from safetensors.torch import load_file
from small_models import load

OUT = Path(__file__).resolve().parent / "loras"
PARTS = {"text_encoder": "lora_te_text_model", "text_encoder_2": "lora_te2_text_model", "unet": "lora_unet"}
LYCORIS_KINDS = ["locon", "loha", "lokr", "delta"]
CHANGES = {"small-sd1": ["kohya", "older", "peft", "peft-dora", *LYCORIS_KINDS], "small-sdxl": ["kohya"]}
PICTURES = {
    "sd1-several": ("small-sd1", {"kohya": 0.8, "peft": -0.5}),
    "sd1-lokr": ("small-sd1", {"lokr": 1.0}),
    "sd1-delta": ("small-sd1", {"delta": 1.0}),
    "sdxl": ("small-sdxl", {"kohya": 0.7}),
}
REQUEST = Request(sampler="euler", schedule="trailing", negative_prompt="fog")


def modules_of(pipeline: Any) -> Iterator[tuple[str, str, Any]]:
    for part in PARTS:
        if part in pipeline.components:
            for name, module in pipeline.components[part].named_modules():
                yield part, name.removeprefix("text_model."), module


def wave(count: int, step: float) -> torch.Tensor:
    return torch.cos(torch.arange(count, dtype=torch.float64) ** 2 * step).float()


def response(layer: Any) -> float:
    shape = layer.weight.shape
    given = wave(shape[1:].numel(), 0.7).reshape(1, *shape[1:])
    if len(shape) == 2:
        return float(layer(given)[0] @ wave(shape[0], 1.3))
    # With a margin, the output in the middle sees all of the input, whatever the stride.
    output = layer(torch.nn.functional.pad(given, [1] * 4))[0]
    return float(output[:, output.shape[1] // 2, output.shape[2] // 2] @ wave(shape[0], 1.3))


def responses(pipeline: Any, names: list[str]) -> list[float]:
    layers = {f"{part}.{name}": module for part, name, module in modules_of(pipeline)}
    return [response(layers[name]) for name in names]


def lycoris_module(layer: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """Loading from a file guesses these settings, and gets DoRA's axis and LoKr's Tucker form wrong."""
    if "diff" in tensors or "w_norm" in tensors:
        return (FullModule if "diff" in tensors else NormModule)("lora", layer)
    settings = {
        "alpha": float(tensors["alpha"]),
        "use_tucker": any(name in tensors for name in ("lora_mid.weight", "hada_t1", "lokr_t2")),
        "weight_decompose": "dora_scale" in tensors,
        "wd_on_out": "dora_scale" in tensors and tensors["dora_scale"].shape[0] > 1,
    }
    if "lora_down.weight" in tensors:
        return LoConModule("lora", layer, lora_dim=len(tensors["lora_down.weight"]), **settings)
    if "hada_w1_b" in tensors:
        return LohaModule("lora", layer, lora_dim=len(tensors["hada_w1_b"]), **settings)
    forms = {"decompose_both": "lokr_w1_a" in tensors, "full_matrix": "lokr_w2" in tensors}
    return LokrModule("lora", layer, lora_dim=2, factor=8, **forms, **settings)


def apply_lycoris(pipeline: Any, path: Path) -> None:
    by_layer: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in load_file(path).items():
        name, leaf = key.split(".", 1)
        by_layer.setdefault(name, {})[leaf] = tensor.float()
    for part, name, layer in list(modules_of(pipeline)):
        if tensors := by_layer.pop(f"{PARTS[part]}_{name.replace('.', '_')}", None):
            module = lycoris_module(layer, tensors)
            module.load_state_dict(tensors)
            if isinstance(module, FullModule):
                module.merge_to()
            else:
                module.eval().apply_to()
    assert not by_layer, f"no layers for {list(by_layer)}"


class Seeded:
    def __init__(self, program: Path, scratch: Path, data: Path) -> None:
        self.program, self.scratch, self.data = program, scratch, data

    def make(self, model: str, name: str, *flags: str) -> Path:
        path = self.scratch / f"{model}{name}"
        if not path.exists():
            subprocess.run([self.program, model, path, *flags], check=True)
        return path

    def pipeline(self, model: str, scales: dict[str, float]) -> Any:
        pipeline = load(model, self.make(model, "", "--folder"), self.data)
        # diffusers' LoRA code is misled by the stand-in that clip skip needs, and by a count for each level.
        vars(pipeline.text_encoder).pop("text_model", None)
        pipeline.unet.register_to_config(layers_per_block=len(pipeline.unet.down_blocks[0].resnets))
        for kind in scales:
            path = self.make(model, f"-{kind}.safetensors", "--lora", kind)
            if kind in LYCORIS_KINDS:
                apply_lycoris(pipeline, path)
            else:
                pipeline.load_lora_weights(path.parent, weight_name=path.name, adapter_name=kind)
        if peft_scales := {kind: scale for kind, scale in scales.items() if kind not in LYCORIS_KINDS}:
            pipeline.set_adapters(list(peft_scales), list(peft_scales.values()))
        return pipeline


def write_changes(seeded: Seeded) -> None:
    lines = []
    for model, kinds in CHANGES.items():
        plain = seeded.pipeline(model, {})
        layers = torch.nn.Linear | torch.nn.Conv2d
        names = sorted(f"{part}.{name}" for part, name, module in modules_of(plain) if isinstance(module, layers))
        before = responses(plain, names)
        for kind in kinds:
            after = responses(seeded.pipeline(model, {kind: 1}), names)
            lines.append(" ".join([model, kind, *(f"{b - a:.5g}" for a, b in zip(before, after, strict=True))]))
    (OUT / "changes.txt").write_text("\n".join(lines) + "\n")


def write_pictures(seeded: Seeded) -> None:
    lines = []
    for name, (model, scales) in PICTURES.items():
        (OUT / f"{name}.rgb").write_bytes(draw(seeded.pipeline(model, scales), REQUEST).tobytes())
        lines.append("  " + json.dumps({"name": name, "model": model, "format": "file", "args": REQUEST.flags()}))
    (OUT / "cases.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    OUT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        seeded = Seeded(options.bin / "seeded_model", Path(scratch), options.data)
        write_changes(seeded)
        write_pictures(seeded)


if __name__ == "__main__":
    main()
