#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "checkpoint/config.h"
#include "checkpoint/files.h"
#include "checkpoint/naming.h"
#include "formats/safetensors.h"

namespace sfumato::checkpoint {

constexpr std::array<const char*, 2> kTextEncoderNames{"text_encoder", "text_encoder_2"};
constexpr std::array<const char*, 2> kTokenizerNames{"tokenizer", "tokenizer_2"};
constexpr const char* kSafetyCheckerName = "safety_checker";
constexpr std::array<const char*, 2> kTextEncoderFlags{"--text-encoder", "--text-encoder-2"};

/// Empty unless that encoder is given separately.
const std::string& text_encoder_path(const Overrides& overrides, int index);

/// Where one component's tensors and settings are.
struct Part {
  /// Null if there are no weights to look in.
  std::shared_ptr<const formats::Archive> archive;
  /// Empty if the archive does not hold this component.
  std::optional<Naming> naming;
  Config config;

  bool found() const { return naming.has_value(); }
};

/// All that a path offers, sorted into parts but not yet checked. From here on, a single file and a folder look alike.
struct Sources {
  std::string path;
  /// The same, unless the UNet was given separately.
  std::string unet_path;
  bool is_pipeline_folder = false;
  /// Where markers and metadata are: the file that has the UNet, or should. May be null for a folder.
  std::shared_ptr<const formats::Archive> main;
  /// A folder's weights, by subfolder.
  std::vector<std::pair<std::string, std::shared_ptr<const formats::Archive>>> subfolders;

  Part unet;
  Part vae;
  std::array<Part, 2> text_encoders;
  Part controlnet;
  Part safety_checker;

  std::array<Config, 2> tokenizers;
  Config feature_extractor;
  Config index;
  Config scheduler;
  Config sidecar;

  bool unet_is_replaced() const { return unet_path != path; }
};

/// `path` is a file, a pipeline's folder, or one component's folder, and so is each part that `overrides` names. Those
/// take the places of the model's own, which are left closed; but the VAE's place is only left empty.
Sources find_sources(const Files& files, const std::string& path, const Overrides& overrides = {});
/// Unless `with_vae`, a folder's VAE is left closed.
inline Sources find_sources(const Files& files, const std::string& path, bool with_vae) {
  return find_sources(files, path, Overrides{.vae = with_vae ? "" : path});
}
/// The VAE alone, from any of the same.
Part find_vae_source(const Files& files, const std::string& path);

/// The weights in one component's folder, under whichever name diffusers or transformers saved them. Null if none.
std::shared_ptr<const formats::Archive> read_weights(const Files& files, const std::string& folder);

/// The path of a name in a folder.
std::string join(std::string_view folder, std::string_view name);
/// What follows the last separator of either kind, ignoring any at the end.
std::string_view base_name(std::string_view path);

}  // namespace sfumato::checkpoint
