"""The files of an export, and what the command refuses."""

import shutil
import subprocess

import numpy as np
import onnx
import pytest
from exported import CUDA, DIRECTML
from safetensors.numpy import load_file, save_file

F32 = onnx.TensorProto.FLOAT


@pytest.fixture
def convert(program, tmp_path):
    def run(model, *flags):
        command = [program, "convert", "-m", model, "--format", "onnx", "-o", tmp_path / "out", *flags]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_network_has_a_config_and_all_its_weights_in_one_aligned_file(export):
    model = export("small-sdxl", *CUDA)
    for network in model.networks():
        folder = model.folder / network
        assert {path.name for path in folder.iterdir()} == {"config.json", "model.onnx", "model.onnx_data"}
        end = 0
        for tensor in model.model(network).graph.initializer:
            if not tensor.external_data:
                assert tensor.name.startswith("constant_")
                continue
            place = onnx.external_data_helper.ExternalDataInfo(tensor)
            assert place.location == "model.onnx_data"
            assert place.offset >= end
            assert place.offset % (2**16 if place.length >= 2**20 else 64) == 0
            end = place.offset + place.length
        assert end == (folder / "model.onnx_data").stat().st_size


def test_the_unets_inputs_have_the_names_that_users_scripts_give(export):
    types = {port.name: port.type.tensor_type for port in export("small-sdxl").model("unet").graph.input}
    assert {each.elem_type for each in types.values()} == {F32}
    assert {name: [axis.dim_param or axis.dim_value for axis in each.shape.dim] for name, each in types.items()} == {
        "sample": ["unet_sample_batch", 4, "unet_sample_height", "unet_sample_width"],
        "timestep": [],
        "encoder_hidden_states": ["unet_sample_batch", "unet_hidden_sequence", 96],
        "text_embeds": ["unet_sample_batch", 64],
        "time_ids": ["unet_sample_batch", 6],
    }


def test_an_export_replaces_an_earlier_one_and_repeats_its_bytes(export, convert, seeded, tmp_path):
    shutil.copytree(export("small-sdxl").folder, tmp_path / "out")
    assert convert(seeded("small-sd1", "--folder"), "--optimize", "DML", "--threads", "1").returncode == 0
    assert contents(tmp_path / "out") == contents(export("small-sd1", *DIRECTML).folder)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--optimize", "tensorrt"], "--optimize is directml or cuda, not 'tensorrt'"),
        (["--weights", "q8"], "takes --weights f32 or f16, not q8"),
        (["--precision", "bf16"], "takes --weights f32 or f16, not bf16"),
    ],
)
def test_bad_flags_are_refused(convert, tmp_path, flags, message):
    result = convert("demo", *flags)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize("name", ["conv_in.weight", "time_embedding.linear_1.weight", "conv_out.bias"])
def test_a_weight_beyond_f16_is_named_and_leaves_nothing(convert, seeded, tmp_path, name):
    source = shutil.copytree(seeded("small-odd", "--folder"), tmp_path / "source")
    file = source / "unet/diffusion_pytorch_model.safetensors"
    tensors = load_file(file)
    save_file(tensors | {name: np.full(tensors[name].shape, 1e5, np.float32)}, file)
    result = convert(source, "--weights", "f16")
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [source])
    assert name in result.stderr
    assert "f32" in result.stderr


def test_an_export_given_as_a_model_is_called_what_it_is(export, program):
    result = subprocess.run(
        [program, "generate", "-m", export("small-sd1").folder, "-p", "a"], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "is a pipeline for ONNX Runtime" in result.stderr
