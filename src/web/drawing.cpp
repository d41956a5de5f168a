#include "web/drawing.h"

#include <utility>

#include "base/error.h"
#include "package/package.h"
#include "pipeline/names.h"
#include "pipeline/record.h"
#include "web/events.h"
#include "web/host.h"
#include "web/host_files.h"
#include "web/host_unicode.h"

namespace sfumato::web {
namespace {

using pipeline::kPause;

pipeline::Model open_model(const pipeline::Host& host, const std::string& path) {
  if (!package::is_package(host_files(), path)) {
    return {host, checkpoint::open(host_files(), path), {.compiler = {.precision = Precision::Half}}};
  }
  // Its kernels are for the least of GPUs, and this one is known.
  const package::Package package(host_files(), path);
  const package::Manifest& manifest = package.manifest();
  return {host, package.model(), {.compiler = {.weights = manifest.weights, .precision = manifest.precision}}};
}

pipeline::Request read_request(Fields fields) {
  pipeline::Request request{.prompt = fields.text("prompt").value_or(""),
                            .negative_prompt = fields.text("negativePrompt"),
                            .width = fields.integer("width"),
                            .height = fields.integer("height"),
                            .steps = fields.integer("steps"),
                            .guidance = fields.number("guidance"),
                            .clip_skip = fields.integer("clipSkip")};
  if (const auto name = fields.text("sampler")) {
    const pipeline::SamplerChoice choice = pipeline::parse_sampler(*name);
    request.sampler = choice.sampler;
    request.schedule = choice.schedule;
  }
  if (const auto name = fields.text("schedule")) request.schedule = pipeline::parse_schedule(*name);
  if (const auto name = fields.text("rng")) request.rng = pipeline::parse_rng(*name);
  const int64_t seed = fields.integer("seed").value_or(0);
  if (seed < 0) fail(Fault::Input, "seed {} is negative. Give 0 or more, or leave it out for a random one.", seed);
  request.seed = seed;
  fields.check_all_taken();
  return request;
}

}  // namespace

OpenModel::OpenModel(HostDevice& device, const std::string& path, std::string name_given)
    : name(std::move(name_given)), model(open_model({device, device, workers, host_unicode()}, path)) {}

Drawing::Drawing(OpenModel& open, Fields request, bool previews)
    : open_(open),
      request_(read_request(std::move(request))),
      generation_(open.model, request_, {},
                  {.estimate =
                       [this, previews](const auto& estimate) {
                         if (previews) preview(estimate);
                       },
                   .finds_nan_early = false}),
      task_(run(previews)) {}

pipeline::Task Drawing::run(bool previews) {
  if (previews && !open_.palette) {
    report_progress({.phase = pipeline::Phase::Probe});
    co_await fit_palette(open_.model, open_.palette);
  }
  for (bool done = false; !done; co_await kPause) {
    done = generation_.advance();
    report_progress(generation_.progress());
    for (const pipeline::Message& message : generation_.take_messages()) report_message(message);
    for (const pipeline::Image& image : generation_.take_images()) {
      const pipeline::Provenance provenance{.model = open_.name, .version = SFUMATO_VERSION};
      report_picture(image, parameters_text(parameters_of(request_, generation_.settings(), image.seed, provenance)));
    }
  }
}

void Drawing::preview(const pipeline::Estimate& estimate) const {
  sfumato_host_preview(HostDevice::number_of(estimate.latent), HostDevice::number_of(estimate.prediction),
                       estimate.latent_weight, estimate.prediction_weight, estimate.shape.width, estimate.shape.height,
                       estimate.shape.channels, &open_.palette.value());
}

}  // namespace sfumato::web
