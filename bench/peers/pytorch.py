"""diffusers on eager PyTorch, in the channels-last layout."""

import torch

from bench.peers import networks
from bench.peers.timing import Network, measure_networks
from bench.workload import Measurement, Workload


def prepare(workload: Workload) -> None:
    networks.save_references(workload)


def measure(workload: Workload) -> Measurement:
    torch.set_num_threads(workload.threads)

    def load(name: str) -> Network:
        module = networks.load(workload, name).to(memory_format=torch.channels_last)
        return lambda inputs: module(*map(torch.from_numpy, inputs))[0].numpy()

    with torch.inference_mode():
        return measure_networks(workload, torch.__version__, load)
