#pragma once

#include <string>

#include "graph/graph.h"

namespace sfumato::graph {

/// One line, such as `%7 = conv(%5, %6) stride=1 padding=1 : f32 2x64x64x320 @step  # unet.conv_in`.
std::string print_node(const Graph& graph, NodeId id);
std::string print(const Graph& graph);

}  // namespace sfumato::graph
