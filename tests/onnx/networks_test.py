"""Each network, in each dialect, against what transformers and diffusers made of the same weights."""

import numpy as np
import onnx
import onnxruntime
import pytest
from exported import (
    CUDA,
    CUDA_F32,
    DIRECTML,
    DIRECTML_F32,
    HALF,
    PLAIN,
    distance,
    flags_id,
    planar,
    references,
    session_options,
    unet_inputs,
)
from sampling import encode

# Outputs have a size of about one.
WIDE_TOLERANCE = 5e-5
HALF_TOLERANCE = 2e-2

FAMILIES = [
    *((name, PLAIN) for name in ("small-sd1", "small-sd2", "small-sdxl", "small-odd")),
    *(("small-sd1", flags) for flags in (HALF, DIRECTML, CUDA)),
    ("small-sd2", DIRECTML_F32),
    ("small-sdxl", CUDA),
    ("small-sdxl", CUDA_F32),
    ("small-odd", CUDA_F32),
]
VARIANTS = ["small-sd1-inpaint", "small-sd1-lcm", "small-sd1-tiny", "small-sdxl-refiner", "small-sdxl-ssd"]
each_family = pytest.mark.parametrize(("name", "flags"), FAMILIES, ids=flags_id)


def tolerance(flags):
    return HALF_TOLERANCE if flags in (HALF, DIRECTML, CUDA) else WIDE_TOLERANCE


@each_family
def test_the_checker_passes_every_network(export, name, flags):
    model = export(name, *flags)
    second = ["text_encoder_2"] if "sdxl" in name else []
    assert model.networks() == ["text_encoder", *second, "unet", "vae_decoder", "vae_encoder"]
    for network in model.networks():
        onnx.checker.check_model(model.path(network), full_check=True)


@each_family
def test_text_encoders(export, name, flags):
    tensors = references(f"models/{name}")
    outputs = encode(export(name, *flags), [tensors[key] for key in sorted(tensors) if key.startswith("text.tokens")])
    context = outputs["encoder_hidden_states"][:, tensors["text.kept"]]
    assert distance(context, tensors["text.context"]) < tolerance(flags)
    if "text.pooled" in tensors:
        assert distance(outputs["text_embeds"], tensors["text.pooled"]) < tolerance(flags)


@pytest.mark.parametrize("flags", [PLAIN, DIRECTML], ids=flags_id)
def test_a_text_encoder_takes_any_batch_and_fewer_tokens(export, flags):
    tensors = references("models/small-sd1")
    ids = tensors["text.tokens.0"][[0, 0, 0], :8]
    outputs = export("small-sd1", *flags).run("text_encoder", input_ids=ids)
    assert list(outputs) == ["last_hidden_state", "pooler_output"]
    expected = tensors["text.context"][[0, 0, 0], :5]
    assert distance(outputs["last_hidden_state"][:, tensors["text.kept"][:5]], expected) < tolerance(flags)
    # The first end token is the sixth, and the rest are padding.
    assert distance(outputs["pooler_output"], expected[:, 2]) < tolerance(flags)


@pytest.mark.parametrize(("name", "flags"), [*FAMILIES, *((name, PLAIN) for name in VARIANTS)], ids=flags_id)
def test_unet_at_an_odd_size_and_between_two_timesteps(export, name, flags):
    model, tensors = export(name, *flags), references(f"models/{name}")
    outputs = model.run("unet", **unet_inputs(tensors, model.json("unet/config.json")))
    assert distance(outputs["out_sample"], planar(tensors["unet.output"])) < tolerance(flags)


@pytest.mark.parametrize("flags", [PLAIN, CUDA_F32], ids=flags_id)
@pytest.mark.parametrize("rows", [[1], [1, 0, 1]], ids=len)
def test_unet_takes_any_batch_and_a_list_of_one_timestep(export, flags, rows):
    model, tensors = export("small-sdxl", *flags), references("models/small-sdxl")
    inputs = unet_inputs(tensors, model.json("unet/config.json"))
    inputs = {name: values.reshape(1) if name == "timestep" else values[rows] for name, values in inputs.items()}
    assert distance(model.run("unet", **inputs)["out_sample"], planar(tensors["unet.output"])[rows]) < WIDE_TOLERANCE


def test_unet_takes_a_timestep_for_each_image(export):
    model, tensors = export("small-sd1"), references("models/small-sd1")
    inputs = unet_inputs(tensors, model.json("unet/config.json"))
    inputs["timestep"] = inputs["timestep"] - np.array([0, 0.5], np.float32)
    same, rounded = model.run("unet", **inputs)["out_sample"]
    assert distance(same, planar(tensors["unet.output"])[0]) < WIDE_TOLERANCE
    assert distance(rounded, planar(tensors["unet.output"])[1]) > 100 * WIDE_TOLERANCE


@pytest.mark.parametrize(("height", "width"), [(1, 1), (2, 7), (6, 4), (37, 41)])
def test_attention_in_pieces_is_onnx_runtimes_own_at_any_size(export, height, width):
    """The last size has two pieces, of which one is padded."""
    random = np.random.default_rng(0)
    inputs = {
        "sample": random.standard_normal((1, 4, height, width), np.float32),
        "timestep": np.array(20, np.float32),
        "encoder_hidden_states": random.standard_normal((1, 154, 44), np.float32),
    }
    plain, fused = (export("small-odd", *flags).run("unet", **inputs)["out_sample"] for flags in (PLAIN, CUDA_F32))
    assert plain.shape == inputs["sample"].shape
    assert distance(plain, fused) < (WIDE_TOLERANCE if height > 2 else 10 * WIDE_TOLERANCE)


@pytest.mark.parametrize("flags", [DIRECTML, CUDA], ids=flags_id)
def test_fixing_olives_axes_leaves_no_arithmetic_on_shapes(export, flags, tmp_path):
    """DirectML compiles a network as one graph only then."""
    options = session_options()
    fixed = {"sample_batch": 2, "sample_height": 9, "sample_width": 5, "hidden_sequence": 77}
    for axis, extent in fixed.items():
        options.add_free_dimension_override_by_name(f"unet_{axis}", extent)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "fixed.onnx")
    session = onnxruntime.InferenceSession(export("small-sd1", *flags).runnable("unet"), options)
    assert session.get_outputs()[0].shape == [2, 4, 9, 5]
    assert "Shape" not in {node.op_type for node in onnx.load(tmp_path / "fixed.onnx").graph.node}


@each_family
def test_vae_decoder(export, name, flags):
    tensors = references(f"models/{name}")
    outputs = export(name, *flags).run("vae_decoder", latent_sample=planar(tensors["vae.latent"])[[0, 0]])
    assert distance(outputs["sample"], planar(tensors["vae.output"])[[0, 0]]) < WIDE_TOLERANCE


@pytest.mark.parametrize(
    ("name", "flags"), [("small-sd1", PLAIN), ("small-sd1", DIRECTML), ("small-odd", CUDA_F32)], ids=flags_id
)
def test_vae_encoder(export, name, flags):
    tensors = references(f"models/{name}-encoder")
    outputs = export(name, *flags).run("vae_encoder", sample=planar(tensors["image"]))
    assert list(outputs) == ["latent_sample", "latent_parameters"]
    assert distance(outputs["latent_parameters"], planar(tensors["moments"])) < WIDE_TOLERANCE
    assert distance(outputs["latent_sample"], planar(tensors["moments"])[:, :4]) < WIDE_TOLERANCE


@pytest.mark.parametrize("flags", [PLAIN, DIRECTML], ids=flags_id)
def test_a_tiny_vae_given_with_its_flag(export, seeded, flags):
    model, tensors = export("small-odd", "--vae", seeded("small-taesd", "--folder"), *flags), references("networks")
    decoded = model.run("vae_decoder", latent_sample=planar(tensors["taesd.latent"]))["sample"]
    assert distance(decoded, planar(tensors["taesd.decoded"])) < WIDE_TOLERANCE
    encoded = model.run("vae_encoder", sample=planar(tensors["taesd.image"]))["latent_sample"]
    assert distance(encoded, planar(tensors["taesd.encoded"])) < WIDE_TOLERANCE
    assert model.json("vae_decoder/config.json")["scaling_factor"] == 1
