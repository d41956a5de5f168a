#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/model.h"
#include "pipeline/request.h"

namespace sfumato::pipeline {

// What can be known of a model on a target, with no device and without reading a weight.

/// Every distinct kernel that a generation can ask for unless it names another network: at any size, batch size and
/// clip skip, with any prompt, LoRA, sampler, init image and mask, and with the probe, tiles or streaming. Each also
/// depends on the target's limits, but not on its number of workers.
std::vector<kernel::Kernel> every_kernel(const checkpoint::Checkpoint& model, const target::Target& target,
                                         const compiler::Options& options);

struct Footprint {
  /// The most that is allocated at one time.
  uint64_t bytes = 0;
  /// All the weights, and those of them that are streamed.
  uint64_t weight_bytes = 0;
  uint64_t streamed_bytes = 0;
  /// Whether each component is loaded only while it runs.
  bool in_turn = false;
  /// That each picture is decoded in.
  int64_t tiles = 1;
};

/// The memory that a request is planned to take, within `options.max_memory`, with a short prompt and without the
/// other networks that it names. Fails as a Generation would.
Footprint footprint(const checkpoint::Checkpoint& model, const target::Target& target, const ModelOptions& options,
                    const Request& request);

}  // namespace sfumato::pipeline
