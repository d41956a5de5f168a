#include "api/devices.h"

#include <algorithm>
#include <array>

#include "api/back_ends.h"
#include "api/device_choice.h"
#include "api/engine.h"
#include "base/error.h"
#include "devices/cpu/cpu_device.h"
#include "os/thread_pool.h"
#include "target/shortfall.h"

namespace sfumato::api {
namespace {

class Lister {
 public:
  explicit Lister(const Facilities& facilities) : facilities_(facilities) {}

  DeviceList list() && {
    const auto cpu = devices::open_cpu(workers_);
    add({"cpu", cpu->description(), cpu->available_memory()}, cpu->target());
    for (const GpuBackEnd& back_end : kGpuBackEnds) add_gpus(back_end);
    return std::move(list_);
  }

 private:
  void add_gpus(const GpuBackEnd& back_end) {
    constexpr std::array kKinds{"discrete", "integrated", "software"};
    try {
      for (int index = 0; const devices::Gpu& gpu : facilities_.find_gpus(back_end.architecture)) {
        add({.name = fmt::format("{}:{}", back_end.name, index++),
             .description = gpu.name,
             .available_memory = gpu.memory_bytes,
             .kind = kKinds[static_cast<size_t>(gpu.kind)],
             .driver = gpu.driver},
            facilities_.compilable(gpu.target));
      }
    } catch (const Error& error) {
      list_.unavailable.push_back({std::string(back_end.name), error.what()});
    }
  }

  void add(DeviceInfo device, const target::Target& target) {
    try {
      if (facilities_.open_compiler) facilities_.open_compiler(target, workers_, {});
    } catch (const Error& error) {
      list_.unavailable.push_back(
          {device.name, fmt::format("{} Until then, {} can run only packages.", error.what(), device.description)});
      return;
    }
    device.target = target.name;
    device.targets = targets_within(target.is_gpu() ? target : devices::cpu_abilities());
    if (facilities_.is_stored(target)) {
      std::erase_if(device.targets, [&](const std::string& name) {
        return !facilities_.is_stored({.name = name, .architecture = target.architecture});
      });
    }
    device.precision = arithmetic_of(target, precision_for(target, {}));
    list_.usable.push_back(std::move(device));
  }

  const Facilities& facilities_;
  os::ThreadPool workers_{os::usable_cores()};
  DeviceList list_;
};

}  // namespace

DeviceList list_devices(const Facilities& facilities) { return Lister(facilities).list(); }

int thread_count(const DeviceOptions& options) {
  if (!options.threads) return os::usable_cores();
  if (*options.threads < 1 || *options.threads > kMaxThreads) {
    fail(Fault::Input, "--threads {} is out of range. Give a value from 1 to {}.", *options.threads, kMaxThreads);
  }
  return static_cast<int>(*options.threads);
}

std::unique_ptr<runtime::Device> open_device(const DeviceOptions& options, Workers& workers) {
  return choose_device(options, {}, workers, {}, {});
}

std::vector<std::string> target_names() {
  std::vector<std::string> names{"cpu"};
  for (const auto* presets : {&target::presets(), &target::gpu_presets()}) {
    for (const target::Target& preset : *presets) names.push_back(preset.name);
  }
  return names;
}

std::vector<std::string> targets_within(const target::Target& offered) {
  std::vector<std::string> names;
  for (const target::Target& preset : offered.is_gpu() ? target::gpu_presets() : target::presets()) {
    if (shortfall(preset, offered).empty()) names.push_back(preset.name);
  }
  if (std::ranges::count(names, offered.name) == 0) names.push_back(offered.name);
  return names;
}

}  // namespace sfumato::api
