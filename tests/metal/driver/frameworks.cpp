#include <algorithm>
#include <functional>

#include "metal/driver/commands.h"

namespace sfumato::test::mac {
namespace {

constexpr int64_t kApple7 = 1007;
constexpr int64_t kCompileFailure = 3;

/// An object with one method.
class Responder final : public Instance {
 public:
  Responder(std::string_view selector, std::function<uint64_t(Message&)> method)
      : selector_(selector), method_(std::move(method)) {}
  Reply receive(Message& message) override { return message.selector == selector_ ? method_(message) : Reply(); }

 private:
  const std::string_view selector_;
  const std::function<uint64_t(Message&)> method_;
};

struct ProcessInfo final : Instance {
  Reply receive(Message& message) override {
    if (message.selector == "isOperatingSystemAtLeastVersion:") return machine().macos >= message.take<Triple>().x;
    if (message.selector != "operatingSystemVersionString") return {};
    return autoreleased_string("Version " + std::to_string(machine().macos) + ".5 (Build 23F79)");
  }
};

struct CompileOptions final : Instance {
  Reply receive(Message& message) override {
    if (message.selector == "setLanguageVersion:") {
      version = message.number();
    } else if (message.selector == "setFastMathEnabled:") {
      fast_math = message.flag();
    } else {
      return {};
    }
    return kNothing;
  }

  uint64_t version = 0;
  bool fast_math = true;
};

struct Function final : Instance {
  explicit Function(std::shared_ptr<const Shader> found) : shader(std::move(found)) {}
  Reply receive(Message& /*message*/) override { return {}; }

  const std::shared_ptr<const Shader> shader;
};

uint64_t refuse(Message& message, std::string why) {
  *message.take<uint64_t*>() = autoreleased_error(kCompileFailure, std::move(why));
  return kNothing;
}

uint64_t new_library(Message& message) {
  const auto source = message.object<String>();
  const auto options = message.object<CompileOptions>();
  if (!source || !options) return kNothing;
  require(options->version == 0x30000, "kernels are written in version 3.0 of the language");
  require(!options->fast_math, "fast math would lose NaN");
  ++counts().libraries;
  if (!machine().compiler_failure.empty()) return refuse(message, machine().compiler_failure);
  const std::shared_ptr<const Shader> shader = shader_for(source->text);
  if (machine().compiles_at_once) compile_shaders();
  if (!shader->diagnostics.empty()) return refuse(message, shader->diagnostics);
  return owned(std::make_shared<Responder>("newFunctionWithName:", [shader](Message& asked) {
    const auto name = asked.object<String>();
    return name && name->text == shader->name ? owned(std::make_shared<Function>(shader)) : kNothing;
  }));
}

class Device final : public Instance {
 public:
  explicit Device(GpuModel gpu) : gpu_(std::move(gpu)) {}

  bool responds_to(std::string_view selector) const override {
    return selector == "setShouldMaximizeConcurrentCompilation:" && machine().macos > 13;
  }

  Reply receive(Message& message) override {
    const std::string_view selector = message.selector;
    if (selector == "name") return autoreleased_string(gpu_.name);
    if (selector == "supportsFamily:") return supports(message.take<int64_t>());
    if (selector == "hasUnifiedMemory") return gpu_.unified_memory;
    if (selector == "isLowPower") return gpu_.low_power;
    if (selector == "recommendedMaxWorkingSetSize") return gpu_.working_set_bytes;
    if (selector == "currentAllocatedSize") return Buffer::allocated_bytes.load();
    if (selector == "maxBufferLength") return gpu_.max_buffer_bytes;
    if (selector == "maxThreadgroupMemoryLength") return gpu_.threadgroup_bytes;
    if (selector == "newCommandQueue") return owned(make_command_queue());
    if (selector == "newBufferWithLength:options:") return new_buffer(message);
    if (selector == "newLibraryWithSource:options:error:") return new_library(message);
    if (selector == "newComputePipelineStateWithFunction:error:") return new_pipeline(message);
    return responds_to(selector) ? kNothing : Reply();
  }

 private:
  bool supports(int64_t family) const { return std::ranges::count(gpu_.families, family) > 0; }

  uint64_t new_buffer(Message& message) const {
    constexpr uint64_t kShared = 0;
    constexpr uint64_t kPrivate = 32;
    const uint64_t length = message.number();
    const uint64_t options = message.number();
    require(length > 0, "a buffer cannot be empty");
    require(options == kShared || options == kPrivate, "a buffer is neither shared nor private, or is untracked");
    if (machine().refuses_buffers || length > gpu_.max_buffer_bytes) return kNothing;
    return owned(std::make_shared<Buffer>(length, options == kShared));
  }

  uint64_t new_pipeline(Message& message) const {
    const auto function = message.object<Function>();
    if (!function) return kNothing;
    if (function->shader->uses_matrices && !supports(kApple7))
      return refuse(message, "SIMD-group matrices are unsupported");
    if (function->shader->threadgroup_bytes > gpu_.threadgroup_bytes) {
      return refuse(message, "Threadgroup memory size exceeds the maximum allowed");
    }
    return owned(std::make_shared<Pipeline>(function->shader, gpu_));
  }

  const GpuModel gpu_;
};

struct DeviceArray final : Instance {
  Reply receive(Message& message) override {
    if (message.selector == "count") return gpus.size();
    if (message.selector != "objectAtIndex:") return {};
    const uint64_t index = message.number();
    if (!require(index < gpus.size(), "an index is beyond an array")) return kNothing;
    return autoreleased(std::make_shared<Device>(gpus[index]));
  }

  const std::vector<GpuModel> gpus = machine().lists_gpus ? machine().gpus : std::vector<GpuModel>();
};

}  // namespace

Machine& machine() {
  static Machine only;
  return only;
}

Counts& counts() {
  static Counts only;
  return only;
}

std::shared_ptr<Instance> make_class(std::string_view name) {
  if (name == "NSString") {
    return std::make_shared<Responder>(
        "stringWithUTF8String:", [](Message& message) { return autoreleased_string(message.take<const char*>()); });
  }
  if (name == "NSProcessInfo") {
    return std::make_shared<Responder>("processInfo",
                                       [](Message&) { return autoreleased(std::make_shared<ProcessInfo>()); });
  }
  if (name == "MTLCompileOptions") {
    return std::make_shared<Responder>("new", [](Message&) { return owned(std::make_shared<CompileOptions>()); });
  }
  return nullptr;
}

extern "C" uint64_t MTLCopyAllDevices() {
  const auto lock = lock_runtime();
  return owned(std::make_shared<DeviceArray>());
}

extern "C" uint64_t MTLCreateSystemDefaultDevice() {
  const auto lock = lock_runtime();
  return machine().gpus.empty() ? kNothing : owned(std::make_shared<Device>(machine().gpus.front()));
}

}  // namespace sfumato::test::mac
