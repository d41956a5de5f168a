#include "cuda/heavy_ops.h"

#include <iterator>
#include <sstream>

#include "base/error.h"

namespace sfumato::test {
namespace {

using graph::NodeId;

NodeId build(RandomGraph& g, const std::string& kind, const std::vector<int64_t>& n) {
  const auto operand = [&](const char* name, Shape shape) { return g.normed(g.normal(name, shape)); };
  if (kind == "linear" && n.size() == 3) return g.biased(g.project(operand("x", {1, 1, n[0], n[1]}), n[2]));
  if (kind == "conv" && n.size() == 4) return g.biased(g.project(operand("x", {n[0], n[1], n[1], n[2]}), n[3], 3));
  if (kind == "resnet" && n.size() == 3) {
    const NodeId skip = operand("skip", {n[0], n[1], n[1], n[2]});
    return g.add(skip, g.biased(g.project(operand("x", g.shape(skip)), n[2], 3)));
  }
  if (kind == "geglu" && n.size() == 3) {
    const NodeId both = g.biased(g.project(operand("x", {1, 1, n[0], n[1]}), 2 * n[2]));
    return g.multiply(g.slice(both, 0, n[2]), g.gelu(g.slice(both, n[2], n[2])));
  }
  if (kind != "attention" || n.size() != 5) fail(Fault::Input, "'{}' is not an op of {} numbers", kind, n.size());
  const NodeId queries = operand("q", {n[0], 1, n[1], n[3] * n[4]});
  const NodeId keys = operand("k", {n[0], 1, n[2], n[3] * n[4]});
  return g.attention(queries, keys, operand("v", {n[0], 1, n[2], n[3] * n[4]}), n[3]);
}

}  // namespace

Example heavy_op(const std::string& description) {
  std::istringstream words(description);
  std::string kind;
  words >> kind;
  RandomGraph graph;
  const NodeId result = graph.normed(build(graph, kind, {std::istream_iterator<int64_t>(words), {}}));
  return std::move(graph).example(result);
}

bool is_heavy(std::string_view kernel_name) {
  return kernel_name.starts_with("linear") || kernel_name.starts_with("conv") || kernel_name.starts_with("attention");
}

}  // namespace sfumato::test
