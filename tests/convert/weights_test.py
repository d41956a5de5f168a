"""What is left out, changed or baked in."""

import io
import json
import pickle
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from converting import OUTPUTS, STORED, UNET, VAE, assert_same_tensors, psnr, tensors_of, weights_of

FIRST_FILTER = UNET + "input_blocks.0.0.weight"


def save_as_torch_would(tensors, path, monkeypatch):
    """A zip archive with a pickle that names PyTorch's functions, for which stand-ins do."""
    torch = types.ModuleType("torch")
    utils = types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    utils._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    for module in (torch, utils):
        monkeypatch.setitem(sys.modules, module.__name__, module)

    class Pickler(pickle.Pickler):
        def reducer_override(self, value):
            if not isinstance(value, np.ndarray):
                return NotImplemented
            strides = tuple(stride // value.itemsize for stride in value.strides)
            return utils._rebuild_tensor_v2, (memoryview(value), 0, value.shape, strides, False, {})

        def persistent_id(self, value):
            if not isinstance(value, memoryview):
                return None
            key = str(len(archive.namelist()))
            archive.writestr(f"archive/data/{key}", value.tobytes())
            return "storage", torch.FloatStorage, key, "cpu", value.nbytes // value.itemsize

    with zipfile.ZipFile(path, "w") as archive:
        program = io.BytesIO()
        Pickler(program, protocol=2).dump({"global_step": 1000, "state_dict": tensors})
        archive.writestr("archive/data.pkl", program.getvalue())


def types_in(file):
    return {tensor["dtype"] for _, tensor in safetensors.deserialize(file.read_bytes())}


def test_a_training_checkpoint_loses_its_ema_weights_and_half_its_precision(sfumato, seeded, monkeypatch):
    weights = weights_of(seeded("small-sd1"))
    wide = {name: tensor.astype(np.float32) for name, tensor in weights.items()}
    averages = {"model_ema." + name[6:].replace(".", ""): -wide[name] for name in wide if name.startswith(UNET)}
    save_as_torch_would(wide | averages | {"betas": np.ones(1000, np.float32)}, "full.ckpt", monkeypatch)
    assert "ema" in sfumato.ask("inspect", "full.ckpt")["parts"]

    assert types_in(sfumato.convert("full.ckpt", *OUTPUTS["file"])) == {"F32"}
    pruned = sfumato.convert("full.ckpt", "--weights", "f16", *OUTPUTS["file"])
    assert types_in(pruned) == {"F16"}
    assert_same_tensors(tensors_of(pruned), weights)


@pytest.mark.parametrize("output", OUTPUTS)
def test_narrowing_rounds_to_the_nearest(sfumato, output):
    tensors = tensors_of(STORED / "model.safetensors")
    # Exactly between two bf16s, twice, and then nearer to the upper of two f16s and of two bf16s.
    numbers = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 0.75 * 2**-10]
    tensors[FIRST_FILTER] = np.resize(np.float32(numbers), tensors[FIRST_FILTER].shape)
    safetensors.numpy.save_file(tensors, "source.safetensors")
    name = "unet/diffusion_pytorch_model.safetensors:conv_in.weight" if output == "folder" else FIRST_FILTER
    for weights, expected in {
        "f32": numbers,
        "f16": [*numbers[:2], 1 + 2**-8 + 2**-10],
        "bf16": [1, 1 + 2**-6, 1 + 2**-7],
    }.items():
        written = sfumato.convert("source.safetensors", "--precision", weights, *OUTPUTS[output])
        assert tensors_of(written)[name].ravel()[:3].tolist() == expected


def test_tensors_of_mixed_types_keep_them_and_are_aligned(sfumato):
    tensors = weights_of(STORED / "model.safetensors")
    # After its three f16s, an f32 would be out of line.
    odd = VAE + "decoder.conv_out.bias"
    mixed = {name: tensor if name == odd else tensor.astype(np.float32) for name, tensor in tensors.items()}
    safetensors.numpy.save_file(mixed, "source.safetensors")
    written = sfumato.convert("source.safetensors", *OUTPUTS["file"]).read_bytes()
    start = 8 + int.from_bytes(written[:8], "little")
    wide = [entry for entry in json.loads(written[8:start]).values() if entry.get("dtype") == "F32"]
    assert len(wide) == len(mixed) - 1
    assert all((start + entry["data_offsets"][0]) % 4 == 0 for entry in wide)


@pytest.mark.parametrize(("weights", "number"), [("f16", 1e5), ("bf16", np.nan), ("q8", np.inf), ("q4", 1e9)])
def test_a_number_that_would_not_be_finite_is_refused(sfumato, seeded, weights, number):
    tensors = tensors_of(seeded("small-sd1"))
    name = UNET + "middle_block.1.transformer_blocks.0.attn1.to_q.weight"
    tensors[name] = tensors[name].astype(np.float32)
    tensors[name][3, 5] = number
    safetensors.numpy.save_file(tensors, "source.safetensors")
    message = sfumato.refusal("convert", "-m", "source.safetensors", "--weights", weights, *OUTPUTS["gguf"])
    assert f'tensor "{name}" is not finite as {weights}' in message
    assert not Path("out.gguf").exists()


def test_a_vae_is_baked_in(sfumato, seeded):
    other = weights_of(seeded("small-sd1", "--seed", "1"))
    vae = {name: tensor for name, tensor in other.items() if name.startswith(VAE)}
    safetensors.numpy.save_file({name.removeprefix(VAE): tensor for name, tensor in vae.items()}, "vae.safetensors")
    baked = sfumato.convert(seeded("small-sd1"), "--vae", "vae.safetensors", *OUTPUTS["file"])
    assert_same_tensors(weights_of(baked), weights_of(seeded("small-sd1")) | vae)


def test_a_tiny_vae_is_baked_in(sfumato, seeded):
    flags = ["--vae", seeded("small-taesd")]
    expected = sfumato.draw(seeded("small-sd1"), *flags)
    for output in OUTPUTS.values():
        assert np.array_equal(sfumato.draw(sfumato.convert(seeded("small-sd1"), *flags, *output)), expected), output


def test_a_lora_adds_its_product_to_a_weight(sfumato, seeded):
    module = "middle_block.1.transformer_blocks.0.attn1.to_q"
    expected = weights_of(seeded("small-sd1"))
    down, up = np.random.default_rng(0).integers(-4, 5, (2, 2, 96)).astype(np.float16) / 16
    factors = {"lora_down.weight": down, "lora_up.weight": up.T.copy(), "alpha": np.array(1, np.float16)}
    key = "lora_unet_" + module.replace(".", "_")
    safetensors.numpy.save_file({f"{key}.{name}": tensor for name, tensor in factors.items()}, "ink.safetensors")
    name = f"{UNET}{module}.weight"
    expected[name] = (expected[name] + 0.5 * (1 / 2) * np.float32(up.T) @ np.float32(down)).astype(np.float16)

    baked = sfumato.convert(seeded("small-sd1"), "--lora", "ink.safetensors:0.5", *OUTPUTS["file"])
    assert types_in(baked) == {"F16"}
    assert_same_tensors(weights_of(baked), expected)


def test_baked_loras_draw_as_they_do_when_given(sfumato, seeded):
    model = seeded("small-sdxl")
    flags = ["--lora", f"{seeded('small-sdxl', '--lora', 'kohya')}:0.7"]
    flags += ["--lora", f"{seeded('small-sdxl', '--lora', 'locon')}:-0.3"]
    expected = sfumato.draw(model, *flags)
    assert psnr(sfumato.draw(model), expected) < 30
    for output in OUTPUTS.values():
        assert psnr(sfumato.draw(sfumato.convert(model, *flags, *output)), expected) > 50, output


def test_a_baked_lcm_lora_leaves_its_preset(sfumato, seeded):
    Path("lcm-lora.safetensors").symlink_to(seeded("small-sd1", "--lora", "kohya"))
    baked = sfumato.convert(seeded("small-sd1"), "--lora", "lcm-lora.safetensors", *OUTPUTS["file"])
    assert sfumato.facts(baked)["preset"] == "lcm"


def test_a_lora_for_another_family_is_refused(sfumato, seeded):
    lora = seeded("small-sdxl", "--lora", "kohya")
    assert lora.name in sfumato.refusal("convert", "-m", seeded("small-sd1"), "--lora", lora, *OUTPUTS["file"])
    assert not Path("out.safetensors").exists()
