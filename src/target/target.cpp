#include "target/target.h"

namespace sfumato::target {

std::optional<MatrixAtom> Target::atom_for(DType factors) const {
  for (const MatrixAtom& atom : atoms) {
    if (atom.factors == factors) return atom;
  }
  return std::nullopt;
}

const std::vector<Target>& presets() {
  static const std::vector<Target> all{
      {.name = "cpu:x86-64", .instruction_set = "x86-64", .vector_extension = "SSE2", .lanes = 4, .registers = 16},
      {.name = "cpu:x86-64-v3",
       .instruction_set = "x86-64-v3",
       .level = 3,
       .vector_extension = "AVX2",
       .lanes = 8,
       .registers = 16,
       .converts_halves = true},
      {.name = "cpu:x86-64-v4",
       .instruction_set = "x86-64-v4",
       .level = 4,
       .vector_extension = "AVX-512",
       .lanes = 16,
       .registers = 32,
       .converts_halves = true,
       .core_cache_bytes = int64_t{1} << 20},
      {.name = "cpu:armv8-a",
       .architecture = Architecture::AArch64,
       .instruction_set = "generic",
       .vector_extension = "NEON",
       .lanes = 4,
       .registers = 32,
       .converts_halves = true},
  };
  return all;
}

std::optional<Target> find_preset(std::string_view name) {
  for (const std::vector<Target>* kind : {&presets(), &gpu_presets()}) {
    for (const Target& preset : *kind) {
      if (preset.name == name) return preset;
    }
  }
  return std::nullopt;
}

}  // namespace sfumato::target
