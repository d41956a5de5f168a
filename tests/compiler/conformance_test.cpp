// The conformance suite on CPUs, and on every kind of target in the kernel interpreter.

#include "support/conformance.h"

#include "compiler/amx_stand_in.h"
#include "devices/cpu/cpu_device.h"

namespace sfumato::test {
namespace {

Subject interpreted(const target::Target& target, Precision precision = Precision::Single) {
  constexpr std::array kSuffixes{"", " half", " half after norms", "", " int8"};
  return {.name = "interpreted " + target.name + kSuffixes[static_cast<size_t>(precision)],
          .open = [target] { return interpreted_backend(target); },
          .precision = precision,
          .random_rounds = target.is_gpu() ? 2 : 3};
}

Subject interpreted(const char* preset, Precision precision = Precision::Single) {
  return interpreted(target::find_preset(preset).value(), precision);
}

Subject native(const std::string& preset, Precision precision = Precision::Single) {
  const auto obstacle = [preset] {
    return devices::cpu_supports(target::find_preset(preset).value()) ? "" : "this processor lacks " + preset;
  };
  return {.name = preset + (precision == Precision::Integer ? " int8" : ""),
          .open = [preset] { return native_backend(preset); },
          .obstacle = obstacle,
          .needs_hardware = true,
          .precision = precision};
}

/// AMX's machine code, on a processor that has all but AMX itself.
Subject amx_stand_in() {
  Subject subject = native("cpu:x86-64-v4-bf16", Precision::BrainFloat);
  subject.name = "amx stand-in";
  subject.open = amx_stand_in_backend;
  return subject;
}

Subject neon(const std::string& preset, Precision precision = Precision::Single) {
  return {.name = "emulated " + preset,
          .open = [preset] { return emulated_neon_backend(preset); },
          .obstacle = [] { return can_emulate_neon() ? "" : "qemu-aarch64 or clang is missing"; },
          .precision = precision};
}

/// So few workers that the large tiles are chosen.
target::Target with_one_worker(const char* preset) {
  target::Target target = target::find_preset(preset).value();
  target.workers = 1;
  return target;
}

/// As AMD's GPUs have.
target::Target with_wide_subgroups() {
  target::Target target = with_one_worker("vulkan:matrix");
  target.name += " by 64";
  target.atoms[0].threads = 64;
  return target;
}

INSTANTIATE_TEST_SUITE_P(
    , Conformance,
    testing::Values(
        interpreted("cpu:x86-64-v3"), interpreted("cpu:x86-64-v4"), native("cpu:x86-64"), native("cpu:x86-64-v3"),
        native("cpu:x86-64-v4"), neon("cpu:armv8-a"), interpreted("cpu:x86-64-v4-bf16", Precision::BrainFloat),
        interpreted("cpu:x86-64-v4-amx", Precision::BrainFloat), native("cpu:x86-64-v4-bf16", Precision::BrainFloat),
        native("cpu:x86-64-v4-amx", Precision::BrainFloat), amx_stand_in(),
        neon("cpu:armv8-a-bf16", Precision::BrainFloat), interpreted("cpu:x86-64-v4-vnni", Precision::Integer),
        native("cpu:x86-64-v3", Precision::Integer), native("cpu:x86-64-v3-vnni", Precision::Integer),
        native("cpu:x86-64-v4-vnni", Precision::Integer), neon("cpu:armv8-a-dotprod", Precision::Integer),
        interpreted("vulkan"), interpreted(with_one_worker("webgpu:f16"), Precision::Half),
        interpreted("vulkan:matrix", Precision::Half), interpreted(with_wide_subgroups(), Precision::Half),
        interpreted(with_one_worker("metal"), Precision::Half), interpreted("cuda:sm_75", Precision::Half),
        interpreted(with_one_worker("cuda:sm_86"), Precision::Half),
        interpreted("cuda:sm_90", Precision::HalfAfterNorms)),
    subject_name);

}  // namespace
}  // namespace sfumato::test
