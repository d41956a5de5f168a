"""How a cluster is divided among workers."""

from collections.abc import Sequence
from dataclasses import dataclass

from sfumato.errors import InputError, ResourceError


@dataclass(frozen=True)
class Node:
    id: str
    cpus: int
    gpus: int


@dataclass(frozen=True)
class Place:
    """What one worker reserves, and on which node if that matters. Zero threads is as many as its machine has."""

    threads: int = 0
    cpus: int = 0
    gpus: int = 0
    node: str | None = None


def places_in(nodes: Sequence[Node], device: str, workers: int | None, threads: int | None) -> list[Place]:
    """By default a worker for each GPU, or else for each node, since every worker holds a whole model."""
    device, gpus = device.lower(), sum(node.gpus for node in nodes)
    if device.startswith("cuda:"):
        raise InputError("Ray gives each worker a GPU. Give --device cuda, and choose with CUDA_VISIBLE_DEVICES.")
    if device == "cuda" and not gpus and not workers:
        raise ResourceError("Ray knows of no GPU. Give --device cpu, or --workers if the cluster will grow.")
    if device == "cuda" or (gpus and device in ("", "auto")):
        return [Place(threads or 0, gpus=1)] * (workers or gpus)

    if workers and threads:
        return [Place(threads, threads)] * workers
    nodes = [node for node in nodes if node.cpus >= (threads or 1)]
    if not nodes:
        advice = "Give fewer --threads, or give both that and --workers if the cluster will grow."
        raise ResourceError(f"no node has the CPUs for a worker of {threads or 1} threads. {advice}")
    if threads:
        return [Place(threads, threads)] * sum(node.cpus // threads for node in nodes)

    shares = dict.fromkeys(nodes, 0 if workers else 1)
    for _ in range(min(workers or 0, sum(node.cpus for node in nodes))):
        shares[max(nodes, key=lambda node: node.cpus / (shares[node] + 1))] += 1
    return [
        Place(node.cpus // share, node.cpus // share, node=node.id)
        for node, share in shares.items()
        for _ in range(share)
    ]
