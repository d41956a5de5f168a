#pragma once

#include <memory>
#include <string_view>

#include "base/parallel.h"
#include "runtime/device.h"

namespace sfumato::devices {

/// This machine's processor, running kernels on `workers`. `preset` names another instruction set than the best
/// that it has for f32, such as `cpu:x86-64-v3`; one that it lacks is refused.
std::unique_ptr<runtime::Device> open_cpu(Workers& workers, std::string_view preset = {});

/// For kernels that are compiled already, whose blocks are sized for the target's cache rather than this processor's.
std::unique_ptr<runtime::Device> open_cpu_as(Workers& workers, const target::Target& target);

/// Whether this machine can run the preset's kernels.
bool cpu_supports(const target::Target& preset);
/// The preset with this machine's widest vectors, and any atom for bf16.
target::Target widest_cpu_preset();
/// The same with its best dot products of bytes instead, if it has any for vectors of that width.
target::Target integer_cpu_preset();
/// The widest preset, with the extensions of every other that this machine can run.
target::Target cpu_abilities();

}  // namespace sfumato::devices
