#pragma once

#include <span>

#include "graph/fusion.h"
#include "runtime/program.h"
#include "schedule/lowering.h"

namespace sfumato::compiler {

/// Gives every tensor its place, and turns each fusion's launches into an operation. The launches' kernels already
/// count through the whole program's.
runtime::Program assemble(const graph::Graph& graph, std::span<const graph::Fusion> fusions,
                          std::span<const schedule::Lowering> lowerings, const target::Target& target);

}  // namespace sfumato::compiler
