#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace sfumato::devices {

/// A GPU that a back end has found, but not yet opened.
struct Gpu {
  enum class Kind : uint8_t { Discrete, Integrated, Software };

  /// Such as "NVIDIA GeForce RTX 3060".
  std::string name;
  /// With its version, so that a self-test is run again after an update.
  std::string driver;
  Kind kind = Kind::Discrete;
  uint64_t memory_bytes = 0;
  /// The most that it can do.
  target::Target target;
  /// Opens it as `target`, or as one that asks for less. The device keeps to the target that it is given.
  std::function<std::unique_ptr<runtime::Device>(const target::Target&)> open;
};

/// In the driver's order, and never empty. If this build lacks the back end, or this machine its library, its driver
/// or a GPU that it can use, that is the environment's fault, and the message is the cause and then the fix.
std::vector<Gpu> find_gpus(target::Architecture back_end);

}  // namespace sfumato::devices
