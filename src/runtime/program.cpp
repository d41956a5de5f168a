#include "runtime/program.h"

#include <fmt/ranges.h>

namespace sfumato::runtime {
namespace {

std::string print_location(const Program& program, const Location& location) {
  const auto [first, bytes] = location.band;
  if (location.kind == Location::Kind::Weight) return fmt::format("weight{}", location.index);
  if (location.kind == Location::Kind::Arena) {
    return fmt::format("arena{}[{}:{}]", location.index, location.offset, location.offset + bytes);
  }
  const Port& port = program.ports[location.index];
  return port.bands.size() == 1 ? port.name : fmt::format("{}[{}:{}]", port.name, first, first + bytes);
}

}  // namespace

uint64_t Program::weight_bytes() const {
  uint64_t bytes = 0;
  for (const WeightRecipe& recipe : weights) bytes += recipe.bytes();
  return bytes;
}

int64_t Program::multiply_adds(Rate from) const {
  int64_t total = 0;
  for (const Operation& operation : operations) {
    if (operation.rate < from) continue;
    for (const Launch& launch : operation.launches) total += launch.multiply_adds;
  }
  return total;
}

std::string print(const Program& program) {
  std::string text = fmt::format("program {}: {} bytes of arena, {} bytes of weights\n", program.name,
                                 program.arena_bytes, program.weight_bytes());
  for (const Operation& operation : program.operations) {
    text += fmt::format("{} @{}\n", operation.name, name_of(operation.rate));
    for (const Launch& launch : operation.launches) {
      std::vector<std::string> buffers;
      buffers.reserve(launch.buffers.size());
      for (const Location& location : launch.buffers) buffers.push_back(print_location(program, location));
      text += fmt::format("  {} tasks of {}({}; {})\n", launch.tasks, program.kernel_names[launch.kernel],
                          fmt::join(buffers, ", "), fmt::join(launch.arguments, ", "));
    }
  }
  return text;
}

}  // namespace sfumato::runtime
