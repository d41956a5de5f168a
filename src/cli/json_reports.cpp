#include <nlohmann/json.hpp>

#include "cli/reports.h"
#include "cli/values.h"

namespace sfumato::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Paths need not be UTF-8, and JSON must be.
std::string print(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

template <typename Items, typename Convert>
Json array_of(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// What a request may have beyond a prompt.
Json additions_of(const api::Report& report) {
  const api::Settings& settings = report.settings;
  const auto lora_of = [](const pipeline::LoraReport& lora) -> Json {
    return {{"name", lora.name},       {"path", lora.path},
            {"scale", lora.scale},     {"text_scale", lora.text_scale},
            {"matched", lora.matched}, {"unmatched", lora.unmatched}};
  };
  const auto control_of = [](const pipeline::Control& control) -> Json {
    return {{"path", control.path},
            {"strength", control.strength},
            {"start", control.start},
            {"end", control.end},
            {"canny", control.canny.has_value()}};
  };
  Json json = {{"guidance_rescale", settings.guidance_rescale},
               {"strength", or_null(settings.strength)},
               {"steps_run", settings.sampling.steps_run()},
               {"loras", array_of(settings.loras, lora_of)},
               {"embeddings", settings.embeddings},
               {"controlnets", array_of(report.request.controls, control_of)},
               {"hires", nullptr},
               {"refiner", nullptr},
               {"safety_checker", report.spec.safety_checker.has_value()}};
  if (settings.hires) {
    json["hires"] = {{"first_width", settings.width},
                     {"first_height", settings.height},
                     {"steps", settings.hires->sampling.steps_run()},
                     {"strength", report.request.hires->strength}};
  }
  if (const auto& refiner = settings.refiner) {
    json["refiner"] = {
        {"path", refiner->path}, {"switch_at", or_null(refiner->switch_at)}, {"strength", or_null(refiner->strength)}};
  }
  return json;
}

Json json_of(const api::Report& report) {
  const api::Settings& settings = report.settings;
  const api::Seconds& seconds = report.seconds;
  Json json = {
      {"family", report.spec.family},
      {"prediction", name_of(report.spec.prediction.value)},
      {"prediction_from", name_of(report.spec.prediction.reason.evidence)},
      {"preset", name_of(report.spec.preset.value)},
      {"width", settings.final_width},
      {"height", settings.final_height},
      {"steps", settings.sampling.steps},
      {"cfg_scale", settings.guidance},
      {"sampler", name_of(settings.sampling.sampler)},
      {"schedule", name_of(settings.sampling.schedule)},
      {"clip_skip", settings.clip_skip},
      {"seed", report.request.seed},
      {"rng", name_of(report.request.rng)},
      {"batch_size", settings.batch_size},
      {"device", report.device},
      {"target", report.target},
      {"precision", api::flag_value(report.precision)},
      {"threads", report.threads},
      {"kernels_compiled", report.kernels_compiled},
      {"kernels_cached", report.kernels_cached},
      {"peak_memory_bytes", report.peak_memory_bytes},
      {"seconds",
       {{"compile", seconds.compile},
        {"load", seconds.load},
        {"probe", seconds.probe},
        {"text", seconds.text},
        {"step", seconds.step},
        {"decode", seconds.decode},
        {"total", seconds.total},
        {"encode", seconds.encode},
        {"upscale", seconds.upscale}}},
  };
  json.update(additions_of(report));
  return json;
}

Json json_of(const api::Profile& profile) {
  const auto time_of = [&](const api::KernelTime& kernel) -> Json {
    return {{"name", kernel.name},
            {"launches", kernel.launches},
            {"seconds", kernel.seconds},
            {"gflops", kernel.flops_per_second() / 1e9},
            {"share_of_peak", kernel.flops_per_second() / profile.peak_flops_per_second}};
  };
  const auto graph_of = [&](const api::GraphProfile& graph) {
    Json json = time_of(graph.total);
    json["kernels"] = array_of(graph.kernels, time_of);
    return json;
  };
  return {{"peak_gflops", profile.peak_flops_per_second / 1e9}, {"graphs", array_of(profile.graphs, graph_of)}};
}

Json json_of(const api::Description& description) {
  const auto unless_empty = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json = {{"kind", name_of(description.kind)},
               {"format", description.format},
               {"family", unless_empty(description.family)},
               {"parts", Json::object()}};
  for (const auto& part : description.parts) {
    json["parts"][part.name] = {{"tensors", part.tensors},
                                {"parameters", part.parameters},
                                {"bytes", part.bytes},
                                {"dtypes", part.stored_types}};
  }
  if (const auto& spec = description.spec) {
    json["prediction"] = name_of(spec->prediction.value);
    json["native_size"] = spec->native_size.value;
    json["preset"] = name_of(spec->preset.value);
    for (const auto& [name, value, reason] : api::facts_of(*spec)) {
      json["facts"][name] = {{"value", value}, {"evidence", name_of(reason.evidence)}, {"source", reason.source}};
    }
  }
  json["details"] = Json::object();
  for (const auto& [name, value] : description.details) json["details"][name] = value;
  json["problem"] = unless_empty(description.problem);
  json["metadata"] = description.metadata;
  return json;
}

Json json_of(const package::Manifest& manifest) {
  return {{"version", manifest.version},
          {"made_by", manifest.made_by},
          {"model_name", manifest.model_name},
          {"target", manifest.target.name},
          {"precision", api::flag_value(manifest.precision)},
          {"weights", manifest.weights_name()},
          {"runner", manifest.has_runner()}};
}

}  // namespace

std::string as_json(const api::Generated& generated, const std::vector<std::string>& warnings) {
  Json json = {
      {"images", array_of(generated.images, [](const api::SavedImage& image) { return image.path.string(); })},
      {"seeds", array_of(generated.images, [](const api::SavedImage& image) { return image.seed; })},
      {"flagged", generated.flagged},
      {"unhonoured", generated.unhonoured},
      {"warnings", warnings},
  };
  json.update(json_of(generated.report));
  return print(json);
}

std::string as_json(const api::Built& built) {
  Json json = {{"folder", built.folder.string()},
               {"family", built.manifest.model.family},
               {"kernels_compiled", built.kernels_compiled},
               {"kernels_cached", built.kernels_cached},
               {"seconds", built.seconds},
               {"site", built.is_site}};
  json.update(json_of(built.manifest));
  return print(json);
}

std::string as_json(const api::Description& description) { return print(json_of(description)); }

std::string as_json(const api::PackageDescription& package) {
  Json json = json_of(package.model);
  json["kind"] = "package";
  json["kernels"] = package.kernels;
  json.update(json_of(package.manifest));
  return print(json);
}

std::string as_json(const api::ImageDescription& image) {
  return print({{"kind", "image"},
                {"format", lower_case(image.format)},
                {"width", image.width},
                {"height", image.height},
                {"parameters", or_null(image.parameters)}});
}

std::string as_json(const api::DeviceList& devices) {
  const auto usable = [](const api::DeviceInfo& device) -> Json {
    return {{"name", device.name},
            {"description", device.description},
            {"kind", device.kind},
            {"driver", device.driver.empty() ? Json() : Json(device.driver)},
            {"precision", api::flag_value(device.precision)},
            {"available_memory_bytes", device.available_memory},
            {"target", device.target},
            {"targets", device.targets}};
  };
  const auto unavailable = [](const api::UnavailableBackEnd& back_end) -> Json {
    return {{"name", back_end.name}, {"reason", back_end.reason}};
  };
  return print(
      {{"devices", array_of(devices.usable, usable)}, {"unavailable", array_of(devices.unavailable, unavailable)}});
}

std::string as_json(const api::Benchmark& benchmark) {
  Json json = json_of(benchmark.report);
  if (benchmark.lora_switch_seconds) json["seconds"]["lora_switch"] = *benchmark.lora_switch_seconds;
  if (benchmark.profile) json["profile"] = json_of(*benchmark.profile);
  return print(json);
}

std::string as_json(const api::Verification& verification) {
  const auto graph_of = [](const api::GraphCheck& check) -> Json {
    return {{"name", check.graph}, {"operations", check.operations}, {"worst_error", check.worst_error}};
  };
  Json json = {{"passed", verification.passed()},
               {"device", verification.device},
               {"tolerance", verification.tolerance()},
               {"graphs", array_of(verification.graphs, graph_of)},
               {"mismatch", nullptr}};
  if (!verification.passed()) {
    const auto& mismatch = *verification.graphs.back().mismatch;
    json["mismatch"] = {{"operation", mismatch.operation},
                        {"kernels", mismatch.kernels},
                        {"error", mismatch.error},
                        {"expected", mismatch.expected},
                        {"actual", mismatch.actual}};
  }
  return print(json);
}

std::string as_json(const api::Tuned& tuned) {
  const auto kernel = [](const auto& each) {
    return Json{{"op", each.subject.op}, {"shape", each.subject.shape},
                {"runs", each.runs},     {"before", each.before},
                {"after", each.after},   {"schedule", each.schedule.empty() ? Json() : Json(each.schedule)},
                {"tried", each.tried}};
  };
  return print({{"device", tuned.device},
                {"records", tuned.records.string()},
                {"seconds", tuned.seconds},
                {"before", tuned.before()},
                {"after", tuned.after()},
                {"untimed", tuned.subjects - tuned.standings.size()},
                {"kernels", array_of(tuned.standings, kernel)}});
}

}  // namespace sfumato::cli
