#pragma once

#include <span>
#include <vector>

#include "compiler/spanning.h"
#include "graph/fusion.h"
#include "runtime/program.h"

namespace sfumato::compiler {

/// Gives every band of every tensor its place, and turns each fusion's parts into an operation. The launches' kernels
/// already count through the whole program's.
runtime::Program assemble(const graph::Graph& graph, std::span<const graph::Fusion> fusions, const Spanning& spanning,
                          std::span<const std::vector<Part>> parts, const target::Target& target);

}  // namespace sfumato::compiler
