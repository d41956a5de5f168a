#include "devices/metal/metal_gpus.h"

#include <algorithm>

#include "base/error.h"
#include "devices/metal/metal_device.h"
#include "os/environment.h"

namespace sfumato::devices {
namespace {

using metal::Frameworks;
using metal::NSInteger;
using metal::NSUInteger;
using metal::Object;

/// MTLGPUFamily.
enum class Family : NSInteger { Apple7 = 1007, Metal3 = 5001 };

struct NSOperatingSystemVersion {
  NSInteger major_version;
  NSInteger minor_version = 0;
  NSInteger patch_version = 0;
};

/// The first with version 3.0 of the shading language.
constexpr NSOperatingSystemVersion kOldestMacOs{13};
/// A library to load in place of both Metal and Objective-C's runtime.
constexpr const char* kStandInVariable = "SFUMATO_METAL_LIBRARY";

os::Library open_library(const std::string& path) {
  std::string problem;
  std::optional<os::Library> library = os::Library::open_first({path}, problem);
  if (library) return std::move(*library);
  if (problem.empty()) fail(Fault::Environment, "Metal needs macOS. On this system, choose another --device.");
  fail(Fault::Environment, "Metal did not load: {}. Update macOS, or choose another --device.", problem);
}

Frameworks load_system_frameworks() {
  // Metal brings in Foundation, whose classes are found by name.
  const os::Library metal = open_library("/System/Library/Frameworks/Metal.framework/Metal");
  // Without this, a program that has no window gets no default device.
  open_library("/System/Library/Frameworks/CoreGraphics.framework/CoreGraphics");
  return {open_library("/usr/lib/libobjc.A.dylib"), metal};
}

Frameworks load_stand_in(const std::string& path) {
  std::string problem = "there is no such file";
  const std::optional<os::Library> library = os::Library::open_first({path}, problem);
  if (!library) fail(Fault::Environment, "{} names {}: {}. Correct it, or unset it.", kStandInVariable, path, problem);
  return {*library, *library};
}

const Frameworks& load_frameworks() {
  if (const std::optional<std::string> path = os::environment_variable(kStandInVariable)) {
    static const Frameworks stand_in = load_stand_in(*path);
    return stand_in;
  }
  static const Frameworks system = load_system_frameworks();
  return system;
}

std::vector<Object> all_devices(const Frameworks& frameworks) {
  std::vector<Object> devices;
  const Object array(frameworks, frameworks.MTLCopyAllDevices());
  const NSUInteger count = array ? array.send<NSUInteger>("count") : 0;
  devices.reserve(count);
  for (NSUInteger index = 0; index < count; ++index) devices.push_back(array.send<Object>("objectAtIndex:", index));
  if (!devices.empty()) return devices;
  // Some virtual machines list none, yet have one.
  if (Object only(frameworks, frameworks.MTLCreateSystemDefaultDevice()); only) devices.push_back(std::move(only));
  return devices;
}

/// The preset's limit of threads is kept, though every Mac reports more: a kernel's own limit falls as it takes
/// registers.
target::Target target_of(const Object& device) {
  const target::Target preset = target::find_preset("metal").value();
  target::Target target = preset;
  target.shared_bytes = static_cast<int64_t>(device.send<NSUInteger>("maxThreadgroupMemoryLength"));
  target.max_buffer_bytes = std::min<uint64_t>(target.max_buffer_bytes, device.send<NSUInteger>("maxBufferLength"));
  const bool has_matrices = device.send<bool>("supportsFamily:", Family::Apple7);
  if (!has_matrices || target.shared_bytes != preset.shared_bytes ||
      target.max_buffer_bytes != preset.max_buffer_bytes) {
    target.name += ":native";
  }
  if (has_matrices) return target;
  target.atoms.clear();
  // Intel's GPUs choose a width of 8 or more for each kernel, and AMD's have 32 or 64.
  target.subgroup_size = device.send<bool>("supportsFamily:", Family::Metal3) ? 8 : 1;
  // Metal does not tell the number of cores. Batches grow with it, and a slow GPU's must still suit the watchdog.
  if (device.send<bool>("isLowPower")) target.workers = 2;
  return target;
}

}  // namespace

std::vector<Gpu> find_metal_gpus() {
  const Frameworks& frameworks = load_frameworks();
  const auto process = frameworks.find_class("NSProcessInfo").send<Object>("processInfo");
  const std::string system = "macOS " + process.text("operatingSystemVersionString");
  if (!process.send<bool>("isOperatingSystemAtLeastVersion:", kOldestMacOs)) {
    fail(Fault::Environment, "this is {}. Update to macOS {} or later.", system, kOldestMacOs.major_version);
  }
  std::vector<Gpu> gpus;
  for (const Object& device : all_devices(frameworks)) {
    gpus.push_back({.name = device.text("name"),
                    .driver = system,
                    .kind = device.send<bool>("hasUnifiedMemory") ? Gpu::Kind::Integrated : Gpu::Kind::Discrete,
                    .memory_bytes = device.send<uint64_t>("recommendedMaxWorkingSetSize"),
                    .target = target_of(device),
                    .open = [device](const target::Target& target) { return metal::open_device(device, target); }});
  }
  if (gpus.empty()) {
    fail(Fault::Environment,
         "Metal finds no GPU. A sandbox or a virtual machine may hide it: run Sfumato outside them.");
  }
  return gpus;
}

}  // namespace sfumato::devices
