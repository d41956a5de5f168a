#pragma once

#include <functional>
#include <string>

#include "graph/graph.h"

namespace sfumato::passes {

/// Adds x Down^T Up^T to products with quantised filters. `rank_of` gives a tensor's rank, or zero.
///
/// If any such Linear has a rank, they all get a branch, and likewise the Convs. Zeros cost a little, but all the LoRAs
/// that there can be then make just three graphs, whose kernels a package can hold.
///
/// Runs while each weight is one tensor.
graph::Graph add_branches(const graph::Graph& graph, const std::function<int64_t(const std::string&)>& rank_of);

}  // namespace sfumato::passes
