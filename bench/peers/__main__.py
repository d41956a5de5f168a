"""Prepares or measures one peer: `python -m bench.peers prepare|measure PEER WORKLOAD_AS_JSON`."""

import contextlib
import dataclasses
import importlib
import json
import sys

from bench.workload import Workload


def main() -> None:
    action, name, text = sys.argv[1:]
    workload = Workload.from_json(text)
    if action == "prepare":
        # First, because it needs conda's C++ library, and pip's packages would load the system's older one.
        importlib.import_module("torch")
    with contextlib.redirect_stdout(sys.stderr):
        # Only this peer is imported, so that no other counts towards its memory.
        measurement = getattr(importlib.import_module(f"bench.peers.{name}"), action)(workload)
    if measurement:
        print(json.dumps(dataclasses.asdict(measurement)))


if __name__ == "__main__":
    main()
