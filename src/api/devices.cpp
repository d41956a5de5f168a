#include "api/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "devices/cpu/cpu_device.h"
#include "os/thread_pool.h"

namespace sfumato::api {
namespace {

constexpr std::array<std::string_view, 4> kAbsentBackEnds = {"cuda", "vulkan", "metal", "webgpu"};
constexpr std::string_view kAbsence = "this version of Sfumato has no such back end";

std::string_view back_end_of(std::string_view name) { return name.substr(0, name.find(':')); }

std::vector<std::string> runnable_targets() {
  std::vector<std::string> names;
  for (const target::Target& preset : target::presets()) {
    if (devices::cpu_supports(preset)) names.push_back(preset.name);
  }
  return names;
}

}  // namespace

DeviceList list_devices() {
  os::ThreadPool workers(os::usable_cores());
  const auto cpu = devices::open_cpu(workers);
  DeviceList list{
      .usable = {{"cpu", cpu->description(), cpu->available_memory(), cpu->target().name, runnable_targets()}}};
  for (const std::string_view name : kAbsentBackEnds)
    list.unavailable.push_back({std::string(name), std::string(kAbsence)});
  return list;
}

int thread_count(const DeviceOptions& options) {
  if (!options.threads) return os::usable_cores();
  if (*options.threads < 1 || *options.threads > kMaxThreads) {
    fail(Fault::Input, "--threads {} is out of range. Give a value from 1 to {}.", *options.threads, kMaxThreads);
  }
  return static_cast<int>(*options.threads);
}

std::unique_ptr<runtime::Device> open_device(const DeviceOptions& options, Workers& workers) {
  const std::string& device = options.device;
  if (std::ranges::count(kAbsentBackEnds, back_end_of(device)) > 0) {
    fail(Fault::Environment, "--device {} is unavailable: {}. Use --device cpu.", device, kAbsence);
  }
  if (device != "auto" && device != "cpu" && device != "cpu:0") {
    fail(Fault::Input, "--device '{}' is not a device. Use auto or cpu; `sfumato devices` lists them.", device);
  }

  const std::string preset = options.target == "cpu" ? "" : options.target;
  if (!preset.empty() && !target::find_preset(preset)) {
    fail(Fault::Input, "--target '{}' is not one that Sfumato has. This machine runs cpu, {}.", preset,
         fmt::join(runnable_targets(), ", "));
  }
  return devices::open_cpu(workers, preset);
}

}  // namespace sfumato::api
