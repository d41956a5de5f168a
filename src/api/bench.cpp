#include "api/bench.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>

#include "adapters/tags.h"
#include "compiler/peak.h"
#include "pipeline/generation.h"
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

double seconds_until_first_step(Session& session, const Request& request) {
  const auto start = std::chrono::steady_clock::now();
  pipeline::Generation generation(session.model(), request);
  while (generation.progress().phase != Phase::Sample && !generation.advance()) session.listener().check_cancelled();
  session.model().host.device.wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double time_lora_switch(Session& session, const Request& request) {
  Request plain = request;
  plain.loras.clear();
  if (!plain.literal_prompt) plain.prompt = adapters::take_tags(plain.prompt).words;
  // A switch is for a model that stays loaded.
  session.model().options.serves_once = false;
  seconds_until_first_step(session, plain);
  return seconds_until_first_step(session, request);
}

Benchmark time_drawing(Session& session, const Request& request, bool profile) {
  if (!profile) return {session.generate(request)};

  runtime::Profiler profiler;
  Report report = session.generate(request, {}, [&](const compiler::Compilation&) { return &profiler; });
  const pipeline::Host& host = session.model().host;
  const double peak =
      2 * compiler::measure_peak(host.device, host.toolchain, session.model().options.compiler.precision);
  return {std::move(report), Profile{peak, by_graph(profiler.kernels())}};
}

}  // namespace

Benchmark bench(Session& session, const Request& request, bool profile) {
  Benchmark benchmark = time_drawing(session, request, profile);
  if (!benchmark.report.settings.loras.empty()) benchmark.lora_switch_seconds = time_lora_switch(session, request);
  return benchmark;
}

}  // namespace sfumato::api
