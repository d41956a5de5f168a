#include "tune/workload.h"

#include <algorithm>
#include <map>

#include "pipeline/plan.h"

namespace sfumato::tune {
namespace {

using graph::NodeId;

Workload cut_out(const graph::Graph& graph, const graph::Fusion& fusion, Subject subject) {
  Workload workload{.subject = std::move(subject), .graph = {.name = "tuning"}};
  std::map<NodeId, NodeId> copies;
  for (const NodeId id : fusion.operands) {
    graph::Node node = graph[id];
    if (node.op != graph::Op::Weight) {
      node = {.shape = node.shape, .dtype = node.dtype, .name = "operand_" + std::to_string(copies.size())};
    }
    workload.fusion.operands.push_back(copies[id] = workload.graph.add(std::move(node)));
  }
  for (const NodeId id : members_of(graph, fusion)) {
    graph::Node node = graph[id];
    for (NodeId& operand : node.operands) operand = copies.at(operand);
    node.rate = Rate::Step;
    copies[id] = workload.graph.add(std::move(node));
  }
  workload.fusion.root = copies.at(fusion.root);
  workload.fusion.anchor = copies.at(*fusion.anchor);
  workload.graph.outputs = {{"result", workload.fusion.root}};
  return workload;
}

}  // namespace

void add_workloads(const compiler::Compilation& compilation, int64_t runs, std::vector<Workload>& workloads) {
  for (const graph::Fusion& fusion : compilation.fusions) {
    const std::optional<Subject> subject = subject_of(compilation.graph, fusion);
    if (!subject) continue;
    const auto known = std::ranges::find(workloads, *subject, &Workload::subject);
    Workload& workload =
        known != workloads.end() ? *known : workloads.emplace_back(cut_out(compilation.graph, fusion, *subject));
    workload.runs += compilation.graph[fusion.root].rate == Rate::Step ? runs : 1;
  }
}

pipeline::Task find_workloads(const pipeline::Model& model, pipeline::Request request,
                              std::vector<Workload>& workloads) {
  std::vector<pipeline::Message> unsaid;
  const pipeline::Settings settings = resolve(request, model.checkpoint.spec, unsaid);
  pipeline::Plan plan;
  co_await pipeline::make_plan(
      {model.checkpoint, model.host.device.target(), model.options.compiler, settings, settings.batch_size, {}}, plan);
  add_workloads(plan.denoiser().compilation, settings.sampling.steps, workloads);
  add_workloads(plan.decoder.compilation, settings.batch_size, workloads);
}

}  // namespace sfumato::tune
