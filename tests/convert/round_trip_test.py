"""Between the formats. The seeded models' files and folders, which diffusers opens, come from other code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from converting import OUTPUTS, UNET, assert_same_tensors, tensors_of, weights_of

FAMILIES = ["small-sd1", "small-sd2-v", "small-sdxl"]
VARIANTS = ["small-sd1-inpaint", "small-sd1-lcm", "small-sdxl-refiner", "small-sdxl-ssd", "small-odd"]


def through_every_format(sfumato, model, *flags):
    """Each is made from the one before, and only the first with the flags."""
    for output in ("file", "gguf", "folder"):
        model = sfumato.convert(model, *flags, *OUTPUTS[output])
        flags = ()
        yield model


def edit(config, **settings):
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))


@pytest.mark.parametrize("name", [*FAMILIES, *VARIANTS, "small-sd1-tiny"])
def test_a_folder_keeps_its_weights_and_facts_through_every_format(sfumato, seeded, name):
    source = seeded(name, "--folder")
    models = list(through_every_format(sfumato, source))
    assert [sfumato.facts(model) for model in models] == [sfumato.facts(source)] * 3
    assert_same_tensors(weights_of(models[-1]), weights_of(source))


@pytest.mark.parametrize("name", FAMILIES + VARIANTS)
def test_a_single_file_has_the_original_codes_names_and_shapes(sfumato, seeded, name):
    expected = weights_of(seeded(name))
    assert_same_tensors(weights_of(sfumato.convert(seeded(name), *OUTPUTS["file"])), expected)
    if name == "small-sd2-v":
        # Its folder leaves out the last text layer, which is never run.
        expected = {key: tensor for key, tensor in expected.items() if ".resblocks.2." not in key}
    assert_same_tensors(weights_of(sfumato.convert(seeded(name, "--folder"), *OUTPUTS["file"])), expected)


@pytest.mark.parametrize("words", ["small-sd1 --folder", "small-sd2-v", "small-sdxl"])
def test_every_format_draws_the_sources_picture(sfumato, seeded, words):
    source = seeded(*words.split())
    expected = sfumato.draw(source)
    assert expected.std() > 20
    for model in through_every_format(sfumato, source):
        assert np.array_equal(sfumato.draw(model), expected), model


def test_what_only_a_folders_configs_say_survives(sfumato, seeded):
    source = Path(shutil.copytree(seeded("small-sdxl", "--folder"), "source"))
    usual = sfumato.draw(source)
    edit(source / "model_index.json", force_zeros_for_empty_prompt=False)
    edit(source / "vae/config.json", scaling_factor=0.5)
    edit(source / "unet/config.json", sample_size=12)
    edit(
        source / "scheduler/scheduler_config.json",
        beta_end=0.02,
        prediction_type="v_prediction",
        rescale_betas_zero_snr=True,
        timestep_spacing="trailing",
    )
    expected = sfumato.draw(source)
    assert not np.array_equal(expected, usual)
    for model in through_every_format(sfumato, source):
        assert sfumato.facts(model) == sfumato.facts(source)
        assert np.array_equal(sfumato.draw(model), expected), model


def test_what_only_flags_say_survives(sfumato, seeded):
    flags = ["--prediction", "v", "--zero-terminal-snr", "--preset", "lightning"]
    expected = sfumato.draw(seeded("small-sd1"), *flags)
    for model in through_every_format(sfumato, seeded("small-sd1"), *flags):
        assert np.array_equal(sfumato.draw(model), expected), model
    # Other tools go by these.
    assert {"v_pred", "ztsnr"} <= tensors_of(Path("out.safetensors")).keys()
    scheduler = json.loads(Path("out/scheduler/scheduler_config.json").read_text())
    assert (scheduler["prediction_type"], scheduler["rescale_betas_zero_snr"]) == ("v_prediction", True)


def test_a_flag_undoes_what_an_earlier_conversion_recorded(sfumato, seeded):
    wrong = sfumato.convert(seeded("small-sd1"), "--prediction", "v", "--preset", "lcm", "-o", "wrong.safetensors")
    for model in through_every_format(sfumato, wrong, "--prediction", "eps", "--preset", "none"):
        assert sfumato.facts(model) == sfumato.facts(seeded("small-sd1"))


def test_what_only_a_name_or_a_sidecar_says_survives(sfumato, seeded):
    source = Path("ink_lightning_8step.safetensors")
    source.symlink_to(seeded("small-sd1"))
    source.with_suffix(".yaml").write_text("model:\n  params:\n    parameterization: v\n")
    for model in through_every_format(sfumato, source):
        report = sfumato.ask("inspect", model)
        assert (report["prediction"], report["preset"]) == ("v", "lightning")
        assert report["details"]["preset_steps"].startswith("8,")


@pytest.mark.parametrize(("name", "prediction"), [("small-sd2", "eps"), ("small-sd2-v", "v")])
def test_sd2_is_probed_only_for_a_folder(sfumato, seeded, name, prediction):
    assert sfumato.ask("convert", "-m", seeded(name), *OUTPUTS["gguf"])["prediction"] is None
    assert sfumato.ask("convert", "-m", "out.gguf", *OUTPUTS["folder"])["prediction"] == prediction
    assert sfumato.facts("out")["prediction"] == prediction


def test_the_author_and_licence_are_passed_on_but_not_the_hash(sfumato, seeded):
    kept = {"modelspec.author": 'Ателье "№ 1"\n', "modelspec.license": "CreativeML Open RAIL-M"}
    metadata = kept | {"modelspec.hash_sha256": "0x12"}
    safetensors.numpy.save_file(tensors_of(seeded("small-sd1")), "source.safetensors", metadata)
    for model in through_every_format(sfumato, "source.safetensors"):
        written = sfumato.ask("inspect", model)["metadata"]
        assert {key: value for key, value in written.items() if key.startswith("modelspec.")} == kept


@pytest.mark.parametrize(("output", "last"), [("file", 3), ("gguf", 4)])
def test_a_distilled_unet_is_numbered_as_the_formats_other_readers_expect(sfumato, seeded, output, last):
    names = tensors_of(sfumato.convert(seeded("small-sd1-tiny"), *OUTPUTS[output]))
    assert max(int(name.split(".")[3]) for name in names if name.startswith(UNET + "input_blocks.")) == last


def test_a_safety_checker_stays_in_a_folder_and_is_missed_in_a_file(sfumato, seeded):
    source = Path(shutil.copytree(seeded("small-sd1", "--folder"), "source"))
    shutil.copytree(seeded("small-safety-checker", "--folder"), source, dirs_exist_ok=True)
    folder = sfumato.convert(source, *OUTPUTS["folder"])
    assert "safety_checker" in sfumato.facts(folder)["details"]
    assert_same_tensors(weights_of(folder), weights_of(source))
    assert "safety checker" in sfumato.ask("convert", "-m", source, *OUTPUTS["file"])["warnings"][0]
