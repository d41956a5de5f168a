#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "api/facilities.h"

namespace sfumato::api {

/// What a device must meet, besides the user's flags.
struct DeviceNeeds {
  /// A package's target, which takes the place of `--target`, and what messages call the package.
  std::optional<target::Target> target;
  std::string package;
  /// Is shown each GPU once it is open, and fails if it will not do: with the cause, and then the fix.
  std::function<void(const devices::Gpu&, runtime::Device&)> examine;
};

/// Without an index, the best device that meets the needs: a discrete GPU, then an integrated one, then the CPU. A
/// software GPU is used only if `--device` names its back end. Each GPU that is passed over gets a warning.
std::unique_ptr<runtime::Device> choose_device(const DeviceOptions& options, const DeviceNeeds& needs, Workers& workers,
                                               const Listener& listener, const Facilities& facilities);

}  // namespace sfumato::api
