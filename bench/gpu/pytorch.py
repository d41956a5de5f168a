"""Eager PyTorch's side, at f16 in the channels-last layout. Each command prints one JSON value.

python3 -m bench.gpu.pytorch DEVICE ops RUNS OP...
python3 -m bench.gpu.pytorch DEVICE model FOLDER SIZE STEPS
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

DEVICE = sys.argv[1]
# A CPU stands in only in rehearsals, and is slow at f16.
DTYPE = torch.float16 if DEVICE == "cuda" else torch.float32


def normal(*shape: int) -> Any:
    return torch.randn(shape, device=DEVICE, dtype=DTYPE)


def host_seconds(work: Callable[[], Any]) -> float:
    synchronize = getattr(torch, DEVICE).synchronize
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


def kernel_seconds(work: Callable[[], Any]) -> float:
    """As Sfumato's profiler does it: the stream is held up while the work and the events round it are queued."""
    if DEVICE != "cuda":
        return host_seconds(work)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(2_000_000)
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1000


def make_op(description: str) -> Callable[[], Any]:
    kind, *words = description.split()
    numbers = map(int, words)
    if kind == "attention":
        images, queries, keys, heads, width = numbers
        q, k, v = (normal(images, tokens, heads, width).transpose(1, 2) for tokens in (queries, keys, keys))
        return lambda: functional.scaled_dot_product_attention(q, k, v)
    if kind == "conv":
        images, side, inputs, outputs = numbers
        x = normal(images, side, side, inputs).permute(0, 3, 1, 2)
        filters = (normal(outputs, 3, 3, inputs) / (9 * inputs) ** 0.5).permute(0, 3, 1, 2)
        # cuDNN alone: PyTorch would add the bias in a second kernel.
        return lambda: functional.conv2d(x, filters, padding=1)
    # cuBLAS alone, so without GEGLU's gate.
    rows, inputs, outputs = numbers
    outputs *= 2 if kind == "geglu" else 1
    x, matrix, bias = normal(rows, inputs), normal(outputs, inputs) / inputs**0.5, normal(outputs)
    return lambda: functional.linear(x, matrix, bias)


def time_ops(runs: str, *descriptions: str) -> list[float]:
    medians = []
    for description in descriptions:
        op = make_op(description)
        host_seconds(op)
        medians.append(statistics.median(kernel_seconds(op) for _ in range(int(runs))))
    return medians


def time_model(folder: str, size: str, steps: str) -> dict[str, Any]:
    """A step is what diffusers' pipeline does in one. Its VAE gets f16 too, which flatters it on SDXL."""
    import diffusers  # It takes seconds, which the ops need not wait for.

    def load(kind: Any, part: str) -> Any:
        module = kind.from_pretrained(folder, subfolder=part)
        return module.to(DEVICE, DTYPE, memory_format=torch.channels_last)

    unet, vae = load(diffusers.UNet2DConditionModel, "unet"), load(diffusers.AutoencoderKL, "vae")
    scheduler = diffusers.EulerDiscreteScheduler.from_pretrained(folder, subfolder="scheduler")
    noise = normal(1, 4, int(size) // 8, int(size) // 8)
    context = normal(2, 77, unet.config.cross_attention_dim)
    added = None
    if unet.config.addition_embed_type:
        pooled = unet.config.projection_class_embeddings_input_dim - 6 * unet.config.addition_time_embed_dim
        added = {"text_embeds": normal(2, pooled), "time_ids": normal(2, 6)}

    def sample(count: int) -> None:
        scheduler.set_timesteps(count, device=DEVICE)
        latent = noise * scheduler.init_noise_sigma
        for timestep in scheduler.timesteps:
            both = scheduler.scale_model_input(torch.cat([latent] * 2), timestep)
            plain, prompted = unet(both, timestep, context, added_cond_kwargs=added).sample.chunk(2)
            latent = scheduler.step(plain + 7 * (prompted - plain), timestep, latent).prev_sample

    sample(2)
    vae.decode(noise)
    step = host_seconds(lambda: sample(int(steps))) / int(steps)
    return {"version": torch.__version__, "step": step, "decode": host_seconds(lambda: vae.decode(noise))}


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        print(json.dumps(time_ops(*sys.argv[3:]) if sys.argv[2] == "ops" else time_model(*sys.argv[3:])))
