#include "target/target.h"

#include <algorithm>

namespace sfumato::target {

std::optional<MatrixAtom> Target::atom_for(DType factors) const {
  for (const MatrixAtom& atom : atoms) {
    if (atom.factors == factors) return atom;
  }
  return std::nullopt;
}

std::vector<std::string> Target::extensions() const {
  std::vector<std::string> names;
  for (size_t at = instruction_set.find(",+"); at != std::string::npos;) {
    const size_t next = instruction_set.find(",+", at + 2);
    names.push_back(instruction_set.substr(at + 2, next == std::string::npos ? next : next - at - 2));
    at = next;
  }
  return names;
}

std::optional<MatrixAtom> Target::integer_atom() const {
  const std::vector<std::string> names = extensions();
  const auto has = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  const bool has_vnni = has("avx512vnni") || has("avxvnni");
  // AVX2 can build one from four instructions. AVX-512 has too few ports for that to gain anything.
  const bool has_avx2 = architecture == Architecture::X86_64 && level == 3;
  if (!has_vnni && !has_avx2 && !has("dotprod")) return std::nullopt;
  return MatrixAtom{.rows = 1, .columns = lanes, .depth = 4, .factors = has_vnni ? DType::U8 : DType::I8, .threads = 1};
}

namespace {

Target extended(Target plain, std::string_view suffix, std::string_view title, std::string_view extensions) {
  plain.name += suffix;
  plain.vector_extension += title;
  plain.instruction_set += extensions;
  return plain;
}

/// Dot products take two factors for each lane. AMX has sixteen rows of sixteen such pairs.
Target with_bf16(Target plain, int rows) {
  plain.atoms = {{.rows = rows, .columns = plain.lanes, .depth = 2 * rows, .factors = DType::BF16, .threads = 1}};
  return plain;
}

std::vector<Target> cpu_presets() {
  std::vector<Target> all{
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
  const Target avx512 = all[2];
  const Target neon = all[3];
  all.push_back(extended(all[1], "-vnni", " with VNNI", ",+avxvnni"));
  all.push_back(extended(avx512, "-vnni", " with VNNI", ",+avx512vnni"));
  all.push_back(extended(neon, "-dotprod", " with dot products", ",+dotprod"));
  all.push_back(with_bf16(extended(avx512, "-bf16", " with bf16", ",+avx512bf16"), 1));
  all.push_back(with_bf16(extended(avx512, "-amx", " with AMX", ",+avx512bf16,+amx-tile,+amx-bf16"), 16));
  all.push_back(with_bf16(extended(neon, "-bf16", " with bf16", ",+bf16"), 1));
  return all;
}

}  // namespace

const std::vector<Target>& presets() {
  static const std::vector<Target> all = cpu_presets();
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
