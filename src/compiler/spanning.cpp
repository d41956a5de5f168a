#include "compiler/spanning.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/byte_count.h"
#include "compiler/reach.h"

namespace sfumato::compiler {
namespace {

using graph::NodeId;
using schedule::Region;

/// A GPU counts through a whole tensor in 32 bits. This leaves room for the addresses that edges form and never use.
constexpr int64_t kMostElements = 2'000'000'000;

int64_t row_elements(const Shape& shape) { return shape.width * shape.channels; }
uint64_t row_bytes(const graph::Node& node) { return row_elements(node.shape) * size_of(node.dtype); }
int64_t rows_before(const Shape& shape, const Region& region) {
  return region.first_image * shape.height + region.first_row;
}

/// Runs of whole images, about equal and of at most `most` each.
std::vector<Region> bands_of_images(const Shape& shape, int64_t most) {
  const int64_t step = ceil_div(shape.batch, ceil_div(shape.batch, most));
  std::vector<Region> bands;
  for (int64_t image = 0; image < shape.batch; image += step) {
    bands.push_back({image, std::min(step, shape.batch - image), 0, shape.height});
  }
  return bands;
}

/// Likewise of rows, with neighbours sharing `overlap` of them.
std::vector<Region> bands_of_rows(const Shape& shape, int64_t most, int64_t overlap) {
  const int64_t unshared = shape.height - overlap;
  const int64_t step = ceil_div(unshared, ceil_div(unshared, most - overlap));
  std::vector<Region> bands;
  for (int64_t image = 0; image < shape.batch; ++image) {
    for (int64_t row = 0; row < unshared; row += step) {
      bands.push_back({image, 1, row, std::min(step + overlap, shape.height - row)});
    }
  }
  return bands;
}

/// A region's first `count` images and the rest; or, of a single image, its rows.
std::pair<Region, Region> cut(const Region& region, int64_t count) {
  const auto [first_image, images, first_row, rows] = region;
  if (images > 1)
    return {{first_image, count, first_row, rows}, {first_image + count, images - count, first_row, rows}};
  return {{first_image, 1, first_row, count}, {first_image, 1, first_row + count, rows - count}};
}

}  // namespace

Spanning::Spanning(const graph::Graph& graph, std::span<const graph::Fusion> fusions, const target::Target& target)
    : graph_(graph), target_(target) {
  if (!target.is_gpu()) return;
  for (NodeId id = 0; id < graph.size() && !obstacle_; ++id) {
    if (is_leaf(graph[id].op) || std::ranges::binary_search(fusions, id, {}, &graph::Fusion::root)) divide(id, fusions);
  }
}

void Spanning::divide(NodeId id, std::span<const graph::Fusion> fusions) {
  const graph::Node& node = graph_[id];
  const Shape& shape = node.shape;
  if (shape.elements() > kMostElements) {
    obstacle_ = fmt::format("'{}' has {} values, but a GPU's indices reach only {}", node.name, shape.elements(),
                            kMostElements);
    return;
  }
  if (node.op == graph::Op::Weight) {
    if (node.recipe.bytes() > target_.max_buffer_bytes) refuse(id, node.recipe.bytes());
    return;
  }
  const auto most_rows = static_cast<int64_t>(target_.max_buffer_bytes / row_bytes(node));
  if (shape.batch * shape.height <= most_rows) return;
  if (shape.height <= most_rows) {
    bands_[id] = bands_of_images(shape, most_rows / shape.height);
    return;
  }
  const int64_t at_once = rows_read_at_once(id, fusions);
  if (at_once > most_rows) return refuse(id, at_once * row_bytes(node));
  bands_[id] = bands_of_rows(shape, most_rows, at_once - 1);
}

int64_t Spanning::rows_read_at_once(NodeId id, std::span<const graph::Fusion> fusions) const {
  int64_t most = 1;
  for (const graph::Fusion& reader : fusions) {
    if (!reader.reads(id)) continue;
    for (int64_t row = 0; row < graph_[reader.root].shape.height; ++row) {
      most = std::max(most, reach_of(graph_, reader, {0, 1, row, 1}).at(id).rows);
    }
  }
  return most;
}

std::vector<Region> Spanning::regions_of(NodeId id) const {
  const Shape& shape = graph_[id].shape;
  return bands_.contains(id) ? bands_.at(id) : std::vector<Region>{{0, shape.batch, 0, shape.height}};
}

std::vector<runtime::Band> Spanning::bands_of(NodeId id) const {
  const uint64_t row = row_bytes(graph_[id]);
  std::vector<runtime::Band> bands;
  for (const Region& region : regions_of(id)) {
    bands.push_back({rows_before(graph_[id].shape, region) * row, region.images * region.rows * row});
  }
  return bands;
}

std::optional<std::map<NodeId, size_t>> Spanning::bands_read(const graph::Fusion& fusion, const Region& region) const {
  std::map<NodeId, size_t> chosen;
  for (const auto& [operand, needed] : reach_of(graph_, fusion, region)) {
    if (!bands_.contains(operand)) continue;
    const std::vector<Region>& bands = bands_.at(operand);
    const auto found = std::ranges::find_if(bands, [&](const Region& band) { return contains(band, needed); });
    if (found == bands.end()) return std::nullopt;
    chosen[operand] = found - bands.begin();
  }
  return chosen;
}

std::vector<Part> Spanning::lower(const graph::Fusion& fusion, const schedule::Schedule& schedule) {
  if (!target_.is_gpu()) return {{schedule::lower({graph_, fusion, target_}, schedule)}};
  std::vector<Part> parts;
  const std::vector<Region> bands = regions_of(fusion.root);
  for (size_t band = 0; band < bands.size(); ++band) lower_region(fusion, schedule, band, bands[band], parts);
  return parts;
}

void Spanning::lower_region(const graph::Fusion& fusion, const schedule::Schedule& schedule, size_t band,
                            const Region& region, std::vector<Part>& parts) {
  if (obstacle_) return;
  const int64_t extent = region.images > 1 ? region.images : region.rows;
  int64_t first_piece = extent / 2;
  if (std::optional<std::map<NodeId, size_t>> bands = bands_read(fusion, region)) {
    if (band > 0) (*bands)[fusion.root] = band;
    schedule::Problem problem{graph_, fusion, target_, region};
    for (const auto& [id, index] : *bands) {
      problem.origins[id] = rows_before(graph_[id].shape, bands_.at(id)[index]) * row_elements(graph_[id].shape);
    }
    schedule::Lowering lowering = schedule::lower(problem, schedule);
    if (lowering.workspace_bytes <= target_.max_buffer_bytes) return parts.push_back({std::move(lowering), *bands});
    if (extent == 1) return refuse(fusion.root, lowering.workspace_bytes);
  } else if (extent == 1) {
    obstacle_ = fmt::format("'{}' reads two images of one tensor that do not share a buffer of {}",
                            graph_[fusion.root].name, format_bytes(target_.max_buffer_bytes));
    return;
  } else {
    // As much as comes before an operand changes band.
    const auto is_readable = [&](int64_t count) { return bands_read(fusion, cut(region, count).first).has_value(); };
    first_piece = 1;
    while (first_piece + 1 < extent && is_readable(first_piece + 1)) ++first_piece;
  }
  const auto [first, rest] = cut(region, first_piece);
  lower_region(fusion, schedule, band, first, parts);
  lower_region(fusion, schedule, band, rest, parts);
}

void Spanning::refuse(NodeId id, uint64_t bytes) {
  obstacle_ = fmt::format("'{}' needs {} in one buffer, but {} allows only {}", graph_[id].name, format_bytes(bytes),
                          target_.name, format_bytes(target_.max_buffer_bytes));
}

}  // namespace sfumato::compiler
