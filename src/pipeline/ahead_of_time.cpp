#include "pipeline/ahead_of_time.h"

#include <algorithm>
#include <set>

#include "pipeline/graphs.h"
#include "pipeline/plan.h"
#include "pipeline/tiles.h"

namespace sfumato::pipeline {

std::vector<kernel::Kernel> every_kernel(const checkpoint::Checkpoint& model, const target::Target& target,
                                         const compiler::Options& options) {
  std::vector<kernel::Kernel> kernels;
  std::set<Hash> known;
  const auto add = [&](graph::Graph graph, compiler::Options for_graph) {
    for_graph.for_every_size = true;
    for (kernel::Kernel& kernel : compiler::compile(std::move(graph), target, for_graph).kernels) {
      if (known.insert(fingerprint(kernel)).second) kernels.push_back(std::move(kernel));
    }
  };

  // An encoder's layers are alike, so skipping a few differs only from skipping none, or all.
  const checkpoint::ModelSpec& spec = model.spec;
  int64_t most_skip = spec.text_encoders.front().max_clip_skip();
  int64_t usual_skip = 1;
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) {
    most_skip = std::min(most_skip, encoder.max_clip_skip());
    usual_skip = std::max(usual_skip, encoder.usual_clip_skip);
  }
  for (const int64_t skip : std::set<int64_t>{1, std::min(usual_skip + 1, most_skip), most_skip}) {
    add(text_graph(model, skip), options_for(kTextEncoders, options));
  }

  // Nothing is broadcast over a single pixel, so there, and only there, a graph may fuse differently. The probe is
  // the unguided denoiser, and tiles, bands and streaming change nothing but launches.
  for (const int64_t side : {1, 16}) {
    const Shape latent{1, side, side, spec.vae.latent_channels};
    for (const bool guided : {false, true}) {
      add(denoiser_graph("denoiser", model, latent, spec.text_encoders.front().tokens, guided),
          options_for(kDenoiser, options));
    }
    add(mix_graph(latent), options_for_sampler(options));
    add(decoder_graph(model, latent), options_for(kDecoder, options));
  }
  return kernels;
}

Footprint footprint(const checkpoint::Checkpoint& model, const target::Target& target, const ModelOptions& options,
                    const Request& request) {
  std::vector<Message> unsaid;
  const Settings settings = resolve(request, model.spec, unsaid);
  Plan plan;
  Task planning =
      make_plan({model, target, options.compiler, settings, request.count, {.max_memory = options.max_memory}}, plan);
  while (!planning.advance()) continue;

  Footprint result{.bytes = plan.residence.peak_bytes,
                   .in_turn = plan.residence.in_turn,
                   .tiles = Tiles(latent_shape(model.spec, settings, 1), plan.tile, model.spec.vae.factor()).count()};
  for (const Residence::Weights& weights : plan.residence.weights) {
    result.weight_bytes += weights.kept_bytes + weights.streamed_bytes;
    result.streamed_bytes += weights.streamed_bytes;
  }
  return result;
}

}  // namespace sfumato::pipeline
