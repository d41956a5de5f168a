#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.h"

/// The JSON files of a diffusers folder, worked out from a model's spec and the shapes of its tensors. The checkpoint
/// layer reads the same facts back from them.
namespace sfumato::convert {

/// Whose pipeline a folder is for. ONNX has vae_encoder and vae_decoder in place of vae.
enum class Layout : uint8_t { Diffusers, Onnx };

std::string model_index(const checkpoint::ModelSpec& spec, Layout layout);
/// The little of it that a single file needs.
std::string index_settings(const checkpoint::ModelSpec& spec);
/// The model's own scheduler or, marked as a stand-in, the one that is most like what Sfumato would use.
std::string scheduler_config(const checkpoint::ModelSpec& spec);

/// "vae", or the halves that the model has.
std::vector<std::string> vae_names(const checkpoint::ModelSpec& spec, Layout layout);

std::string unet_config(const checkpoint::Checkpoint& model);
std::string vae_config(const checkpoint::Checkpoint& model);
std::string text_encoder_config(const checkpoint::Checkpoint& model, const checkpoint::TextEncoderSpec& encoder);
std::string safety_checker_config(const checkpoint::Checkpoint& model);
std::string feature_extractor_config(const checkpoint::SafetyCheckerSpec& checker);

/// "tokenizer" or "tokenizer_2".
std::string tokenizer_name(const checkpoint::TextEncoderSpec& encoder);
std::string tokenizer_config(const checkpoint::TextEncoderSpec& encoder);
std::string special_tokens(const checkpoint::TextEncoderSpec& encoder);
std::string vocabulary();

/// Whether the UNet's transformers begin and end with 1x1 filters, and not with matrices.
bool projects_with_filters(const checkpoint::ModelSpec& spec);
/// How many of its layers a folder has. SD 2's leave out the last, which is never run.
int64_t layers_in_folder(const checkpoint::TextEncoderSpec& encoder);
/// What about this UNet diffusers' config cannot say, to follow "it has". Empty if nothing.
std::string_view beyond_diffusers(const checkpoint::UNetSpec& unet);

}  // namespace sfumato::convert
