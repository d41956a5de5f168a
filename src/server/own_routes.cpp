#include <nlohmann/json.hpp>

#include "page/files.h"
#include "server/base64.h"
#include "server/routes.h"
#include "server/uploads.h"

namespace sfumato::server {
namespace {

constexpr std::string_view kOpenApiDocument =
#include "openapi.inc"
    ;

Answer health(Service& service, const Call& /*call*/) {
  const auto [running, waiting] = service.queue.length();
  const bool is_draining = Queue::is_closed();
  return json_answer({{"status", is_draining ? "draining" : "ok"}, {"running", running}, {"waiting", waiting}},
                     is_draining ? Status::Unavailable : Status::Ok);
}

Answer metrics(Service& service, const Call& /*call*/) {
  const auto [running, waiting] = service.queue.length();
  return {.body = service.metrics.text({.jobs_waiting = waiting,
                                        .jobs_running = running,
                                        .queue_capacity = service.limits.queue,
                                        .models_loaded = service.studios.count(),
                                        .model_loads = service.studios.openings()}),
          .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

Answer info(Service& service, const Call& /*call*/) {
  const Limits& limits = service.limits;
  Json answer{{"version", api::version()},
              {"device", service.studios.device()},
              {"model", service.preferences().model},
              {"limits",
               {{"body_bytes", limits.body_bytes},
                {"pixels", limits.pixels},
                {"upload_pixels", kMaxUploadPixels},
                {"steps", limits.steps},
                {"batch", limits.batch},
                {"queue", limits.queue}}}};
  for (const pipeline::Sampler sampler : api::every_sampler()) {
    answer["samplers"].push_back({{"name", name_of(sampler)}, {"label", label_of(sampler)}});
  }
  // Messages call these by their names, which say more than AUTOMATIC1111's labels.
  for (const pipeline::Schedule schedule : pipeline::every_schedule()) {
    answer["schedules"].push_back({{"name", name_of(schedule)}, {"label", name_of(schedule)}});
  }
  return json_answer(answer);
}

Answer model(Service& service, const Call& call) {
  const Model found =
      service.catalogue.open(Field::query_of(call)["name"].word().value_or(service.preferences().model));
  std::vector<api::Message> unwanted;
  const api::Settings defaults = pipeline::resolve({}, *found.spec, unwanted);
  return json_answer({{"title", found.entry.title},
                      {"family", found.spec->family},
                      {"defaults",
                       {{"width", defaults.width},
                        {"height", defaults.height},
                        {"steps", defaults.sampling.steps},
                        {"cfg_scale", defaults.guidance},
                        {"sampler_name", name_of(defaults.sampling.sampler)},
                        {"scheduler", name_of(defaults.sampling.schedule)}}}});
}

Answer picture(Service& /*service*/, const Call& call) {
  constexpr int kQuality = 85;
  const image::Picture read = read_upload(Field::body_of(call)["image"]);
  const image::Saving saving{.colour_profile = read.colour_profile, .quality = kQuality};
  return json_answer({{"width", read.image.width},
                      {"height", read.image.height},
                      {"image", to_base64(image::encode(image::Format::Jpeg, read.image, saving))}});
}

Route route_for(const page::File& file) {
  const auto answer = [file](Service&, const Call&, const std::string&) {
    return Answer{.body = std::string(file.contents),
                  .headers = {{"Content-Type", std::string(file.media_type)},
                              {"Content-Security-Policy", std::string(page::kContentSecurityPolicy)}}};
  };
  return {"GET", file.path, answer, Route::Kind::Public};
}

}  // namespace

std::vector<Route> own_routes() {
  std::vector<Route> routes{
      {"GET", "/health", plain(health), Route::Kind::Public},
      {"GET", "/metrics", plain(metrics)},
      {"GET", "/sfumato/v1/info", plain(info)},
      {"GET", "/sfumato/v1/model", plain(model)},
      {"POST", "/sfumato/v1/picture", plain(picture)},
      route_for({"/openapi.json", "application/json", kOpenApiDocument}),
  };
  for (const page::File& file : page::files()) routes.push_back(route_for(file));
  return routes;
}

}  // namespace sfumato::server
