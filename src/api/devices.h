#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "api/types.h"
#include "base/parallel.h"
#include "runtime/device.h"

namespace sfumato::api {

struct DeviceInfo {
  /// As `--device` spells it.
  std::string name;
  std::string description;
  uint64_t available_memory = 0;
  /// The one that is used by default, and all that `--target` may name.
  std::string target;
  std::vector<std::string> targets;
};

struct UnavailableBackEnd {
  std::string name;
  std::string reason;
};

struct DeviceList {
  std::vector<DeviceInfo> usable;
  std::vector<UnavailableBackEnd> unavailable;
};

DeviceList list_devices();

int thread_count(const DeviceOptions& options);
std::unique_ptr<runtime::Device> open_device(const DeviceOptions& options, Workers& workers);

}  // namespace sfumato::api
