#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "api/inputs.h"
#include "api/session.h"

// One setting draws one prompt's pictures in a process of its own, so that its memory is no other's.
namespace sfumato::compare {

struct Measures {
  /// Seconds. The last is all of one picture, once the model is loaded.
  double load = 0;
  double step = 0;
  double decode = 0;
  double picture = 0;
  /// The most that the process had resident.
  uint64_t peak_memory_bytes = 0;
  /// On a GPU, the most by which its free memory fell.
  std::optional<uint64_t> gpu_memory_bytes;
};

/// What it ran on.
struct Machine {
  std::string device;
  std::string target;
  std::string precision;
};

struct Trial {
  Machine machine;
  Measures measures;
  /// If any were, its memory includes the compiler's.
  int kernels_compiled = 0;
  int64_t width = 0;
  int64_t height = 0;
  /// For each picture, whether the safety checker withheld it.
  std::vector<bool> flagged;
};

/// Runs this program again with these arguments, and fails as that did. It leaves its pictures in `folder`.
Trial run_trial(const std::vector<std::string>& arguments, const std::filesystem::path& folder,
                const api::Listener& listener);
raster::Image picture_of(const Trial& trial, const std::filesystem::path& folder, size_t index);

/// In the process that `run_trial` started, the folder; in any other, nothing.
std::optional<std::filesystem::path> trial_folder();
/// All that the process does. Its messages, and any failure, go to the first.
void serve_trial(const std::filesystem::path& folder, api::Options options, const api::Request& request,
                 const api::PictureFiles& pictures, api::Listener listener, const api::Facilities& facilities);

}  // namespace sfumato::compare
