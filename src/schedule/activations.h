#pragma once

#include "graph/graph.h"
#include "kernel/builder.h"

namespace sfumato::schedule {

/// Emits an element-wise op. One with a single operand ignores `b`.
kernel::Value emit_elementwise(const graph::Node& node, kernel::Value a, kernel::Value b);
/// For one that has no attributes.
kernel::Value emit_elementwise(graph::Op op, kernel::Value a, kernel::Value b);

}  // namespace sfumato::schedule
