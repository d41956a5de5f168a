#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint/config.h"
#include "checkpoint/files.h"
#include "checkpoint/naming.h"
#include "formats/safetensors.h"

namespace sfumato::checkpoint {

constexpr std::array<const char*, 2> kTextEncoderNames{"text_encoder", "text_encoder_2"};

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
  bool is_pipeline_folder = false;
  /// Where markers and metadata are: the single file, or the folder's UNet. May be null for a folder.
  std::shared_ptr<const formats::Archive> main;
  /// A folder's weights, by subfolder.
  std::vector<std::pair<std::string, std::shared_ptr<const formats::Archive>>> subfolders;

  Part unet;
  Part vae;
  std::array<Part, 2> text_encoders;

  std::array<Config, 2> tokenizers;
  Config index;
  Config scheduler;
  Config sidecar;
};

/// `path` is a file, a pipeline's folder, or one component's folder. Unless `with_vae`, a folder's VAE is left closed.
Sources find_sources(const Files& files, const std::string& path, bool with_vae = true);
/// The VAE alone, from any of the same.
Part find_vae_source(const Files& files, const std::string& path);

/// The weights in one component's folder, under whichever name diffusers or transformers saved them. Null if none.
std::shared_ptr<const formats::Archive> read_weights(const Files& files, const std::string& folder);

/// What follows the last separator of either kind, ignoring any at the end.
std::string_view base_name(std::string_view path);

}  // namespace sfumato::checkpoint
