#pragma once

#include <map>
#include <optional>
#include <vector>

#include "graph/fusion.h"
#include "kernel/kernel.h"
#include "schedule/schedule.h"
#include "target/target.h"

namespace sfumato::schedule {

/// A launch's buffer: a node's value, or else the workspace.
using Binding = std::optional<graph::NodeId>;

struct Launch {
  /// An index into the lowering's kernels.
  int kernel = 0;
  std::vector<Binding> buffers;
  std::vector<int64_t> arguments;
  int64_t tasks = 0;
  int64_t multiply_adds = 0;
};

/// How one fusion is computed at one size. Only the launches and the workspace depend on that size.
struct Lowering {
  std::vector<kernel::Kernel> kernels;
  std::vector<Launch> launches;
  /// Memory through which its launches pass data to each other.
  uint64_t workspace_bytes = 0;
};

/// Whole rows of a tensor: all those of some images, or some of one image's.
struct Region {
  int64_t first_image = 0;
  int64_t images = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
};

/// What every template starts from.
struct Problem {
  const graph::Graph& graph;
  const graph::Fusion& fusion;
  const target::Target& target;
  /// The part of the root to compute, if not all. It changes launches and never kernels. Only for GPUs.
  std::optional<Region> part;
  /// For each tensor of which only a band is bound, the number of the band's first element. Likewise.
  std::map<graph::NodeId, int64_t> origins;

  Region region() const { return part.value_or(Region{0, root().shape.batch, 0, root().shape.height}); }
  /// The region's pixels are adjacent, counting through batch, height and width.
  int64_t first_pixel() const {
    return (region().first_image * root().shape.height + region().first_row) * root().shape.width;
  }
  int64_t pixels() const { return region().images * region().rows * root().shape.width; }
  /// The anchor's, for the region.
  int64_t multiply_adds() const {
    return graph::multiply_adds(graph, *fusion.anchor) / root().shape.pixels() * pixels();
  }
  const graph::Node& anchor() const { return graph[*fusion.anchor]; }
  const graph::Node& anchor_operand(int index) const { return graph.operand(*fusion.anchor, index); }
  const graph::Node& root() const { return graph[fusion.root]; }

  // For a Linear or Conv.
  Factor factor() const { return anchor_operand(1).recipe.factor; }
  /// The filter's shape, as far as a kernel may depend on it. A branch's rank is only some multiple of this one's.
  Shape fixed_filter() const {
    const Shape& filter = anchor_operand(1).shape;
    if (factor() == Factor::None) return filter;
    return factor() == Factor::Down ? filter.with_batch(kRankStep) : filter.with_channels(kRankStep);
  }
};

/// Fills in the schedule's template. The kernels are not simplified yet.
Lowering lower(const Problem& problem, const Schedule& schedule);

}  // namespace sfumato::schedule
