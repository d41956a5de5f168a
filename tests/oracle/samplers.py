"""Writes samplers.txt and noise.txt: what diffusers' schedulers, k-diffusion and torch's CPU generator give.

Needs the oracles' environment, and k-diffusion without the training tools that it would bring:
pip install --no-deps k-diffusion==0.1.1.post1. Run it from anywhere: python tests/oracle/samplers.py
"""

import functools
import importlib
import importlib.util
import itertools
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ["HF_HUB_OFFLINE"] = "1"

import diffusers
import numpy as np
import torch
from drawing import SCHEDULERS, BrownianPath, seed_brownian_paths

HERE = Path(__file__).parent
SEED = 7
SHAPE = (1, 4, 2, 2)
# The finished latent that image to image starts from, and how much of it a mask keeps.
PICTURE = 0.8
KEPT = 0.25
EVEN = ("leading", "trailing", "linspace")
UNEVEN = ("karras", "exponential")
DISTILLED = ("lcm", "tcd")
K_DIFFUSION = {
    "euler-a": "sample_euler_ancestral",
    "heun": "sample_heun",
    "lms": "sample_lms",
    "dpm++2m-sde": "sample_dpmpp_2m_sde",
    "dpm++sde": "sample_dpmpp_sde",
}


class Case(NamedTuple):
    sampler: str
    schedule: str
    prediction: str
    steps: int
    span: str = "linspace"
    steps_offset: int = 1
    set_alpha_to_one: int = 0
    betas: str = "scaled_linear"
    zero_snr: int = 0
    distilled_steps: int = 50
    # These three are unset when negative.
    eta: float = -1
    strength: float = -1
    hand_over: float = -1
    masked: int = 0
    oracle: str = "diffusers"


def schedules_of(sampler: str) -> tuple[str, ...]:
    return ("lcm",) if sampler in DISTILLED else EVEN if sampler in ("ddim", "pndm") else EVEN + UNEVEN


def whole_runs() -> Iterator[Case]:
    for sampler in SCHEDULERS:
        # 48 steps put trailing timesteps on ties that only NumPy's own arithmetic breaks its way.
        runs = (("eps", 1), ("v", 2), ("eps", 4), ("v", 7), ("eps", 20), ("v", 48))
        for schedule, (prediction, steps) in itertools.product(schedules_of(sampler), runs):
            yield Case(sampler, schedule, prediction, steps)
        if sampler in DISTILLED:
            yield Case(sampler, "lcm", "eps", 6, distilled_steps=30)
            yield Case(sampler, "lcm", "v", 6, zero_snr=1)
            continue
        yield Case(sampler, "leading", "eps", 6, steps_offset=0, set_alpha_to_one=1)
        yield Case(sampler, "trailing", "v", 6, betas="linear")
        if "karras" in schedules_of(sampler):
            yield from (Case(sampler, "karras", "eps", 6, span=span) for span in ("leading", "trailing"))
        for schedule, steps in (("trailing", 6), ("karras", 12)):
            if sampler != "heun" and schedule in schedules_of(sampler):
                yield Case(sampler, schedule, "v", steps, zero_snr=1)
    for sampler, eta in (("ddim", 0.5), ("ddim", 1), ("tcd", 0), ("tcd", 1)):
        yield Case(sampler, schedules_of(sampler)[0], "eps", 7, eta=eta)


def partial_runs() -> Iterator[Case]:
    for sampler in SCHEDULERS:
        run = Case(sampler, schedules_of(sampler)[0], "eps", 10)
        # diffusers starts LMS with the weights of slopes that it does not have, and its masks take the middle of a
        # step of DPM++ SDE for the end.
        for strength in (1,) if sampler == "lms" else (0.1, 0.65, 0.9, 1):
            yield run._replace(strength=strength)
        if sampler != "dpm++sde":
            yield run._replace(strength=1 if sampler == "lms" else 0.65, masked=1)
        # It hands over in the middle of a step of two passes.
        if sampler not in ("lms", "heun", "dpm++sde", "pndm"):
            yield run._replace(hand_over=0.6)


def k_diffusion_runs() -> Iterator[Case]:
    for sampler in K_DIFFUSION:
        run = Case(sampler, "trailing", "eps", 10, oracle="k-diffusion")
        yield from (run, run._replace(strength=0.65))
        if sampler in ("lms", "heun", "dpm++sde"):
            yield run._replace(hand_over=0.6)
        if sampler not in ("lms", "heun"):
            yield from (run._replace(eta=eta) for eta in (0, 0.6))
    yield Case("heun", "trailing", "v", 20, zero_snr=1, oracle="k-diffusion")


def make_scheduler(case: Case) -> Any:
    config = {
        "beta_start": 0.00085,
        "beta_end": 0.012,
        "beta_schedule": case.betas,
        "prediction_type": "epsilon" if case.prediction == "eps" else "v_prediction",
        "timestep_spacing": case.schedule if case.schedule in EVEN else case.span,
        "use_karras_sigmas": case.schedule == "karras",
        "use_exponential_sigmas": case.schedule == "exponential",
        "steps_offset": case.steps_offset,
        "set_alpha_to_one": bool(case.set_alpha_to_one),
        "rescale_betas_zero_snr": bool(case.zero_snr),
        "original_inference_steps": case.distilled_steps,
        "algorithm_type": "sde-dpmsolver++" if case.sampler == "dpm++2m-sde" else "dpmsolver++",
        "clip_sample": False,
        "skip_prk_steps": True,
    }
    scheduler = getattr(diffusers, SCHEDULERS[case.sampler]).from_config(config)
    if case.zero_snr and case.sampler in ("lms", "dpm++sde", "pndm"):
        # These lack the setting, so they are given the table of one that has it.
        lender = make_scheduler(case._replace(sampler="euler"))
        scheduler.alphas_cumprod = lender.alphas_cumprod.clone()
        if case.sampler == "pndm":
            scheduler.alphas_cumprod[-1] = 1e-12
    scheduler.set_timesteps(case.steps)
    if case.sampler == "euler-a" and case.schedule in UNEVEN:
        # diffusers has no such pair. It means ancestral steps between the levels that Euler visits.
        euler = make_scheduler(case._replace(sampler="euler"))
        scheduler.sigmas, scheduler.timesteps = euler.sigmas, euler.timesteps
    return scheduler


def toy_model(latent: Any, timestep: float) -> Any:
    """Smooth in the latent, and sensitive to a timestep that is out by one. The C++ test has the same."""
    return 0.7 * latent + 0.3 * torch.sin(latent + timestep / 10)


def parts_of(case: Case, timesteps: Any, order: int) -> list[tuple[int, int]]:
    """Where each part of the run starts and ends, as diffusers' pipelines work it out."""
    if case.hand_over >= 0:
        passes = int((timesteps >= round(1000 - case.hand_over * 1000)).sum())
        return [(0, passes), (passes, len(timesteps))]
    skipped = case.steps - int(case.steps * case.strength) if case.strength >= 0 else 0
    return [(skipped * order, len(timesteps))]


def sample_with_diffusers(case: Case, noise: Any, generator: Any) -> Any:
    extra: dict[str, Any] = {"eta": case.eta} if case.eta >= 0 else {}
    if case.sampler in ("euler-a", "dpm++2m-sde", "ddim", *DISTILLED):
        extra["generator"] = generator
    seed_brownian_paths(generator)
    picture = torch.full(SHAPE, PICTURE)
    scheduler = make_scheduler(case)
    latent = noise * scheduler.init_noise_sigma
    for first, end in parts_of(case, scheduler.timesteps, scheduler.order):
        scheduler = make_scheduler(case)
        timesteps = scheduler.timesteps[first:end]
        if hasattr(scheduler, "set_begin_index"):
            scheduler.set_begin_index(first)
        if case.strength >= 0:
            latent = scheduler.add_noise(picture, noise, timesteps[:1])
        for done, timestep in enumerate(timesteps, 1):
            prediction = toy_model(scheduler.scale_model_input(latent, timestep), float(timestep))
            latent = scheduler.step(prediction, timestep, latent, **extra).prev_sample
            if case.masked:
                following = timesteps[done : done + 1]
                latent = latent.lerp(
                    scheduler.add_noise(picture, noise, following) if len(following) else picture, KEPT
                )
    return latent


@functools.cache
def k_diffusion_samplers() -> Any:
    """Without the rest of the package, which imports training and reporting tools."""
    spec = importlib.util.find_spec("k_diffusion")
    assert spec is not None
    package = sys.modules["k_diffusion"] = importlib.util.module_from_spec(spec)
    vars(package)["utils"] = types.SimpleNamespace(append_dims=lambda sigma, _: sigma)
    return importlib.import_module("k_diffusion.sampling")


def sample_with_k_diffusion(case: Case, noise: Any, generator: Any) -> Any:
    euler = make_scheduler(case._replace(sampler="euler"))
    log_sigmas = ((1 - euler.alphas_cumprod) / euler.alphas_cumprod).sqrt().log().numpy()

    def denoise(latent: Any, sigma: Any) -> Any:
        timestep = np.interp(np.log(float(sigma)), log_sigmas, np.arange(1000))
        scale = 1 / (sigma**2 + 1).sqrt()
        prediction = toy_model(scale * latent, float(timestep))
        return (
            latent - sigma * prediction if case.prediction == "eps" else scale * (scale * latent - sigma * prediction)
        )

    extra: dict[str, Any] = {"eta": case.eta} if case.eta >= 0 else {}
    if case.sampler not in ("heun", "lms"):
        extra["noise_sampler"] = BrownianPath(SHAPE, generator)
    latent = noise * ((euler.sigmas[0] ** 2 + 1).sqrt() if case.sampler == "dpm++2m-sde" else euler.sigmas[0])
    for first, end in parts_of(case, euler.timesteps, 1):
        if case.strength >= 0:
            latent = PICTURE + euler.sigmas[first] * noise
        sigmas = euler.sigmas[first : end + 1]
        if case.zero_snr:
            # Our Heun leaves pure noise by Euler's method.
            latent, sigmas = k_diffusion_samplers().sample_euler(denoise, latent, sigmas[:2], disable=True), sigmas[1:]
        sampler = getattr(k_diffusion_samplers(), K_DIFFUSION[case.sampler])
        latent = sampler(denoise, latent, sigmas, disable=True, **extra)
    return latent


def sample(case: Case) -> Any:
    generator = torch.Generator("cpu").manual_seed(SEED)
    noise = torch.randn(SHAPE, generator=generator)
    oracle = sample_with_diffusers if case.oracle == "diffusers" else sample_with_k_diffusion
    return oracle(case, noise, generator).flatten()


def numbers(values: Any) -> str:
    return " ".join(f"{value:.7g}" for value in values.tolist())


def noise_lines() -> Iterator[str]:
    for seed, size in ((0, 16), (42, 16384), (1, 252), (2**32 + 5, 20), (3, 12), (4, 3)):
        generator = torch.Generator("cpu").manual_seed(seed)
        first, second = (torch.randn(size, generator=generator) for _ in range(2))
        yield f"{seed} {size} {numbers(torch.cat([first[:3], first[-3:], second[:3], second[-3:]]))}"


def main() -> None:
    diffusers.logging.set_verbosity_error()
    made_by = f"# Written by samplers.py with diffusers {diffusers.__version__} and torch {torch.__version__}.\n"
    cases = itertools.chain(whole_runs(), partial_runs(), k_diffusion_runs())
    rows = "".join(f"{' '.join(map(str, case))} {numbers(sample(case)[:4])}\n" for case in cases)
    (HERE / "samplers.txt").write_text(f"{made_by}# {' '.join(Case._fields)}, then the final latent's start\n{rows}")
    rows = "".join(f"{line}\n" for line in noise_lines())
    (HERE / "noise.txt").write_text(f"{made_by}# seed size, then three numbers from each end of two draws\n{rows}")


if __name__ == "__main__":
    main()
