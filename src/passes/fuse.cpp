#include "passes/fuse.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace sfumato::passes {

using namespace graph;

namespace {

/// Fusions follow from one decision: which values are stored in memory. Each stored value is a fusion's root.
class Fuser {
 public:
  Fuser(const Graph& graph, const target::Target& target)
      : graph_(graph), target_(target), users_(graph.users()), stored_(graph.size()), in_epilogue_(graph.size()) {}

  std::vector<Fusion> run() {
    // Where two anchors could take the same addition, the later one does, as the other's result exists by then.
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (is_anchor(graph_[id].op)) grow_epilogue(id);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_leaf(graph_[id].op) || graph_.is_output(id) || (!in_epilogue_[id] && !can_be_inlined(id))) {
        stored_[id] = true;
      }
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_root(id)) split_until_it_binds(id);
    }
    std::vector<Fusion> fusions;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_root(id)) fusions.push_back(fusion_at(id));
    }
    return fusions;
  }

 private:
  bool is_root(NodeId id) const { return stored_[id] && !is_leaf(graph_[id].op); }

  // Follows the anchor's value forwards, and keeps the longest stretch after which only one value is still wanted.
  // That covers chains, and also forks that meet again, as GEGLU's two halves do.
  void grow_epilogue(NodeId anchor) {
    std::vector<NodeId> members{anchor};
    std::set<NodeId> waiting(users_[anchor].begin(), users_[anchor].end());
    size_t kept = 1;
    while (!waiting.empty() && !graph_.is_output(members.back())) {
      const NodeId next = waiting.extract(waiting.begin()).value();
      if (!can_follow(anchor, members, next)) break;
      members.push_back(next);
      if (waiting.empty()) kept = members.size();
      waiting.insert(users_[next].begin(), users_[next].end());
    }
    for (size_t index = 0; index < kept; ++index) in_epilogue_[members[index]] = true;
    stored_[members[kept - 1]] = true;
  }

  bool can_follow(NodeId anchor, const std::vector<NodeId>& members, NodeId id) const {
    const Node& node = graph_[id];
    const Op kind = graph_[anchor].op;
    if (kind == Op::RowMoments || kind == Op::GroupAffine) return false;
    if (in_epilogue_[id] || node.rate != graph_[anchor].rate) return false;
    if (node.op == Op::Slice) {
      return kind == Op::Linear &&
             node.attributes.begin % std::max<int64_t>(graph_.operand(anchor, 1).recipe.panel, 1) == 0;
    }
    return is_elementwise(node.op) && std::ranges::all_of(node.operands, [&](NodeId operand) {
             return graph_[operand].shape == node.shape || std::ranges::count(members, operand) == 0;
           });
  }

  bool can_be_inlined(NodeId id) const {
    const Node& node = graph_[id];
    if (is_view(node.op)) return true;
    if (users_[id].size() != 1) return false;
    // Look through views, which would each compute it again.
    NodeId reader = users_[id][0];
    while (is_view(graph_[reader].op) && users_[reader].size() == 1) reader = users_[reader][0];
    const Node& user = graph_[reader];
    if (user.rate != node.rate || (is_view(user.op) && !users_[reader].empty())) return false;
    if (is_anchor(user.op)) return target_.fuses_into_loads;
    const bool is_activation = node.operands.size() == 1;
    return !is_activation || user.shape == node.shape;
  }

  Fusion fusion_at(NodeId root) const {
    Fusion fusion{root};
    collect(root, fusion);
    return fusion;
  }

  void collect(NodeId id, Fusion& fusion) const {
    if (is_anchor(graph_[id].op)) fusion.anchor = id;
    for (const NodeId operand : graph_[id].operands) {
      if (!stored_[operand]) {
        collect(operand, fusion);
      } else if (!fusion.reads(operand)) {
        fusion.operands.push_back(operand);
      }
    }
  }

  void split_until_it_binds(NodeId root) {
    const auto most_operands = static_cast<size_t>(target_.max_bindings - 1);
    for (Fusion fusion = fusion_at(root); fusion.operands.size() > most_operands; fusion = fusion_at(root)) {
      // Store the inner value that takes the most operands with it.
      NodeId best = root;
      size_t best_operands = 1;
      for (const NodeId member : members_of(graph_, fusion)) {
        const size_t operands = fusion_at(member).operands.size();
        if (operands <= best_operands || operands > most_operands) continue;
        best = member;
        best_operands = operands;
      }
      ensure(best != root, "'{}' cannot be computed with {} bindings", graph_[root].name, target_.max_bindings);
      stored_[best] = true;
    }
  }

  const Graph& graph_;
  const target::Target& target_;
  const std::vector<std::vector<NodeId>> users_;
  std::vector<bool> stored_;
  std::vector<bool> in_epilogue_;
};

}  // namespace

std::vector<Fusion> fuse(const Graph& graph, const target::Target& target) { return Fuser(graph, target).run(); }

}  // namespace sfumato::passes
