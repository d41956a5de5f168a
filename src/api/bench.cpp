#include "api/bench.h"

#include <algorithm>
#include <functional>
#include <map>

#include "compiler/peak.h"
#include "pipeline/model.h"
#include "runtime/profiler.h"

namespace sfumato::api {
namespace {

std::vector<GraphProfile> by_graph(const std::vector<runtime::KernelProfile>& kernels) {
  std::map<std::string, GraphProfile> named;
  for (const runtime::KernelProfile& kernel : kernels) {
    const KernelTime time{kernel.kernel, kernel.launches, kernel.seconds, 2.0 * kernel.multiply_adds};
    auto& [total, parts] = named[kernel.program];
    total = {kernel.program, total.launches + time.launches, total.seconds + time.seconds, total.flops + time.flops};
    parts.push_back(time);
  }
  std::vector<GraphProfile> graphs;
  graphs.reserve(named.size());
  for (auto& [name, graph] : named) graphs.push_back(std::move(graph));
  std::ranges::sort(graphs, std::greater(), [](const GraphProfile& graph) { return graph.total.seconds; });
  return graphs;
}

}  // namespace

Benchmark bench(Session& session, const Request& request, bool profile) {
  if (!profile) return {session.generate(request)};

  runtime::Profiler profiler;
  Report report = session.generate(request, {}, [&](const compiler::Compilation&) { return &profiler; });
  const pipeline::Host& host = session.model().host;
  const double peak =
      2 * compiler::measure_peak(host.device, host.toolchain, session.model().options.compiler.precision);
  return {std::move(report), Profile{peak, by_graph(profiler.kernels())}};
}

}  // namespace sfumato::api
