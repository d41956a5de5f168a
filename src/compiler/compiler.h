#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/dump.h"
#include "base/precision.h"
#include "graph/fusion.h"
#include "graph/graph.h"
#include "kernel/kernel.h"
#include "runtime/program.h"
#include "schedule/schedule.h"
#include "target/target.h"

namespace sfumato::compiler {

struct Options {
  /// How matrices, filters and tables are held: F32, F16 or BF16; or Q8 or Q4, but for the sensitive ones. By default
  /// those that are stored quantised stay so. The rest are F16 at half precision, and otherwise as stored or nearly.
  std::optional<DType> weights;
  Dump dump;
  /// May replace the default schedule of each fusion.
  std::function<schedule::Schedule(const graph::Graph&, const graph::Fusion&, const schedule::Schedule&)> reschedule;
  Precision precision = Precision::Single;
  /// Whether to add the kernels that the same graph would choose at other sizes, for a package.
  bool for_every_size = false;
  /// For that, all that `reschedule` might give a fusion at other sizes.
  std::function<std::vector<schedule::Schedule>(const graph::Graph&, const graph::Fusion&)> other_schedules;
  /// Asked of each filter that is held quantised: the rank of what a branch beside its product is to add. That is how
  /// LoRAs change a tensor that was also stored so.
  std::function<int64_t(const std::string& tensor)> branch_rank;
};

struct Compilation {
  /// The graph after its passes, and its fusions: one for each of the program's operations.
  graph::Graph graph;
  std::vector<graph::Fusion> fusions;
  /// Distinct, and in the order in which the program counts them. A toolchain makes their binaries.
  std::vector<kernel::Kernel> kernels;
  runtime::Program program;
};

/// Runs every stage from graph to kernel IR and memory plan. It reads no weights, needs no device and allocates none
/// of the memory that it plans, so it can tell whether a size fits.
Compilation compile(graph::Graph graph, const target::Target& target, const Options& options = {});

/// Why a graph cannot run on a target at this size, with the figures: something is too large, and cannot be divided.
struct Obstacle {
  std::string reason;
};

/// The same, for a caller that has an answer to that.
std::variant<Compilation, Obstacle> try_compile(graph::Graph graph, const target::Target& target,
                                                const Options& options = {});

/// The stages after `fuse` alone, for a graph that has been through the others.
std::variant<Compilation, Obstacle> compile_fused(graph::Graph graph, std::vector<graph::Fusion> fusions,
                                                  const target::Target& target, const Options& options);

/// The arena without workspaces or seams. It is quick at any size, since nothing is lowered.
uint64_t least_arena_bytes(graph::Graph graph, const target::Target& target, const Options& options = {});

}  // namespace sfumato::compiler
