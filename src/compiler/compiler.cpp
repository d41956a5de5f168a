#include "compiler/compiler.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "base/error.h"
#include "compiler/assembler.h"
#include "graph/printer.h"
#include "graph/verifier.h"
#include "kernel/printer.h"
#include "kernel/simplifier.h"
#include "kernel/verifier.h"
#include "passes/add_branches.h"
#include "passes/choose_layouts.h"
#include "passes/defer_repeats.h"
#include "passes/fuse.h"
#include "passes/hoist.h"
#include "passes/merge_projections.h"
#include "passes/narrow.h"
#include "passes/quantise.h"
#include "passes/split_group_norms.h"
#include "passes/split_weights.h"
#include "schedule/lowering.h"

namespace sfumato::compiler {
namespace {

/// Numbers the stages, and dumps each if asked to.
class StageLog {
 public:
  StageLog(std::string folder, const Dump& dump) : folder_(std::move(folder)), dump_(dump) {}

  void record(std::string_view file, const std::function<std::string()>& text) {
    if (dump_) dump_(fmt::format("{}/{:02}-{}", folder_, stage_++, file), text());
  }

  graph::Graph checked(std::string_view pass, graph::Graph graph) {
    verify(graph);
    record(fmt::format("{}.graph", pass), [&] { return print(graph); });
    return graph;
  }

 private:
  std::string folder_;
  const Dump& dump_;
  int stage_ = 0;
};

/// A program's distinct kernels. A model repeats its blocks, so most that are offered are known already.
class KernelSet {
 public:
  KernelSet(const target::Target& target, const Dump& dump) : target_(target), dump_(dump) {}

  /// Takes a lowering's kernels, and makes its launches count through the set's.
  void absorb(schedule::Lowering& lowering) {
    std::vector<int> indices;
    indices.reserve(lowering.kernels.size());
    for (const kernel::Kernel& kernel : lowering.kernels) indices.push_back(intern(kernel));
    for (schedule::Launch& launch : lowering.launches) launch.kernel = indices[launch.kernel];
    lowering.kernels.clear();
  }

  std::vector<kernel::Kernel> take() && { return std::move(kernels_); }

 private:
  int intern(const kernel::Kernel& kernel) {
    const auto [entry, is_new] = indices_.try_emplace(fingerprint(kernel), static_cast<int>(kernels_.size()));
    if (is_new) {
      verify(kernel);
      ensure(kernel.buffer_count() <= target_.max_bindings && kernel.shared_bytes() <= target_.shared_bytes &&
                 kernel.group.value_or(kernel::Group{}).threads <= target_.max_threads,
             "kernel '{}' exceeds a limit of {}", kernel.name, target_.name);
      const kernel::Kernel& simple = kernels_.emplace_back(simplify(kernel));
      verify(simple);
      if (dump_) dump_(dump_name(simple) + ".kernel", print(simple));
    }
    return entry->second;
  }

  const target::Target& target_;
  const Dump& dump_;
  std::map<Hash, int> indices_;
  std::vector<kernel::Kernel> kernels_;
};

graph::Graph run_passes(graph::Graph graph, const target::Target& target, const Options& options, StageLog& log) {
  graph = log.checked("model", std::move(graph));
  // Before merging, since a Repeat in between can hide that two Linears read one value.
  graph = log.checked("defer_repeats", passes::defer_repeats(graph));
  std::optional<DType> weights = options.weights;
  const bool asks_for_blocks = weights && is_quantised(*weights);
  if (asks_for_blocks || std::ranges::any_of(graph.nodes, is_quantised, &graph::Node::dtype)) {
    // Before merging too, which stacks only weights of one type.
    graph = log.checked("quantise", passes::quantise(std::move(graph), weights));
    if (options.branch_rank) graph = log.checked("add_branches", passes::add_branches(graph, options.branch_rank));
    if (asks_for_blocks) weights = DType::F16;
  }
  if (options.precision == Precision::Half || options.precision == Precision::HalfAfterNorms) {
    weights = weights.value_or(DType::F16);
  }
  graph = log.checked("merge_projections", passes::merge_projections(graph, target, weights));
  if (options.precision != Precision::Single) {
    // While a GroupNorm is one node, it is plain which values it bounds.
    graph = log.checked("narrow", passes::narrow(std::move(graph), target, options.precision));
  }
  graph = log.checked("split_group_norms", passes::split_group_norms(graph));
  // After merging, which stacks matrices by their stored rows.
  graph = log.checked("choose_layouts", passes::choose_layouts(graph, target, weights));
  // After the layouts, which settle how large each weight is.
  if (target.is_gpu()) graph = log.checked("split_weights", passes::split_weights(graph, target));
  // Last, so that every node that a pass has added gets its rate.
  return log.checked("hoist", passes::hoist(graph));
}

std::variant<Compilation, Obstacle> lower_and_assemble(graph::Graph graph, std::vector<graph::Fusion> fusions,
                                                       const target::Target& target, const Options& options,
                                                       StageLog& log) {
  Spanning spanning(graph, fusions, target);
  KernelSet kernels(target, options.dump);
  std::vector<std::vector<Part>> parts;
  std::string schedules;
  for (const graph::Fusion& fusion : fusions) {
    schedule::Schedule chosen = schedule::default_schedule(graph, fusion, target);
    if (options.reschedule) chosen = options.reschedule(graph, fusion, chosen);
    if (options.dump) schedules += fmt::format("%{}: {}\n", fusion.root, schedule::to_string(chosen));
    for (Part& part : parts.emplace_back(spanning.lower(fusion, chosen))) kernels.absorb(part.lowering);
    if (spanning.obstacle()) return Obstacle{*spanning.obstacle()};
    if (!options.for_every_size) continue;
    std::vector<schedule::Schedule> others = schedule::schedules_for_every_size(graph, fusion, target);
    if (options.other_schedules) std::ranges::copy(options.other_schedules(graph, fusion), std::back_inserter(others));
    for (const schedule::Schedule& other : others) {
      schedule::Lowering unused = schedule::lower({graph, fusion, target}, other);
      kernels.absorb(unused);
    }
  }
  log.record("schedules.txt", [&] { return schedules; });

  runtime::Program program = assemble(graph, fusions, spanning, parts, target);
  Compilation result{std::move(graph), std::move(fusions), std::move(kernels).take(), std::move(program)};
  for (const kernel::Kernel& kernel : result.kernels) result.program.kernel_names.push_back(kernel.name);
  log.record("program.txt", [&] { return print(result.program); });
  return result;
}

}  // namespace

std::variant<Compilation, Obstacle> try_compile(graph::Graph graph, const target::Target& target,
                                                const Options& options) {
  StageLog log(graph.name, options.dump);
  graph = run_passes(std::move(graph), target, options, log);
  std::vector<graph::Fusion> fusions = passes::fuse(graph, target);
  log.record("fuse.graph", [&] { return print(graph, fusions); });
  return lower_and_assemble(std::move(graph), std::move(fusions), target, options, log);
}

std::variant<Compilation, Obstacle> compile_fused(graph::Graph graph, std::vector<graph::Fusion> fusions,
                                                  const target::Target& target, const Options& options) {
  StageLog log(graph.name, options.dump);
  return lower_and_assemble(log.checked("fused", std::move(graph)), std::move(fusions), target, options, log);
}

Compilation compile(graph::Graph graph, const target::Target& target, const Options& options) {
  std::variant<Compilation, Obstacle> outcome = try_compile(std::move(graph), target, options);
  if (const auto* obstacle = std::get_if<Obstacle>(&outcome)) fail(Fault::Input, "{}.", obstacle->reason);
  return std::move(*std::get_if<Compilation>(&outcome));
}

uint64_t least_arena_bytes(graph::Graph graph, const target::Target& target, const Options& options) {
  const Dump nowhere;
  StageLog log(graph.name, nowhere);
  graph = run_passes(std::move(graph), target, options, log);
  const std::vector<graph::Fusion> fusions = passes::fuse(graph, target);
  const std::vector<std::vector<Part>> no_parts(fusions.size());
  const target::Target unlimited;
  return assemble(graph, fusions, Spanning(graph, fusions, unlimited), no_parts, unlimited).arena_bytes;
}

}  // namespace sfumato::compiler
