#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/parameters.h"
#include "pipeline/phase_names.h"
#include "pipeline/upscaler_names.h"
#include "server/automatic1111_fields.h"
#include "server/base64.h"
#include "server/routes.h"
#include "server/uploads.h"

namespace sfumato::server {
namespace {

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <typename Items, typename Describe>
Answer list_of(const Items& items, const Describe& describe) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(describe(item));
  return json_answer(list);
}

void set_options(Service& service, const Field& settings) {
  service.change_preferences([&](Preferences& preferences) {
    read_preferences(settings, service.catalogue, preferences);
    // Or every later request would fail.
    std::vector<api::Message> unwanted;
    pipeline::resolve({.clip_skip = preferences.clip_skip},
                      *service.catalogue.open(preferences.model, preferences.vae).spec, unwanted);
  });
}

Json info_of(const Drawn& drawn, const Field& body) {
  const api::Settings& settings = drawn.settings;
  const std::string prompt = body["prompt"].text().value_or("");
  const std::string negative_prompt = body["negative_prompt"].text().value_or("");
  Json info{{"prompt", prompt},
            {"negative_prompt", negative_prompt},
            {"seed", drawn.pictures.front().seed},
            {"subseed", -1},
            {"subseed_strength", 0},
            {"width", settings.width},
            {"height", settings.height},
            {"sampler_name", label_of(settings.sampling.sampler)},
            {"cfg_scale", settings.guidance},
            {"steps", settings.sampling.steps},
            {"batch_size", settings.batch_size},
            {"sd_model_name", drawn.model.name},
            {"sd_model_hash", or_null(drawn.model_hash)},
            {"denoising_strength", or_null(settings.strength)},
            {"clip_skip", settings.clip_skip},
            {"index_of_first_image", 0},
            {"extra_generation_params", Json::object()},
            {"styles", Json::array()},
            {"version", fmt::format("Sfumato {}", api::version())},
            {"warnings", drawn.warnings}};
  for (const api::Picture& picture : drawn.pictures) {
    info["all_prompts"].push_back(prompt);
    info["all_negative_prompts"].push_back(negative_prompt);
    info["all_seeds"].push_back(picture.seed);
    info["all_subseeds"].push_back(-1);
    info["infotexts"].push_back(picture.parameters);
  }
  return info;
}

template <Order (*Read)(const Field&, const Catalogue&, Preferences)>
Answer draw(Service& service, const Call& call) {
  const Field body = Field::body_of(call);
  const bool sends_images = body["send_images"].flag().value_or(true);
  const bool echoes_images = body["include_init_images"].flag().value_or(false);
  Order order = Read(body, service.catalogue, service.preferences());
  if (body["override_settings_restore_afterwards"].flag() == false) set_options(service, body["override_settings"]);
  const Drawn drawn = service.draw(std::move(order), call);

  Json images = Json::array();
  for (const api::Picture& picture : drawn.pictures) {
    if (sends_images) images.push_back(to_base64(api::encode(picture)));
  }
  Json parameters = Json::object();
  for (const auto& [name, value] : body.json().items()) {
    parameters[name] = echoes_images || (name != "init_images" && name != "mask") ? value : Json();
  }
  return json_answer({{"images", std::move(images)},
                      {"parameters", std::move(parameters)},
                      {"info", text_of(info_of(drawn, body))},
                      {"notes", drawn.notes},
                      {"warnings", drawn.warnings}});
}

Answer progress(Service& service, const Call& call) {
  const Field query = Field::query_of(call);
  const std::optional<Standing> found = service.queue.standing(query["id_task"].text().value_or(""));
  const Standing job = found.value_or(Standing());
  const api::Progress now = job.progress.value_or(api::Progress());
  const bool is_active = found && !job.place;
  const bool sends_preview = job.preview && query["skip_current_image"].flag() != true;
  const auto [running, waiting] = service.queue.length();
  // Clients take no progress and no jobs to mean that the server is idle.
  constexpr double kJustBegun = 0.01;
  return json_answer(
      {{"progress", is_active ? std::max(job.fraction, kJustBegun) : 0},
       {"eta_relative", job.fraction > 0 ? job.seconds / job.fraction - job.seconds : 0},
       {"state",
        {{"skipped", false},
         {"interrupted", job.is_cancelled},
         {"job", is_active ? "drawing" : ""},
         {"job_count", running + waiting},
         {"job_no", 0},
         {"sampling_step", now.step},
         {"sampling_steps", now.steps}}},
       {"current_image",
        sends_preview ? Json(to_base64(image::encode(image::Format::Png, api::pixels_of(*job.preview)))) : Json()},
       {"textinfo", nullptr},
       {"active", is_active},
       {"queued", job.place.has_value()},
       {"queue_position", or_null(job.place)},
       {"phase", job.progress ? Json(name_of(now.phase)) : Json()},
       {"phase_fraction", now.fraction}});
}

Answer interrupt(Service& service, const Call& call) {
  service.queue.interrupt(Field::query_of(call)["id_task"].text().value_or(""));
  return json_answer(Json::object());
}

Answer get_options(Service& service, const Call& /*call*/) {
  const Preferences preferences = service.preferences();
  return json_answer({{"sd_model_checkpoint", preferences.model},
                      {"sd_vae", preferences.vae.empty() ? "Automatic" : preferences.vae},
                      {"CLIP_stop_at_last_layers", preferences.clip_skip},
                      {"randn_source", label_of(preferences.rng)},
                      {"live_previews_enable", preferences.shows_previews},
                      {"show_progress_every_n_steps", preferences.preview_interval},
                      {"samples_format", "png"}});
}

Answer post_options(Service& service, const Call& call) {
  const Field settings = Field::body_of(call);
  if (!settings["eta_ddim"].is_off()) fail_unsupported(settings["eta_ddim"], "Give eta with each request");
  if (!settings["eta_ancestral"].is_absent_or({"1"})) {
    fail_unsupported(settings["eta_ancestral"], "Give eta with each request");
  }
  set_options(service, settings);
  return json_answer(nullptr);
}

Answer png_info(Service& /*service*/, const Call& call) {
  const std::string text = read_upload(Field::body_of(call)["image"], image::Pixels::Skip).parameters.value_or("");
  const formats::Parameters parsed = formats::parse_parameters(text);
  Json parameters{{"Prompt", parsed.prompt}, {"Negative prompt", parsed.negative_prompt}};
  for (const auto& [name, value] : parsed.settings) {
    const size_t cross = name == "Size" || name == "Hires resize" ? value.find('x') : std::string::npos;
    if (cross == std::string::npos) {
      parameters[name] = value;
    } else {
      parameters[name + "-1"] = value.substr(0, cross);
      parameters[name + "-2"] = value.substr(cross + 1);
    }
  }
  return json_answer({{"info", text}, {"items", Json::object()}, {"parameters", std::move(parameters)}});
}

Answer models(Service& service, const Call& /*call*/) {
  return list_of(service.catalogue.models(), [](const Entry& model) {
    return Json{{"title", model.title}, {"model_name", model.name}, {"hash", nullptr},
                {"sha256", nullptr},    {"filename", model.title},  {"config", nullptr}};
  });
}

Answer vaes(Service& service, const Call& /*call*/) {
  return list_of(service.catalogue.vaes(),
                 [](const Entry& vae) { return Json{{"model_name", vae.title}, {"filename", vae.title}}; });
}

Answer loras(Service& service, const Call& /*call*/) {
  return list_of(service.catalogue.loras(), [](const std::string& name) {
    return Json{{"name", name}, {"alias", name}, {"path", name}, {"metadata", Json::object()}};
  });
}

Answer samplers(Service& /*service*/, const Call& /*call*/) {
  return list_of(api::every_sampler(), [](pipeline::Sampler sampler) {
    return Json{{"name", label_of(sampler)}, {"aliases", Json::array({name_of(sampler)})}, {"options", Json::object()}};
  });
}

Answer schedulers(Service& /*service*/, const Call& /*call*/) {
  std::vector<std::pair<std::string_view, std::string_view>> names{{"automatic", "Automatic"}};
  for (const auto schedule : pipeline::every_schedule()) names.emplace_back(name_of(schedule), label_of(schedule));
  return list_of(
      names, [](const auto& each) { return Json{{"name", each.first}, {"label", each.second}, {"aliases", nullptr}}; });
}

Answer upscalers(Service& service, const Call& /*call*/) {
  std::vector<std::string> names{"None", "Lanczos"};
  for (const Entry& network : service.catalogue.upscalers()) names.push_back(network.name);
  return list_of(names, [](const std::string& name) {
    return Json{
        {"name", name}, {"model_name", nullptr}, {"model_path", nullptr}, {"model_url", nullptr}, {"scale", nullptr}};
  });
}

Answer latent_upscale_modes(Service& /*service*/, const Call& /*call*/) {
  std::vector<std::string_view> labels;
  for (const std::string_view name : pipeline::upscaler_names()) {
    pipeline::Hires hires;
    pipeline::choose_upscaler(name, hires);
    if (hires.upscaler == pipeline::Hires::Upscaler::Latent) labels.push_back(pipeline::upscaler_label(hires));
  }
  return list_of(labels, [](std::string_view label) { return Json{{"name", label}}; });
}

Answer embeddings(Service& service, const Call& /*call*/) {
  Json loaded = Json::object();
  for (const std::string& name : service.catalogue.embeddings()) loaded[name] = Json::object();
  return json_answer({{"loaded", std::move(loaded)}, {"skipped", Json::object()}});
}

/// For what clients ask about at their start, and Sfumato has none of.
auto always(std::string_view json) {
  return [json](Service&, const Call&, const std::string&) {
    return Answer{.body = std::string(json), .headers = {{"Content-Type", "application/json"}}};
  };
}

}  // namespace

std::vector<Route> automatic1111_routes() {
  return {
      {"POST", "/sdapi/v1/txt2img", plain(draw<read_txt2img>), Route::Kind::Drawing},
      {"POST", "/sdapi/v1/img2img", plain(draw<read_img2img>), Route::Kind::Drawing},
      {"GET", "/sdapi/v1/progress", plain(progress)},
      {"POST", "/sdapi/v1/interrupt", plain(interrupt)},
      {"GET", "/sdapi/v1/options", plain(get_options)},
      {"POST", "/sdapi/v1/options", plain(post_options)},
      {"POST", "/sdapi/v1/png-info", plain(png_info)},
      {"GET", "/sdapi/v1/sd-models", plain(models)},
      {"GET", "/sdapi/v1/sd-vae", plain(vaes)},
      {"GET", "/sdapi/v1/loras", plain(loras)},
      {"GET", "/sdapi/v1/embeddings", plain(embeddings)},
      {"GET", "/sdapi/v1/samplers", plain(samplers)},
      {"GET", "/sdapi/v1/schedulers", plain(schedulers)},
      {"GET", "/sdapi/v1/upscalers", plain(upscalers)},
      {"GET", "/sdapi/v1/latent-upscale-modes", plain(latent_upscale_modes)},
      {"GET", "/sdapi/v1/scripts", always(R"({"txt2img":[],"img2img":[]})")},
      {"GET", "/sdapi/v1/prompt-styles", always("[]")},
      {"GET", "/sdapi/v1/hypernetworks", always("[]")},
      {"GET", "/sdapi/v1/face-restorers", always("[]")},
      {"GET", "/sdapi/v1/cmd-flags", always("{}")},
      // The folders are read afresh for every list.
      {"POST", "/sdapi/v1/refresh-checkpoints", always("null")},
      {"POST", "/sdapi/v1/refresh-vae", always("null")},
      {"POST", "/sdapi/v1/refresh-loras", always("null")},
  };
}

}  // namespace sfumato::server
