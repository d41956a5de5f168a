#include "compiler/reach.h"

#include <algorithm>

namespace sfumato::compiler {
namespace {

using graph::NodeId;
using graph::Op;
using schedule::Region;

Region with_rows(Region region, int64_t first, int64_t end) {
  return {region.first_image, region.images, first, end - first};
}

Region with_images(Region region, int64_t first, int64_t end) {
  return {first, end - first, region.first_row, region.rows};
}

int64_t end_image(const Region& region) { return region.first_image + region.images; }
int64_t end_row(const Region& region) { return region.first_row + region.rows; }

Region hull(const Region& a, const Region& b) {
  return with_rows(with_images(a, std::min(a.first_image, b.first_image), std::max(end_image(a), end_image(b))),
                   std::min(a.first_row, b.first_row), std::max(end_row(a), end_row(b)));
}

/// What a node reads of its operand number `index`, broadcasting aside.
Region read_by(const graph::Graph& graph, NodeId id, size_t index, const Region& wanted) {
  const graph::Attributes& attributes = graph[id].attributes;
  const Shape& from = graph[graph[id].operands[index]].shape;
  switch (graph[id].op) {
    case Op::SliceBatch:
      return with_images(wanted, wanted.first_image + attributes.begin, end_image(wanted) + attributes.begin);
    case Op::Repeat: {
      const int64_t first = wanted.first_image % from.batch;
      const bool wraps = first + wanted.images > from.batch;
      return wraps ? with_images(wanted, 0, from.batch) : with_images(wanted, first, first + wanted.images);
    }
    case Op::Upsample: return with_rows(wanted, wanted.first_row / 2, ceil_div(end_row(wanted), 2));
    case Op::Conv: {
      const auto top = [&](int64_t row) { return row * attributes.stride - attributes.padding; };
      const int64_t end = top(end_row(wanted) - 1) + graph.operand(id, 1).shape.height;
      return with_rows(wanted, std::max<int64_t>(top(wanted.first_row), 0), std::min(end, from.height));
    }
    case Op::Attention: return index == 0 ? wanted : with_rows(wanted, 0, from.height);
    case Op::GroupAffine: return with_rows(wanted, 0, from.height);
    default: return wanted;
  }
}

void follow(const graph::Graph& graph, const graph::Fusion& fusion, NodeId id, Region wanted,
            std::map<NodeId, Region>& reach) {
  const graph::Node& node = graph[id];
  if (node.op == Op::Weight) return;
  if (node.shape.batch == 1) wanted = with_images(wanted, 0, 1);
  if (node.shape.height == 1) wanted = with_rows(wanted, 0, 1);
  if (fusion.reads(id)) {
    Region& known = reach.try_emplace(id, wanted).first->second;
    known = hull(known, wanted);
    return;
  }
  for (size_t index = 0; index < node.operands.size(); ++index) {
    follow(graph, fusion, node.operands[index], read_by(graph, id, index, wanted), reach);
  }
}

}  // namespace

std::map<NodeId, Region> reach_of(const graph::Graph& graph, const graph::Fusion& fusion, const Region& part) {
  std::map<NodeId, Region> reach;
  follow(graph, fusion, fusion.root, part, reach);
  return reach;
}

bool contains(const Region& outer, const Region& inner) {
  return outer.first_image <= inner.first_image && end_image(inner) <= end_image(outer) &&
         outer.first_row <= inner.first_row && end_row(inner) <= end_row(outer);
}

}  // namespace sfumato::compiler
