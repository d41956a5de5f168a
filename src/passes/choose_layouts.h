#pragma once

#include <optional>

#include "graph/graph.h"
#include "target/target.h"

namespace sfumato::passes {

/// Decides how the device holds each weight. Vectors are f32, and quantised weights stay so. The rest are `held`,
/// or else as stored, or in the narrowest type that kernels read and that loses nothing. A CPU's matrices and filters
/// are packed in panels, and a GPU's are channels-last.
///
/// Nothing here depends on a size or a schedule, so all of those share one copy. Activations need no choice: they are
/// channels-last throughout.
graph::Graph choose_layouts(const graph::Graph& graph, const target::Target& target, std::optional<DType> held);

}  // namespace sfumato::passes
