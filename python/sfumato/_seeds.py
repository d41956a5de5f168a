"""A seed for each image, from `seed` or from torch's generators."""

import hashlib
from collections.abc import Sequence
from typing import Protocol, SupportsIndex, runtime_checkable

from sfumato import _checks, _native
from sfumato._listener import warn
from sfumato.errors import InputError

_SEEDS = 2**64


@runtime_checkable
class Generator(Protocol):
    """As much of `torch.Generator` as is needed. Its `device` and `manual_seed` are used if it has them."""

    def initial_seed(self) -> int: ...


def _seed(value: object) -> int:
    seed = -1 if value is None else _checks.whole("seed", value, -1, _SEEDS - 1)
    return _native.random_seed() if seed == -1 else seed


def _draw_from(generator: Generator) -> int:
    seed = _checks.whole("the generator's seed", generator.initial_seed(), -_SEEDS // 2, _SEEDS - 1) % _SEEDS
    if hasattr(generator, "manual_seed"):
        # As in diffusers, its next use must give another picture. The seed after this one may be a neighbour's.
        generator.manual_seed(int.from_bytes(hashlib.sha256(seed.to_bytes(8)).digest()[:4]))
    return seed


def _rng_of(generators: Sequence[Generator]) -> str:
    kinds = {str(getattr(generator, "device", "cpu")).partition(":")[0] for generator in generators}
    if len(kinds) > 1:
        raise InputError("the generators are on several kinds of device. Make them all on one.")
    (kind,) = kinds
    if kind not in ("cpu", "cuda"):
        warn(f"Sfumato lacks the noise of a generator on {kind}, and uses that of one on the CPU.")
    return "cuda" if kind == "cuda" else ""


def choose(
    seed: SupportsIndex | Sequence[SupportsIndex] | None, generator: Generator | Sequence[Generator] | None, images: int
) -> tuple[list[int], str]:
    """The seeds, and the `rng` that the generators stand for."""
    if seed is not None and generator is not None:
        raise InputError("seed and generator are both given. Leave one out.")
    name = "seed" if generator is None else "generator"
    given = _checks.as_list(seed if generator is None else generator)
    _checks.one_for_each(name, given, images, "image")
    if generator is None:
        seeds, rng = [_seed(each) for each in given], ""
    else:
        generators = [each for each in given if isinstance(each, Generator)]
        if len(generators) < len(given):
            raise InputError("generator must be a torch.Generator, or a list of them. Give a number as seed.")
        rng = _rng_of(generators)
        seeds = [_draw_from(each) for each in generators]
    return (seeds if len(seeds) == images else [(seeds[0] + index) % _SEEDS for index in range(images)]), rng


def runs_of(seeds: Sequence[int]) -> list[tuple[int, int]]:
    """The first and the length of each run of seeds that count up, since one request can draw those."""
    runs: list[tuple[int, int]] = []
    for seed in seeds:
        if runs and seed == sum(runs[-1]):
            runs[-1] = (runs[-1][0], runs[-1][1] + 1)
        else:
            runs.append((seed, 1))
    return runs
