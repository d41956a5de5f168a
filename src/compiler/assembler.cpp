#include "compiler/assembler.h"

#include <algorithm>
#include <map>

#include "compiler/memory_plan.h"

namespace sfumato::compiler {
namespace {

using graph::NodeId;
using runtime::Location;
using runtime::Placement;

class Assembler {
 public:
  Assembler(const graph::Graph& graph, std::span<const graph::Fusion> fusions, const Spanning& spanning,
            std::span<const std::vector<Part>> parts)
      : graph_(graph), fusions_(fusions), spanning_(spanning), parts_(parts), workspaces_(fusions.size()) {}

  runtime::Program run(const target::Target& target) && {
    program_.name = graph_.name;
    place_outside();
    place_in_arena(target);
    for (size_t time = 0; time < fusions_.size(); ++time) program_.operations.push_back(operation_at(time));
    return std::move(program_);
  }

 private:
  Placement& place(NodeId id, Location::Kind kind, size_t index = 0) {
    Placement& placement = placements_[id];
    for (const runtime::Band& band : spanning_.bands_of(id)) placement.push_back({kind, index, band});
    return placement;
  }

  /// Ports and weights.
  void place_outside() {
    const auto add_port = [&](NodeId id, const std::string& name) {
      place(id, Location::Kind::Port, program_.ports.size());
      program_.ports.push_back({name, graph_[id].shape, graph_[id].dtype, spanning_.bands_of(id)});
    };
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == graph::Op::Input) add_port(id, graph_[id].name);
      if (graph_[id].op != graph::Op::Weight) continue;
      placements_[id] = {{Location::Kind::Weight, program_.weights.size(), {0, graph_[id].recipe.bytes()}}};
      program_.weights.push_back(graph_[id].recipe);
    }
    for (const graph::Output& output : graph_.outputs) add_port(output.node, output.name);
  }

  /// When each value is read for the last time.
  std::vector<size_t> last_reads() const {
    std::vector<size_t> last(graph_.size());
    for (size_t time = 0; time < fusions_.size(); ++time) {
      const NodeId root = fusions_[time].root;
      last[root] = time;
      for (const NodeId operand : fusions_[time].operands) {
        // What is computed more rarely than it is read must still be there on the next run.
        last[operand] = std::max(last[operand], graph_[operand].rate < graph_[root].rate ? fusions_.size() : time);
      }
    }
    return last;
  }

  /// Each fusion's result, unless that is a port, and the workspace that its parts take turns in.
  void place_in_arena(const target::Target& target) {
    const std::vector<size_t> last = last_reads();
    std::vector<Lifetime> lifetimes;
    std::vector<Location*> tenants;
    const auto add = [&](Location& location, size_t from, size_t until) {
      lifetimes.push_back({location.band.bytes, from, until});
      tenants.push_back(&location);
    };
    for (size_t time = 0; time < fusions_.size(); ++time) {
      if (const NodeId root = fusions_[time].root; !graph_.is_output(root)) {
        for (Location& band : place(root, Location::Kind::Arena)) add(band, time, last[root]);
      }
      uint64_t& bytes = workspaces_[time].band.bytes;
      for (const Part& part : parts_[time]) bytes = std::max(bytes, part.lowering.workspace_bytes);
      add(workspaces_[time], time, time);
    }

    const MemoryPlan plan = plan_memory(lifetimes, target.buffer_alignment, target.max_buffer_bytes);
    for (size_t index = 0; index < tenants.size(); ++index) {
      tenants[index]->index = plan.buffers[index];
      tenants[index]->offset = plan.offsets[index];
    }
    program_.arena_buffers = plan.buffer_bytes;
    program_.arena_bytes = plan.bytes;
  }

  runtime::Operation operation_at(size_t time) const {
    const graph::Fusion& fusion = fusions_[time];
    runtime::Operation operation{.name = graph_[fusion.anchor.value_or(fusion.root)].name,
                                 .rate = graph_[fusion.root].rate,
                                 .result = placements_.at(fusion.root)};
    for (const NodeId operand : fusion.operands) operation.operands.push_back(placements_.at(operand));
    for (const Part& part : parts_[time]) {
      const auto band_of = [&](NodeId id) {
        return placements_.at(id)[part.bands.contains(id) ? part.bands.at(id) : 0];
      };
      for (const schedule::Launch& launch : part.lowering.launches) {
        operation.launches.push_back({launch.kernel, {}, launch.arguments, launch.tasks, launch.multiply_adds});
        for (const schedule::Binding& buffer : launch.buffers) {
          operation.launches.back().buffers.push_back(buffer ? band_of(*buffer) : workspaces_[time]);
        }
      }
    }
    return operation;
  }

  const graph::Graph& graph_;
  std::span<const graph::Fusion> fusions_;
  const Spanning& spanning_;
  std::span<const std::vector<Part>> parts_;
  std::map<NodeId, Placement> placements_;
  std::vector<Location> workspaces_;
  runtime::Program program_;
};

}  // namespace

runtime::Program assemble(const graph::Graph& graph, std::span<const graph::Fusion> fusions, const Spanning& spanning,
                          std::span<const std::vector<Part>> parts, const target::Target& target) {
  return Assembler(graph, fusions, spanning, parts).run(target);
}

}  // namespace sfumato::compiler
