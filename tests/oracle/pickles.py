"""Writes pickles/: small files from torch.save, each with a safetensors twin that holds the tensors we should read.

Needs torch, numpy and safetensors. Run it from anywhere: python tests/oracle/pickles.py
"""

import argparse
import collections
import sys
import types
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).resolve().parent / "pickles"
FORMS: dict[str, dict[str, Any]] = {
    "zip": {},
    "legacy": {"_use_new_zipfile_serialization": False},
    "protocol-5": {"pickle_protocol": 5},
}
DTYPES = "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16 int8 uint8 bool"


class ModelCheckpoint:
    """Stands in for Lightning's callback, whose class is a key in the original Stable Diffusion files."""

    __module__ = "pytorch_lightning.callbacks.model_checkpoint"


class Subclass(torch.Tensor):
    pass


class Greeting:
    """Python would print as it unpickled this."""

    def __reduce__(self) -> tuple[Any, ...]:
        return print, ("this pickle ran",)


def views() -> dict[str, torch.Tensor]:
    base = torch.arange(120, dtype=torch.float16)
    annotated = torch.nn.Parameter(torch.randn(2))
    annotated.note = "has state"
    return {name: (9 * torch.rand(2, 3)).to(getattr(torch, name)) for name in DTYPES.split()} | {
        "base": base,
        "tied": base,
        "offset": base[100:106].view(2, 3),
        "transposed": base.view(10, 12).t(),
        "stepped": base.view(4, 5, 6)[1:, ::2, 1::3],
        "expanded": base[:5].expand(3, 5),
        "channels_last": torch.randn(2, 3, 2, 2).to(memory_format=torch.channels_last),
        "scalar": base[7],
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(torch.randn(3)),
        "annotated": annotated,
        "subclass": torch.randn(2).as_subclass(Subclass),
        "вес": torch.ones(1),
    }


def checkpoint(weights: dict[str, torch.Tensor]) -> dict[str, Any]:
    """What training leaves round the weights."""
    state = collections.OrderedDict(weights)
    vars(state)["_metadata"] = {"": {"version": 1}}
    loop: dict[str, Any] = {"sets": [{1, 2}, frozenset({3})], "bytes": (b"\xff\0", bytearray(3)), "long": "x" * 1100}
    loop["loop"] = loop
    return {
        "epoch": 6,
        "global_step": 2**33 + 875000,
        "offset": -3,
        "pytorch-lightning_version": "1.4.2",
        "state_dict": state,
        "callbacks": {ModelCheckpoint: {"best": torch.tensor(0.1), "score": np.float64(0.5), "seed": 2**70}},
        "optimizer_states": [{"state": {0: {"exp_avg": torch.zeros(3, dtype=torch.complex64)}}, "lr": 1e-4}],
        "hyper_parameters": argparse.Namespace(shape=np.arange(3), queue=collections.deque([1]), other=Greeting()),
        "loops": loop,
    }


def write(name: str, saved: Any, expected: dict[str, torch.Tensor] | None, forms: tuple[str, ...] = ("zip",)) -> None:
    for form in forms:
        torch.save(saved, FOLDER / f"{name}.{form}.pt", **FORMS[form])
    if expected is not None:
        plain = {
            key: tensor.detach().as_subclass(torch.Tensor).contiguous().clone() for key, tensor in expected.items()
        }
        save_file(plain, FOLDER / f"{name}.safetensors")


def zip_again(source: str, target: str, compression: int) -> None:
    with zipfile.ZipFile(FOLDER / source) as old, zipfile.ZipFile(FOLDER / target, "w", compression) as new:
        new.comment = b"a comment"
        for member in old.namelist():
            new.writestr(member, old.read(member))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    # Pickling a class looks it up by name.
    for module in ("pytorch_lightning", ModelCheckpoint.__module__):
        sys.modules[module] = types.ModuleType(module)
    vars(sys.modules[ModelCheckpoint.__module__])["ModelCheckpoint"] = ModelCheckpoint

    weights = views()
    write("checkpoint", checkpoint(weights), weights, tuple(FORMS))

    vector, token = torch.nn.Parameter(torch.randn(2, 4)), torch.tensor(265)
    embedding = {"string_to_token": {"*": token}, "string_to_param": torch.nn.ParameterDict({"*": vector})}
    write("embedding", embedding | {"name": "ink"}, {"string_to_token.*": token, "string_to_param.*": vector})

    raw, averaged = {"conv.weight": torch.randn(2)}, {"conv.weight": torch.randn(2)}
    write("upscaler", {"params": raw, "params_ema": averaged}, averaged, ("zip", "legacy"))
    write("merged", {"state_dict": averaged | {"state_dict": raw}}, averaged)
    write("bare", vector, {"": vector})
    module = torch.nn.Sequential(torch.nn.Linear(2, 1), torch.nn.BatchNorm1d(1))
    write("module", module, module.state_dict())

    write("complex", {"a": torch.zeros(1, dtype=torch.complex64)}, None)
    write("sparse", {"a": torch.zeros(1).to_sparse()}, None)
    write("negated", {"a": torch.ones(1, dtype=torch.complex64).conj().imag}, None)
    write("tensorless", {"a": Greeting()}, None)

    zip_again("upscaler.zip.pt", "upscaler.deflated.pt", zipfile.ZIP_DEFLATED)
    # With its limit lowered, zipfile writes the records of an archive past 4 GB.
    vars(zipfile)["ZIP64_LIMIT"] = 4
    zip_again("upscaler.zip.pt", "upscaler.zip64.pt", zipfile.ZIP_STORED)


if __name__ == "__main__":
    main()
