#include "compiler/assembler.h"

#include <map>

#include "compiler/memory_plan.h"

namespace sfumato::compiler {
namespace {

using graph::NodeId;
using runtime::Location;

uint64_t bytes_of(const graph::Node& node) { return node.shape.elements() * size_of(node.dtype); }

/// Ports and weights, which live outside the arena.
std::map<NodeId, Location> place_outside(const graph::Graph& graph, runtime::Program& program) {
  std::map<NodeId, Location> locations;
  const auto add_port = [&](NodeId id, const std::string& name) {
    locations[id] = {Location::Kind::Port, program.ports.size(), bytes_of(graph[id])};
    program.ports.push_back({name, graph[id].shape, graph[id].dtype});
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == graph::Op::Input) add_port(id, graph[id].name);
    if (graph[id].op != graph::Op::Weight) continue;
    locations[id] = {Location::Kind::Weight, program.weights.size(), graph[id].recipe.bytes()};
    program.weights.push_back(graph[id].recipe);
  }
  for (const graph::Output& output : graph.outputs) add_port(output.node, output.name);
  return locations;
}

/// Two for each fusion: its result, unless that is a port, and its workspace.
std::vector<Lifetime> find_lifetimes(const graph::Graph& graph, std::span<const graph::Fusion> fusions,
                                     std::span<const schedule::Lowering> lowerings) {
  std::vector<Lifetime> lifetimes;
  std::map<NodeId, size_t> results;
  for (size_t time = 0; time < fusions.size(); ++time) {
    const NodeId root = fusions[time].root;
    for (const NodeId operand : fusions[time].operands) {
      if (!results.contains(operand)) continue;
      // What is computed more rarely than it is read must still be there on the next run.
      size_t& last = lifetimes[results[operand]].last;
      last = std::max(last, graph[operand].rate < graph[root].rate ? fusions.size() : time);
    }
    results[root] = lifetimes.size();
    lifetimes.push_back({graph.is_output(root) ? 0 : bytes_of(graph[root]), time, time});
    lifetimes.push_back({lowerings[time].workspace_bytes, time, time});
  }
  return lifetimes;
}

}  // namespace

runtime::Program assemble(const graph::Graph& graph, std::span<const graph::Fusion> fusions,
                          std::span<const schedule::Lowering> lowerings, const target::Target& target) {
  runtime::Program program{.name = graph.name};
  std::map<NodeId, Location> locations = place_outside(graph, program);
  const std::vector<Lifetime> lifetimes = find_lifetimes(graph, fusions, lowerings);
  const MemoryPlan plan = plan_memory(lifetimes, target.buffer_alignment);
  const auto in_arena = [&](size_t index) {
    return Location{Location::Kind::Arena, plan.offsets[index], lifetimes[index].bytes};
  };
  program.arena_bytes = plan.bytes;

  for (size_t index = 0; index < fusions.size(); ++index) {
    const graph::Fusion& fusion = fusions[index];
    locations.try_emplace(fusion.root, in_arena(2 * index));
    const Location workspace = in_arena(2 * index + 1);
    runtime::Operation operation{.name = graph[fusion.anchor.value_or(fusion.root)].name,
                                 .rate = graph[fusion.root].rate,
                                 .result = locations.at(fusion.root)};
    for (const NodeId operand : fusion.operands) operation.operands.push_back(locations.at(operand));
    for (const schedule::Launch& launch : lowerings[index].launches) {
      operation.launches.push_back({launch.kernel, {}, launch.arguments, launch.tasks, launch.multiply_adds});
      for (const schedule::Binding& buffer : launch.buffers) {
        operation.launches.back().buffers.push_back(buffer ? locations.at(*buffer) : workspace);
      }
    }
    program.operations.push_back(std::move(operation));
  }
  return program;
}

}  // namespace sfumato::compiler
