"""Both dialects, in both directions, against the `gguf` package."""

from pathlib import Path

import gguf
import numpy as np
import pytest
from converting import OUTPUTS, UNET, assert_same_tensors, gguf_shape, psnr, tensors_of, weights_of
from gguf import GGMLQuantizationType as Type

# The package has no quantiser for these. The numbers are the bytes at which a block has its f16 scales.
K_TYPES = {Type.Q2_K: (80, 82), Type.Q3_K: (108,), Type.Q4_K: (0, 2), Type.Q5_K: (0, 2), Type.Q6_K: (208,)}
TYPES = [Type.F16, Type.BF16, Type.Q8_0, Type.Q5_1, Type.Q5_0, Type.Q4_1, Type.Q4_0, *K_TYPES]
COMFYUI = ["--dialect", "comfyui"]
ROW = 256


def blocks_for(tensor, kind, random):
    if kind not in K_TYPES:
        return gguf.quantize(tensor.astype(np.float32), kind)
    numbers, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (tensor.size // numbers, size), np.uint8)
    for start in K_TYPES[kind]:
        blocks[:, start : start + 2] = random.uniform(-1e-3, 1e-3, (len(blocks), 1)).astype(np.float16).view(np.uint8)
    return blocks.reshape(*tensor.shape[:-1], -1)


def write_theirs(tensors, kinds, is_comfyui=False):
    """The types take turns. Like stable-diffusion.cpp, it quantises the scales of norms too."""
    writer = gguf.GGUFWriter("theirs.gguf", "sd1")
    random = np.random.default_rng(0)
    used = []
    for name, tensor in tensors.items():
        if is_comfyui and tensor.ndim > 1 and tensor.size % ROW == 0 and tensor.shape[-1] % ROW != 0:
            writer.add_array(f"comfy.gguf.orig_shape.{name}", tensor.shape)
            tensor = tensor.reshape(-1, ROW)
        kind = kinds[len(used) % len(kinds)]
        if "embedding" in name or name.endswith("bias") or tensor.shape[-1] % gguf.GGML_QUANT_SIZES[kind][0] != 0:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, blocks_for(tensor, kind, random), raw_dtype=kind)
            used.append(kind)
    assert set(used) == set(kinds)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path("theirs.gguf")


def bare_unet(tensors):
    return {name.removeprefix(UNET): tensor for name, tensor in tensors.items() if name.startswith(UNET)}


def types_of(file):
    return {tensor.name: tensor.tensor_type for tensor in gguf.GGUFReader(file).tensors}


def test_a_whole_model_of_every_type_is_decoded_exactly(sfumato, seeded):
    theirs = write_theirs(weights_of(seeded("small-sd2")), TYPES)
    decoded = sfumato.convert(theirs, "--weights", "f32", *OUTPUTS["file"])
    assert_same_tensors(tensors_of(decoded), tensors_of(theirs))


def test_a_reshaped_unet_of_every_type_is_decoded_exactly(sfumato, seeded):
    theirs = write_theirs(bare_unet(weights_of(seeded("small-sdxl"))), TYPES, is_comfyui=True)
    decoded = sfumato.convert(seeded("small-sdxl"), "--unet", theirs, "--weights", "f32", *OUTPUTS["file"])
    assert_same_tensors(bare_unet(tensors_of(decoded)), tensors_of(theirs))

    report = sfumato.ask("inspect", theirs)
    assert (report["format"], report["family"]) == ("gguf", "sdxl")
    assert set(report["parts"]["unet"]["dtypes"]) == {kind.name.lower() for kind in TYPES}
    assert report["parts"]["unet"]["bytes"] == sum(tensor.n_bytes for tensor in gguf.GGUFReader(theirs).tensors)
    assert "--text-encoder" in sfumato.refusal("generate", "-m", theirs, "-p", "a red fox")


@pytest.mark.parametrize("kinds", [[Type.Q8_0], [Type.Q4_0], [Type.Q5_1, Type.Q4_1]], ids=lambda kinds: kinds[0].name)
def test_their_file_draws_what_its_numbers_do(sfumato, seeded, kinds):
    theirs = write_theirs(weights_of(seeded("small-sd1")), kinds)
    decoded = sfumato.convert(theirs, "--weights", "f32", *OUTPUTS["file"])
    assert psnr(sfumato.draw(theirs), sfumato.draw(decoded)) > 50


def test_a_lora_may_be_gguf_too(sfumato, seeded):
    lora = seeded("small-sd1", "--lora", "kohya")
    # ggml has no scalars.
    theirs = write_theirs({name: np.atleast_1d(tensor) for name, tensor in tensors_of(lora).items()}, [Type.F32])
    expected = sfumato.convert(seeded("small-sd1"), "--lora", lora, *OUTPUTS["file"]).read_bytes()
    assert sfumato.convert(seeded("small-sd1"), "--lora", theirs, *OUTPUTS["file"]).read_bytes() == expected


def test_stable_diffusion_cpps_own_names_are_read(sfumato, seeded):
    """Its converter may rename the text encoders' tensors, and leaves their contents as they were."""
    renames = {
        "conditioner.embedders.0.": "cond_stage_model.",
        "conditioner.embedders.1.model.": "cond_stage_model.1.transformer.text_model.",
        "transformer.resblocks.": "encoder.layers.",
        "text_model.token_embedding": "text_model.embeddings.token_embedding",
        "positional_embedding": "embeddings.position_embedding.weight",
        "ln_final": "final_layer_norm",
        ".ln_": ".layer_norm",
        ".attn.in_proj_": ".self_attn.in_proj.",
        ".attn.out_proj": ".self_attn.out_proj",
        "c_fc": "fc1",
        "c_proj": "fc2",
    }
    tensors = original = weights_of(seeded("small-sdxl"))
    for old, new in renames.items():
        tensors = {name.replace(old, new): tensor for name, tensor in tensors.items()}
    assert_same_tensors(tensors_of(sfumato.convert(write_theirs(tensors, [Type.F16]), *OUTPUTS["file"])), original)


@pytest.mark.parametrize(
    ("dialect", "weights", "asked"),
    [([], "q8", Type.Q8_0), ([], "q4", Type.Q4_0), ([], "bf16", Type.BF16), (COMFYUI, "q4", Type.Q4_0)],
)
def test_our_bytes_are_those_that_the_package_would_write(sfumato, seeded, dialect, weights, asked):
    source = weights_of(seeded("small-sdxl"))
    source = bare_unet(source) if dialect else source
    reader = gguf.GGUFReader(sfumato.convert(seeded("small-sdxl"), "--weights", weights, *dialect, *OUTPUTS["gguf"]))
    assert reader.get_field("general.architecture").contents() == "sdxl"
    assert {tensor.name: gguf_shape(reader, tensor) for tensor in reader.tensors} == {
        name: tensor.shape for name, tensor in source.items()
    }
    for tensor in reader.tensors:
        numbers = source[tensor.name].astype(np.float32).reshape(tensor.shape[::-1])
        assert tensor.data.tobytes() == gguf.quantize(numbers, tensor.tensor_type).tobytes(), tensor.name
        assert numbers.ndim > 1 or tensor.tensor_type == Type.F32

    types = {tensor.name.removeprefix(UNET): tensor.tensor_type for tensor in reader.tensors}
    assert types["middle_block.1.transformer_blocks.0.ff.net.2.weight"] == asked
    # A filter's rows of three hold no block unless it is reshaped.
    assert types["middle_block.0.in_layers.2.weight"] == (asked if dialect or asked == Type.BF16 else Type.F16)
    shapes = [field.types for key, field in reader.fields.items() if key.startswith("comfy.gguf.orig_shape.")]
    assert bool(shapes) == bool(dialect)
    assert all(each == [gguf.GGUFValueType.ARRAY, gguf.GGUFValueType.INT32] for each in shapes)


def test_blocks_are_copied_unless_other_weights_are_asked_for(sfumato, seeded):
    theirs = write_theirs(bare_unet(weights_of(seeded("small-sd1"))), [Type.Q4_K, Type.Q5_0], is_comfyui=True)
    ours = sfumato.convert(seeded("small-sd1"), "--unet", theirs, *COMFYUI, *OUTPUTS["gguf"])
    assert_same_tensors(tensors_of(ours), tensors_of(theirs))
    assert types_of(ours)["middle_block.0.in_layers.2.weight"] in (Type.Q4_K, Type.Q5_0)

    ours = sfumato.convert(seeded("small-sd1"), "--unet", theirs, "--weights", "q8", *COMFYUI, *OUTPUTS["gguf"])
    assert set(types_of(ours).values()) == {Type.F32, Type.F16, Type.Q8_0}


def test_a_bare_unet_says_how_it_is_sampled(sfumato, seeded):
    model, flags = seeded("small-sd1"), ["--prediction", "v", "--zero-terminal-snr"]
    unet = sfumato.convert(model, *flags, *COMFYUI, *OUTPUTS["gguf"])
    assert np.array_equal(sfumato.draw(model, "--unet", unet), sfumato.draw(model, *flags))


def test_losses_get_a_warning(sfumato, seeded):
    def warnings(model, *flags):
        lora = seeded("small-sd1", "--lora", "kohya")
        return " ".join(sfumato.ask("convert", "-m", model, "--lora", lora, *flags, *OUTPUTS["gguf"])["warnings"])

    assert warnings(seeded("small-sd1"), "--weights", "q4") == ""
    assert "holds only the UNet" in warnings(seeded("small-sd1"), *COMFYUI)
    quantised = sfumato.convert(seeded("small-sd1"), "--weights", "q4", "-o", "q4.gguf")
    assert "may round --lora away" in warnings(quantised, "--weights", "q4")
    assert warnings(quantised) == ""
    assert types_of("out.gguf")[UNET + "middle_block.1.transformer_blocks.0.attn1.to_q.weight"] == Type.F16


def test_the_demo_model_keeps_its_picture_at_q8(sfumato):
    flags = ["-p", "a happy yellow star on a black background", "-W", "128", "-H", "128", "--steps", "4"]
    quantised = sfumato.convert("demo", "--weights", "q8", *OUTPUTS["gguf"])
    assert psnr(sfumato.draw(quantised, *flags), sfumato.draw("demo", *flags)) > 30


def test_a_language_model_is_refused(sfumato):
    theirs = write_theirs({"blk.0.attn_q.weight": np.ones((32, 32), np.float16)}, [Type.Q4_0])
    assert "theirs.gguf" in sfumato.refusal("generate", "-m", theirs, "-p", "a red fox")
