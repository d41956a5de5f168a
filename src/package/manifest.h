#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/precision.h"
#include "checkpoint/model_spec.h"
#include "target/target.h"

/// A model compiled ahead of time. docs/packages.md defines the format.
namespace sfumato::package {

inline constexpr const char* kManifestName = "sfumato-package.json";
inline constexpr const char* kRunnerName = "sfumato-run";
/// Raise it when an earlier release would misread a new package. Every later release reads every earlier format.
inline constexpr int kFormatVersion = 3;

/// The earliest format that can hold such weights, so that earlier releases open all that they can.
inline int format_for(std::optional<DType> weights) { return weights && !is_quantised(*weights) ? 2 : 3; }

struct StoredFile {
  /// Within the package's folder.
  std::string name;
  uint64_t bytes = 0;
  std::string checksum;
  /// If not zero, it is cut into pieces of this size, for web hosts and browsers.
  uint64_t shard_bytes = 0;

  /// The files that hold it, in order: itself, or NAME.000.bin and on.
  std::vector<std::string> pieces() const;
};

struct Manifest {
  int version = kFormatVersion;
  /// The release that wrote it, and what the model was called then.
  std::string made_by;
  std::string model_name;

  /// These three and the model's architecture decide which kernels there are.
  target::Target target;
  Precision precision = Precision::Single;
  /// With none, each is held as it is stored.
  std::optional<DType> weights;
  checkpoint::ModelSpec model;

  /// The version in the header of each kernel's binary, which says how it is launched.
  uint32_t binary_version = 0;
  StoredFile kernel_file;
  std::vector<StoredFile> weight_files;
  /// The runner and what goes with it. The package opens without them.
  std::vector<std::string> other_files;
  /// The lines that it was built with, if any.
  std::string tuning_records;

  std::string_view weights_name() const { return weights ? name_of(*weights) : "as stored"; }
  bool has_runner() const {
    return std::ranges::any_of(other_files, [](const std::string& name) { return name.starts_with(kRunnerName); });
  }
};

/// Of every value as it is written, with its place, but for the checksum itself. Spacing and line ends do not count.
/// Nothing if the text is not JSON.
std::optional<std::string> manifest_checksum(std::string_view text);
std::string write_manifest(const Manifest& manifest);
/// `folder` is for messages. Fails on a damaged manifest, or one from a later format.
Manifest read_manifest(std::string_view text, const std::string& folder);

/// Every field, as JSON.
std::string to_json(const target::Target& target);
/// The first component for which the two models need different kernels, such as "UNet".
std::optional<std::string_view> differing_component(checkpoint::ModelSpec a, checkpoint::ModelSpec b);

[[noreturn]] void fail_damaged(const std::string& folder, std::string_view cause);

}  // namespace sfumato::package
