"""Writes samplers.txt and noise.txt: what diffusers' schedulers and torch's CPU generator give.

Needs torch and diffusers. Run it from anywhere: python tests/oracle/samplers.py
"""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ["HF_HUB_OFFLINE"] = "1"

import diffusers
import torch

HERE = Path(__file__).parent
SEED = 7
SCHEDULERS = {
    "euler": diffusers.EulerDiscreteScheduler,
    "euler-a": diffusers.EulerAncestralDiscreteScheduler,
    "dpm++2m": diffusers.DPMSolverMultistepScheduler,
    "ddim": diffusers.DDIMScheduler,
    "pndm": diffusers.PNDMScheduler,
}
EVEN = ("leading", "trailing", "linspace")
UNEVEN = ("karras", "exponential")


class Case(NamedTuple):
    sampler: str
    schedule: str
    prediction: str
    steps: int
    span: str = "linspace"
    steps_offset: int = 1
    set_alpha_to_one: int = 0
    betas: str = "scaled_linear"


def cases() -> Iterator[Case]:
    for sampler, schedule in itertools.product(SCHEDULERS, EVEN + UNEVEN):
        if sampler in ("ddim", "pndm") and schedule in UNEVEN:
            continue
        # 48 steps put trailing timesteps on ties that only NumPy's own arithmetic breaks its way.
        for prediction, steps in (("eps", 1), ("v", 2), ("eps", 4), ("v", 7), ("eps", 20), ("v", 48)):
            yield Case(sampler, schedule, prediction, steps)
    for sampler, span in itertools.product(("euler", "euler-a", "dpm++2m"), ("leading", "trailing")):
        yield Case(sampler, "karras", "eps", 6, span=span)
    for sampler in SCHEDULERS:
        yield Case(sampler, "leading", "eps", 6, steps_offset=0, set_alpha_to_one=1)
        yield Case(sampler, "trailing", "v", 6, betas="linear")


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
        "clip_sample": False,
        "skip_prk_steps": True,
    }
    scheduler = SCHEDULERS[case.sampler].from_config(config)
    scheduler.set_timesteps(case.steps)
    if case.sampler == "euler-a" and case.schedule in UNEVEN:
        # diffusers has no such pair. It means ancestral steps between the levels that Euler visits.
        euler = make_scheduler(case._replace(sampler="euler"))
        scheduler.sigmas, scheduler.timesteps = euler.sigmas, euler.timesteps
    return scheduler


def toy_model(latent: Any, timestep: float) -> Any:
    """Smooth in the latent, and sensitive to a timestep that is out by one. The C++ test has the same."""
    return 0.7 * latent + 0.3 * torch.sin(latent + timestep / 10)


def sample(case: Case) -> Any:
    scheduler = make_scheduler(case)
    generator = torch.Generator("cpu").manual_seed(SEED)
    latent = torch.randn(1, 4, 2, 2, generator=generator) * scheduler.init_noise_sigma
    extra = {"generator": generator} if case.sampler == "euler-a" else {}
    for timestep in scheduler.timesteps:
        prediction = toy_model(scheduler.scale_model_input(latent, timestep), float(timestep))
        latent = scheduler.step(prediction, timestep, latent, **extra).prev_sample
    return latent.flatten()


def numbers(values: Any) -> str:
    return " ".join(f"{value:.7g}" for value in values.tolist())


def noise_lines() -> Iterator[str]:
    for seed, size in ((0, 16), (42, 16384), (1, 252), (2**32 + 5, 20), (3, 12), (4, 3)):
        generator = torch.Generator("cpu").manual_seed(seed)
        first, second = (torch.randn(size, generator=generator) for _ in range(2))
        yield f"{seed} {size} {numbers(torch.cat([first[:3], first[-3:], second[:3], second[-3:]]))}"


def main() -> None:
    made_by = f"# Written by samplers.py with diffusers {diffusers.__version__} and torch {torch.__version__}.\n"
    rows = "".join(f"{' '.join(map(str, case))} {numbers(sample(case)[:4])}\n" for case in cases())
    (HERE / "samplers.txt").write_text(f"{made_by}# {' '.join(Case._fields)}, then the final latent's start\n{rows}")
    rows = "".join(f"{line}\n" for line in noise_lines())
    (HERE / "noise.txt").write_text(f"{made_by}# seed size, then three numbers from each end of two draws\n{rows}")


if __name__ == "__main__":
    main()
