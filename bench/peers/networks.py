"""The checkpoint's UNet and VAE decoder as diffusers builds them, which every conversion starts from."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel

from bench.peers.timing import NETWORKS
from bench.workload import Workload

# Where SD 1.x differs from diffusers' defaults. Given no config, diffusers would ask the hub for one.
UNET_CONFIG = {"cross_attention_dim": 768, "down_block_types": ["CrossAttnDownBlock2D"] * 3 + ["DownBlock2D"]}
UNET_CONFIG |= {"up_block_types": ["UpBlock2D"] + ["CrossAttnUpBlock2D"] * 3, "layers_per_block": 2}
VAE_CONFIG = {
    "block_out_channels": [128, 256, 512, 512],
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
    "layers_per_block": 2,
}


def _open(kind: Any, config: dict[str, Any], model: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        return kind.from_single_file(str(model), config=folder, local_files_only=True).float()


class UNet(torch.nn.Module):
    def __init__(self, model: Path) -> None:
        super().__init__()
        self.unet = _open(UNet2DConditionModel, UNET_CONFIG, model)

    def forward(self, latent: Any, timestep: Any, context: Any) -> Any:
        return self.unet(latent, timestep, context, return_dict=False)[0]


class Decoder(torch.nn.Module):
    def __init__(self, model: Path) -> None:
        super().__init__()
        self.vae = _open(AutoencoderKL, VAE_CONFIG, model)
        del self.vae.encoder

    def forward(self, latent: Any) -> Any:
        return self.vae.decode(latent, return_dict=False)[0]


def load(workload: Workload, name: str) -> Any:
    module = UNet(workload.model) if name == "unet" else Decoder(workload.model)
    return module.eval().requires_grad_(False)


def example_inputs(workload: Workload, name: str) -> tuple[Any, ...]:
    torch.manual_seed(0)
    side = workload.size // 8
    if name == "decoder":
        return (torch.randn(1, 4, side, side),)
    return torch.randn(2, 4, side, side), torch.tensor([500.0]), torch.randn(2, 77, 768)


def save_references(workload: Workload) -> None:
    """Keeps each network's inputs and PyTorch's output, which every run is checked against."""
    workload.converted.mkdir(parents=True, exist_ok=True)
    for name in NETWORKS:
        path = workload.converted / f"{name}.npz"
        if not path.exists():
            inputs = example_inputs(workload, name)
            unfinished = path.with_suffix(".part.npz")
            np.savez(unfinished, *inputs, load(workload, name)(*inputs))
            unfinished.replace(path)


def convert(workload: Workload, peer: str, export: Callable[[Any, tuple[Any, ...], Path], None]) -> None:
    """Has `export` write each network into the folder `peer`-`name`, unless an earlier run finished that."""
    save_references(workload)
    for name in NETWORKS:
        folder = workload.converted / f"{peer}-{name}"
        if not folder.exists():
            print(f"Converting the {name} for {peer}. This takes minutes, once.", flush=True)
            unfinished = folder.with_suffix(".part")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            export(load(workload, name), example_inputs(workload, name), unfinished)
            unfinished.rename(folder)
