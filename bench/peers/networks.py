"""The checkpoint's networks as diffusers builds them, which every conversion starts from."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKL, ControlNetModel, UNet2DConditionModel

from bench.workload import Workload

# Where SD 1.x differs from diffusers' defaults. Given no config, diffusers would ask the hub for one.
UNET_CONFIG = {"cross_attention_dim": 768, "down_block_types": ["CrossAttnDownBlock2D"] * 3 + ["DownBlock2D"]}
UNET_CONFIG |= {"up_block_types": ["UpBlock2D"] + ["CrossAttnUpBlock2D"] * 3, "layers_per_block": 2}
CONTROLNET_CONFIG = {name: value for name, value in UNET_CONFIG.items() if name != "up_block_types"}
SDXL_UNET_CONFIG = {
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "attention_head_dim": [5, 10, 20],
    "block_out_channels": [320, 640, 1280],
    "cross_attention_dim": 2048,
    "down_block_types": ["DownBlock2D"] + ["CrossAttnDownBlock2D"] * 2,
    "layers_per_block": 2,
    "projection_class_embeddings_input_dim": 2816,
    "transformer_layers_per_block": [1, 2, 10],
    "up_block_types": ["CrossAttnUpBlock2D"] * 2 + ["UpBlock2D"],
    "use_linear_projection": True,
}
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


# Each network gives a tuple, whose first tensor is the one that is checked.


class UNet(torch.nn.Module):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.unet = _open(UNet2DConditionModel, SDXL_UNET_CONFIG if workload.is_sdxl else UNET_CONFIG, workload.model)

    def forward(self, latent: Any, timestep: Any, context: Any, pooled: Any = None, sizes: Any = None) -> Any:
        added = {"text_embeds": pooled, "time_ids": sizes}
        return self.unet(latent, timestep, context, added_cond_kwargs=added, return_dict=False)


class ControlNet(torch.nn.Module):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        assert workload.controlnet
        self.controlnet = _open(ControlNetModel, CONTROLNET_CONFIG, workload.controlnet)

    def forward(self, latent: Any, timestep: Any, context: Any, hint: Any) -> Any:
        down, middle = self.controlnet(latent, timestep, context, hint, return_dict=False)
        return middle, *down


class Decoder(torch.nn.Module):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.vae = _open(AutoencoderKL, VAE_CONFIG, workload.model)
        del self.vae.encoder

    def forward(self, latent: Any) -> Any:
        return self.vae.decode(latent, return_dict=False)


class Encoder(torch.nn.Module):
    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.vae = _open(AutoencoderKL, VAE_CONFIG, workload.model)
        del self.vae.decoder

    def forward(self, image: Any) -> Any:
        return (self.vae.quant_conv(self.vae.encoder(image)),)


def load(workload: Workload, name: str) -> Any:
    kinds: dict[str, Any] = {"unet": UNet, "controlnet": ControlNet, "decoder": Decoder, "encoder": Encoder}
    return kinds[name](workload).eval().requires_grad_(False)


def example_inputs(workload: Workload, name: str) -> tuple[Any, ...]:
    torch.manual_seed(0)
    side = workload.size // 8
    if name == "decoder":
        return (torch.randn(1, 4, side, side),)
    if name == "encoder":
        return (torch.randn(1, 3, workload.size, workload.size),)
    latent, timestep = torch.randn(2, 4, side, side), torch.tensor([500.0])
    if workload.is_sdxl:
        sizes = torch.tensor([[1.0, 1.0, 0.0, 0.0, 1.0, 1.0]] * 2) * workload.size
        return latent, timestep, torch.randn(2, 77, 2048), torch.randn(2, 1280), sizes
    context = torch.randn(2, 77, 768)
    hint = [torch.rand(1, 3, workload.size, workload.size)] if name == "controlnet" else []
    return latent, timestep, context, *hint


def save_references(workload: Workload) -> None:
    """Keeps each network's inputs and PyTorch's output, which every run is checked against."""
    for name in workload.networks:
        path = workload.folder_for(name) / f"{name}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            inputs = example_inputs(workload, name)
            unfinished = path.with_suffix(".part.npz")
            np.savez(unfinished, *inputs, load(workload, name)(*inputs)[0])
            unfinished.replace(path)


def convert(workload: Workload, peer: str, export: Callable[[Any, tuple[Any, ...], Path], None]) -> None:
    """Has `export` write each network into the folder `peer`-`name`, unless an earlier run finished that."""
    save_references(workload)
    for name in workload.networks:
        folder = workload.folder_for(name) / f"{peer}-{name}"
        if not folder.exists():
            print(f"Converting the {name} for {peer}. This takes minutes, once.", flush=True)
            unfinished = folder.with_suffix(".part")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            export(load(workload, name), example_inputs(workload, name), unfinished)
            unfinished.rename(folder)
