"""Which ops and types a model is written in."""

import shutil
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from exported import CUDA, CUDA_F32, DIRECTML, HALF, PLAIN, flags_id, session_options
from fused_ops import EXPANSIONS, FUSED_DOMAIN, kind_of
from onnx.reference import ReferenceEvaluator
from onnx.shape_inference import infer_shapes
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from safetensors.numpy import load_file, save_file

F16, F32 = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
EXECUTED = {"MultiHeadAttention", "SkipLayerNormalization", "Gelu", "BiasGelu", "QuickGelu"}


def kinds(model, network):
    return Counter(kind_of(node) for node in model.model(network).graph.node)


def fused_kinds(model):
    nodes = [node for network in model.networks() for node in model.model(network).graph.node]
    return {kind_of(node) for node in nodes if node.domain == FUSED_DOMAIN}


def weights_of(model, network):
    return {tensor.name: tensor for tensor in model.model(network).graph.initializer if tensor.external_data}


@pytest.mark.parametrize("flags", [PLAIN, HALF], ids=flags_id)
def test_without_a_provider_only_the_standard_is_used(export, flags):
    model = export("small-sd1", *flags)
    for network in model.networks():
        assert [(opset.domain, opset.version) for opset in model.model(network).opset_import] == [("", 17)]


def test_only_what_the_cpu_lacks_is_expanded(export):
    """docs/onnx.md lists both kinds."""
    assert fused_kinds(export("small-sd1", *DIRECTML)) | fused_kinds(export("small-sdxl", *CUDA)) == {
        *EXECUTED,
        *EXPANSIONS,
    }
    on_cpu = {kernel.op_name for kernel in runtime.get_all_opkernel_def() if kernel.domain == FUSED_DOMAIN}
    assert on_cpu >= EXECUTED
    assert on_cpu.isdisjoint(EXPANSIONS)


@pytest.mark.parametrize(("name", "flags"), [("small-sd1", DIRECTML), ("small-sdxl", CUDA)], ids=flags_id)
@pytest.mark.parametrize("network", ["unet", "vae_decoder", "vae_encoder"])
def test_fused_ops_meet_their_schemas(export, name, flags, network):
    """ONNX Runtime checks attributes, types and shapes before it looks for kernels, and has other errors for those."""
    with pytest.raises(runtime.NotImplemented, match=r"Could not find an implementation|Failed to find kernel"):
        onnxruntime.InferenceSession(export(name, *flags).path(network), session_options())


def test_directml_has_nothing_left_spelt_out_and_no_op_of_cudas_alone(export):
    model = export("small-sd1", *DIRECTML)
    for network in model.networks():
        found = kinds(model, network)
        assert found.keys().isdisjoint({"Softmax", "InstanceNormalization", "Erf", "Sigmoid", "Conv", "SkipGroupNorm"})
        assert found["Transpose"] == (0 if network == "text_encoder" else 2)


def test_cuda_is_given_only_what_its_kernels_take(export):
    model = export("small-sd1", *CUDA)
    weights, graph = weights_of(model, "unet"), infer_shapes(model.model("unet")).graph
    vectors = {name: (weight.data_type, weight.dims[0]) for name, weight in weights.items()}
    for value in graph.value_info:
        if len(value.type.tensor_type.shape.dim) == 1:
            vectors[value.name] = (value.type.tensor_type.elem_type, value.type.tensor_type.shape.dim[0].dim_value)
    scales = {vectors[node.input[1]] for node in graph.node if node.op_type.endswith("GroupNorm")}
    # The model has groups of 2 to 6 channels, and heads of 8 and 12.
    assert scales == {(F32, 32 * width) for width in (2, 2 * 3, 4, 2 * 5, 6)}
    assert {weight.dims[1] for name, weight in weights.items() if name.endswith(".stacked")} == {2 * 64, 3 * 64}
    assert fused_kinds(model).isdisjoint({"BiasAdd", "BiasSplitGelu"})
    assert "packed MultiHeadAttention" not in fused_kinds(export("small-sdxl", *CUDA_F32))


@pytest.mark.parametrize("flags", [HALF, DIRECTML], ids=flags_id)
def test_f16_narrows_all_weights_but_the_vaes_and_no_input_or_output(export, flags):
    model = export("small-sd1", *flags)
    for network in model.networks():
        types = {weight.data_type for name, weight in weights_of(model, network).items() if "norm" not in name}
        assert types == {F32 if network.startswith("vae") else F16}
        graph = model.model(network).graph
        assert F16 not in {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)}


def test_f16_attention_survives_scores_beyond_its_range(export, seeded, tmp_path):
    """By ONNX's own evaluator, since ONNX Runtime would widen on a CPU."""
    source = shutil.copytree(seeded("small-odd", "--folder"), tmp_path / "source")
    file = source / "unet/diffusion_pytorch_model.safetensors"
    save_file(
        {name: 1000 * x if ".to_q." in name or ".to_k." in name else x for name, x in load_file(file).items()}, file
    )
    random = np.random.default_rng(0)
    inputs = {
        "sample": random.standard_normal((1, 4, 3, 2), np.float32),
        "timestep": np.array(999, np.float32),
        "encoder_hidden_states": random.standard_normal((1, 3, 44), np.float32),
    }
    model = export(source, *HALF).model("unet", with_weights=True)
    values = ReferenceEvaluator(model).run(None, inputs, intermediate=True)
    assert isinstance(values, dict)
    assert max(values[node.input[0]].max() for node in model.graph.node if node.op_type == "Softmax") > 65504
    assert any(values[node.output[0]].dtype == np.float16 for node in model.graph.node)
    assert np.isfinite(values["out_sample"]).all()


@pytest.mark.parametrize(("prediction", "wanted"), [("eps", F16), ("v", F32)])
def test_fused_attention_is_wide_for_a_model_that_predicts_v(export, prediction, wanted):
    nodes = export("small-sd2", "--prediction", prediction, *DIRECTML).model("unet").graph.node
    casts = {node.output[0]: node.attribute[0].i for node in nodes if node.op_type == "Cast"}
    inputs = [name for node in nodes if node.op_type == "MultiHeadAttention" for name in node.input]
    assert {casts.get(name, F16) for name in inputs} == {wanted}
