#include "target/shortfall.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/byte_count.h"

namespace sfumato::target {
namespace {

std::optional<std::string> missing_instructions(const Target& wanted, const Target& offered) {
  if (wanted.architecture != offered.architecture) {
    constexpr std::array kNames{"x86-64 instructions", "AArch64 instructions", "CUDA", "Vulkan", "Metal", "WebGPU"};
    return kNames[static_cast<size_t>(wanted.architecture)];
  }
  const auto is_offered = [&](const std::string& name) { return std::ranges::count(offered.extensions(), name) > 0; };
  if (!wanted.is_gpu() && (wanted.level > offered.level || !std::ranges::all_of(wanted.extensions(), is_offered))) {
    return fmt::format("{} ({})", wanted.vector_extension, wanted.instruction_set);
  }
  // A cubin runs only on its own major version, from its minor version on.
  if (wanted.architecture == Architecture::Cuda &&
      (wanted.level / 10 != offered.level / 10 || wanted.level > offered.level)) {
    return fmt::format("the instructions of sm_{} (it is sm_{})", wanted.level, offered.level);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> shortfall(const Target& wanted, const Target& offered) {
  if (const auto instructions = missing_instructions(wanted, offered)) return {*instructions};
  if (!wanted.is_gpu()) return {};

  std::vector<std::string> lacking;
  const auto count = [&](int Target::* limit, std::string_view what) {
    if (wanted.*limit <= offered.*limit) return;
    lacking.push_back(fmt::format("{} {} (it has {})", wanted.*limit, what, offered.*limit));
  };
  const auto bytes = [&](auto Target::* limit, std::string_view what) {
    if (wanted.*limit <= offered.*limit) return;
    lacking.push_back(
        fmt::format("{} {} (it has {})", format_bytes(wanted.*limit), what, format_bytes(offered.*limit)));
  };
  count(&Target::max_threads, "threads in a workgroup");
  count(&Target::subgroup_size, "threads in a subgroup");
  count(&Target::max_bindings, "buffers in a kernel");
  bytes(&Target::shared_bytes, "of shared memory");
  bytes(&Target::max_buffer_bytes, "in a buffer");
  if (wanted.buffer_alignment < offered.buffer_alignment) {
    lacking.push_back(fmt::format("buffers bound at any multiple of {} bytes", wanted.buffer_alignment));
  }
  if (wanted.stores_halves && !offered.stores_halves) lacking.emplace_back("f16 storage");
  if (wanted.copies_asynchronously && !offered.copies_asynchronously) lacking.emplace_back("asynchronous copies");
  for (const MatrixAtom& atom : wanted.atoms) {
    if (std::ranges::count(offered.atoms, atom) > 0) continue;
    lacking.push_back(fmt::format("{}x{}x{} {} matrices on subgroups of {}", atom.rows, atom.columns, atom.depth,
                                  name_of(atom.factors), atom.threads));
  }
  return lacking;
}

}  // namespace sfumato::target
