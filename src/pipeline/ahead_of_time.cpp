#include "pipeline/ahead_of_time.h"

#include <algorithm>
#include <set>

#include "pipeline/graphs.h"
#include "pipeline/plan.h"
#include "pipeline/safety.h"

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

  // LoRAs put branches beside the quantised Linears, the Convs or both, and their ranks change no kernel.
  const auto add_with_branches = [&](const graph::Graph& graph, compiler::Options for_graph) {
    add(graph, for_graph);
    const bool has_blocks = options.weights ? is_quantised(*options.weights)
                                            : std::ranges::any_of(graph.nodes, is_quantised, &graph::Node::dtype);
    if (!has_blocks) return;
    for (const auto& [linears, convs] : {std::pair{1, 0}, {0, 1}, {1, 1}}) {
      for_graph.branch_rank = [&](const std::string& tensor) {
        const Dims& dims = model.tensors->info(tensor).dims;
        return element_count(dims) > dims[0] * dims[1] ? convs : linears;
      };
      add(graph, for_graph);
    }
  };

  // An encoder's layers are alike, so skipping a few differs only from skipping none, or all.
  const checkpoint::ModelSpec& spec = model.spec;
  const int64_t most_skip = most_clip_skip(spec);
  int64_t usual_skip = 1;
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) {
    usual_skip = std::max(usual_skip, encoder.usual_clip_skip);
  }
  for (const int64_t skip : std::set<int64_t>{1, std::min(usual_skip + 1, most_skip), most_skip}) {
    add_with_branches(text_graph(model, skip), options_for(kTextEncoders, options));
  }

  const int64_t tokens = spec.text_encoders.front().tokens;
  std::vector<DenoiserForm> forms{{.tokens = tokens}};
  if (spec.unet.guidance_features == 0) {
    for (const bool rescales : {false, true})
      forms.push_back({.tokens = tokens, .guided = true, .tells_positive = rescales});
  }
  // Nothing is broadcast over a single pixel, so there, and only there, a graph may fuse differently. The probe is
  // the unguided denoiser, and tiles, bands and streaming change nothing but launches.
  for (const int64_t side : {1, 16}) {
    const Shape latent{1, side, side, spec.vae.latent_channels};
    for (const DenoiserForm& form : forms) {
      add_with_branches(denoiser_graph("denoiser", model, latent, form), options_for(kDenoiser, options));
    }
    for (const auto graph_of : {mix_graph, rescale_graph, keep_graph})
      add(graph_of(latent), options_for_sampler(options));
    add(decoder_graph(model, latent), options_for(kDecoder, options));
    if (spec.vae.has_encoder()) add(encoder_graph(model, latent), options_for(kEncoder, options));
  }
  if (spec.safety_checker) add(safety_graph(model), options_for(kSafetyChecker, options));
  return kernels;
}

Footprint footprint(const checkpoint::Checkpoint& model, const target::Target& target, const ModelOptions& options,
                    const Request& request) {
  std::vector<Message> unsaid;
  const Settings settings = resolve(request, model.spec, unsaid);
  Plan plan;
  Task planning = make_plan({model,
                             target,
                             options.compiler,
                             settings,
                             request.count,
                             {.max_memory = options.max_memory},
                             passes_of(request, settings, model, {})},
                            plan);
  while (!planning.advance()) continue;

  Footprint result{
      .bytes = plan.residence.peak_bytes, .in_turn = plan.residence.in_turn, .tiles = plan.decoder.tiles().count()};
  for (const Residence::Weights& weights : plan.residence.weights) {
    result.weight_bytes += weights.kept_bytes + weights.streamed_bytes;
    result.streamed_bytes += weights.streamed_bytes;
  }
  return result;
}

}  // namespace sfumato::pipeline
