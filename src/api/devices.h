#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "api/facilities.h"
#include "api/types.h"
#include "base/parallel.h"
#include "runtime/device.h"

namespace sfumato::api {

struct DeviceInfo {
  /// As `--device` spells it.
  std::string name;
  std::string description;
  /// For a GPU, which is not opened to be listed, all that it has.
  uint64_t available_memory = 0;
  /// The one that is used by default, and all that `--target` may name.
  std::string target;
  std::vector<std::string> targets;
  /// "cpu", "discrete", "integrated" or "software".
  std::string kind = "cpu";
  /// A GPU's, with its version.
  std::string driver;
  /// Of its arithmetic, by default.
  Precision precision = Precision::Single;
};

/// Or one of its devices, for which there is no compiler.
struct UnavailableBackEnd {
  std::string name;
  std::string reason;
};

struct DeviceList {
  std::vector<DeviceInfo> usable;
  std::vector<UnavailableBackEnd> unavailable;
};

DeviceList list_devices(const Facilities& facilities = all_facilities());

int thread_count(const DeviceOptions& options);
/// As `choose_device` does, asking nothing more of a GPU than that it opens.
std::unique_ptr<runtime::Device> open_device(const DeviceOptions& options, Workers& workers);

/// "cpu", which is this machine's, and every preset.
std::vector<std::string> target_names();
/// All that `--target` may name for a device that offers this much.
std::vector<std::string> targets_within(const target::Target& offered);

}  // namespace sfumato::api
