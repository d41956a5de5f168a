#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/session.h"

namespace sfumato::api {

/// Sums over the whole request.
struct KernelTime {
  std::string name;
  int64_t launches = 0;
  double seconds = 0;
  /// The operations really done, two to a multiply-add. With Winograd that is fewer than the model's.
  double flops = 0;

  double flops_per_second() const { return seconds > 0 ? flops / seconds : 0; }
};

struct GraphProfile {
  /// Named after the graph.
  KernelTime total;
  /// Slowest first.
  std::vector<KernelTime> kernels;
};

struct Profile {
  double peak_flops_per_second = 0;
  /// Slowest first.
  std::vector<GraphProfile> graphs;
};

struct Benchmark {
  Report report;
  std::optional<Profile> profile;
  /// From a request that adds its LoRAs to the loaded model until its first step. Nothing if it has none.
  std::optional<double> lora_switch_seconds;
};

/// Draws the request and throws the images away.
Benchmark bench(Session& session, const Request& request, bool profile);

}  // namespace sfumato::api
