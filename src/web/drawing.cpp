#include "web/drawing.h"

#include <utility>

#include "pipeline/palette.h"
#include "pipeline/record.h"
#include "web/events.h"
#include "web/host.h"

namespace sfumato::web {

using pipeline::kPause;

Drawing::Drawing(OpenModel& open, pipeline::Request request, bool previews)
    : open_(open),
      request_(std::move(request)),
      generation_(open.model, request_, {},
                  {.estimate =
                       [this, previews](const auto& estimate) {
                         if (previews) preview(estimate);
                       },
                   .finds_nan_early = false}),
      task_(run(previews)) {}

pipeline::Task Drawing::run(bool previews) {
  if (previews && !open_.model.palette) {
    report_progress({.phase = pipeline::Phase::Probe});
    co_await fit_palette(open_.model);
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
                       estimate.shape.channels, open_.model.palette.get());
}

}  // namespace sfumato::web
