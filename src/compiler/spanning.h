#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/fusion.h"
#include "runtime/program.h"
#include "schedule/lowering.h"

namespace sfumato::compiler {

/// The launches that compute a region of a fusion's root, all with the same band of each tensor.
struct Part {
  schedule::Lowering lowering;
  /// Where that is not the first.
  std::map<graph::NodeId, size_t> bands;
};

/// Spreads each tensor that is too large for a GPU's buffer over several, with no kernels or bindings of its own.
///
/// Such a tensor is stored as bands: runs of images, or else runs of one image's rows. Those overlap, so that all that
/// any one row of a reader needs is in a single band, and the rows at a seam are computed once for each side. An
/// operation is then cut into parts wherever its result or an operand changes band. Every value is computed just as it
/// would be in one buffer.
class Spanning {
 public:
  Spanning(const graph::Graph& graph, std::span<const graph::Fusion> fusions, const target::Target& target);

  /// Of a tensor that is stored.
  std::vector<runtime::Band> bands_of(graph::NodeId id) const;
  /// One part, unless a tensor spans buffers or the workspace would have to.
  std::vector<Part> lower(const graph::Fusion& fusion, const schedule::Schedule& schedule);

  /// What cannot be divided, with the figures. Once there is one, all other results are void.
  const std::optional<std::string>& obstacle() const { return obstacle_; }

 private:
  using Region = schedule::Region;

  void divide(graph::NodeId id, std::span<const graph::Fusion> fusions);
  /// The most rows of one image of a tensor that a single row of any reader needs.
  int64_t rows_read_at_once(graph::NodeId id, std::span<const graph::Fusion> fusions) const;
  std::vector<Region> regions_of(graph::NodeId id) const;
  /// For each operand that has several, a band with all that the region needs. Nothing if there is none.
  std::optional<std::map<graph::NodeId, size_t>> bands_read(const graph::Fusion& fusion, const Region& region) const;
  /// Adds the parts for a region that lies in the root's band number `band`.
  void lower_region(const graph::Fusion& fusion, const schedule::Schedule& schedule, size_t band, const Region& region,
                    std::vector<Part>& parts);
  void refuse(graph::NodeId id, uint64_t bytes);

  const graph::Graph& graph_;
  const target::Target& target_;
  /// Only of the tensors that have several.
  std::map<graph::NodeId, std::vector<Region>> bands_;
  std::optional<std::string> obstacle_;
};

}  // namespace sfumato::compiler
