#include "graph/fusion.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "graph/printer.h"

namespace sfumato::graph {

bool Fusion::reads(NodeId id) const { return std::ranges::find(operands, id) != operands.end(); }

std::vector<NodeId> members_of(const Graph& graph, const Fusion& fusion) {
  std::set<NodeId> members;
  for (std::vector<NodeId> pending{fusion.root}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (fusion.reads(id) || !members.insert(id).second) continue;
    pending.insert(pending.end(), graph[id].operands.begin(), graph[id].operands.end());
  }
  return {members.begin(), members.end()};
}

std::string print(const Graph& graph, std::span<const Fusion> fusions) {
  std::string text;
  for (const Fusion& fusion : fusions) {
    text += fmt::format("%{} = fusion(%{}) {{\n", fusion.root, fmt::join(fusion.operands, ", %"));
    for (const NodeId id : members_of(graph, fusion)) {
      text += fmt::format("{} {}\n", id == fusion.anchor ? '*' : ' ', print_node(graph, id));
    }
    text += "}\n";
  }
  return text;
}

}  // namespace sfumato::graph
