#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "api/types.h"
#include "devices/gpus.h"
#include "os/graphics.h"
#include "toolchain/toolchain.h"

namespace sfumato::api {

/// What the library reaches outside itself for. A package's runner takes these defaults, and so links no compiler and
/// nothing that downloads.
struct Facilities {
  /// Empty if there is none at all.
  std::function<std::unique_ptr<kernel::Toolchain>(const target::Target&, Workers&, toolchain::Options)> open_compiler;
  /// What a device's own target comes to with those compilers.
  std::function<target::Target(target::Target)> compilable = std::identity();
  /// Turns the names of a model and its parts into paths.
  std::function<Options(Options, const Listener&)> locate = [](Options options, const Listener&) { return options; };
  std::function<std::vector<devices::Gpu>(target::Architecture)> find_gpus = devices::find_gpus;
  std::function<os::Graphics()> find_graphics = [] { return os::find_graphics(); };
  /// As `locate`, for the LoRAs, ControlNets and other networks of a request.
  std::function<Request(Request, const Listener&)> locate_networks = [](Request request, const Listener&) {
    return request;
  };
  /// Whether `open_compiler` gives only a kernel store for the target.
  std::function<bool(const target::Target&)> is_stored = [](const target::Target&) { return false; };
};

/// With this build's compilers or kernel stores, and the hub.
Facilities all_facilities();

}  // namespace sfumato::api
