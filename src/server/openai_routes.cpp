#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "server/base64.h"
#include "server/routes.h"
#include "server/sampling_fields.h"
#include "server/uploads.h"

namespace sfumato::server {
namespace {

constexpr std::string_view kFilesPath = "/v1/images/files/";

int64_t unix_time() {
  using namespace std::chrono;
  return duration_cast<seconds>(system_clock::now().time_since_epoch()).count();
}

void check_nothing_unsupported(const Field& body, const api::Listener& listener) {
  for (const char* name : {"stream", "partial_images", "markup", "previous_request_id"}) {
    if (!body[name].is_off()) fail_unsupported(body[name]);
  }
  if (!body["background"].is_absent_or({"auto", "opaque"})) fail_unsupported(body["background"]);
  // Many clients always send some of these.
  for (const char* name : {"quality", "style", "complexity", "input_fidelity"}) {
    if (body[name].is_absent_or({"", "auto", "standard"})) continue;
    listener.tell(api::Message::Kind::Warning,
                  fmt::format("{} {} is not supported, and has no effect.", name, body[name].shown_value()));
  }
}

void read_model(const Field& field, const Catalogue& catalogue, Order& order) {
  const std::optional<std::string> name = field.word();
  if (!name) return;
  try {
    order.model = catalogue.find_model(*name).title;
  } catch (const Refusal&) {
    // Some clients can name no others.
    constexpr std::array kOpenAis{"dall-e-", "gpt-image-", "chatgpt-image-"};
    if (std::ranges::none_of(kOpenAis, [&](const char* start) { return name->starts_with(start); })) throw;
    order.listener().tell(api::Message::Kind::Note,
                          fmt::format("{} is OpenAI's, so {} draws in its place.", shown(*name), order.model));
  }
}

void read_size(const Field& field, api::Request& request) {
  if (field.is_absent_or({"", "auto"})) return;
  const std::string size = ascii_lower(*field.text());
  const auto side = [&](size_t from, size_t to) {
    int64_t pixels = 0;
    const auto [stop, error] = std::from_chars(size.data() + from, size.data() + to, pixels);
    if (error == std::errc() && stop == size.data() + to) return pixels;
    fail(Fault::Input, "size is {}, and must be \"auto\" or a size such as \"512x768\".", field.shown_value());
  };
  const size_t cross = std::min(size.find('x'), size.size());
  request.width = side(0, cross);
  request.height = side(std::min(cross + 1, size.size()), size.size());
}

Order read_order(const Field& body, Service& service) {
  const Preferences preferences = service.preferences();
  Order order{.model = preferences.model, .vae = preferences.vae};
  check_nothing_unsupported(body, order.listener());
  if (!body["prompt"].is_given()) fail(Fault::Input, "prompt is missing. Say what to draw.");
  read_model(body["model"], service.catalogue, order);
  read_sampling(body, order.request);
  read_size(body["size"], order.request);
  order.request.count = read_count(body["n"], pipeline::kMaxCount);
  order.request.clip_skip = body["clip_skip"].integer();
  return order;
}

/// A form has it as a file. JSON has `references` instead, each a {"image_url": ...}.
std::optional<image::Picture> read_picture(const Call& call, const std::string& name, std::vector<Field> references) {
  std::vector<std::string_view> files;
  if (call.form) {
    references.clear();
    for (const FormPart& part : *call.form) {
      if (part.name == name || part.name.starts_with(name + "[")) files.emplace_back(part.contents);
    }
  }
  if (const size_t count = files.size() + references.size(); count > 1) {
    fail(Fault::Input, "{} has {} pictures, and only one is supported. Send one.", name, count);
  }
  if (!files.empty()) return read_upload(name, files.front());
  if (references.empty()) return std::nullopt;
  const Field& reference = references.front();
  return read_upload(reference.is_object() ? reference["image_url"] : reference);
}

std::vector<Field> if_given(const Field& field) { return field.is_given() ? std::vector{field} : std::vector<Field>(); }

void read_edit(const Call& call, const Field& body, Order& order) {
  api::Request& request = order.request;
  std::optional<image::Picture> picture =
      read_picture(call, "image", body["images"].is_given() ? body["images"].items() : if_given(body["image"]));
  if (!picture) fail(Fault::Input, "image is missing. Send the PNG, JPEG or WebP file to draw over.");
  const std::optional<image::Picture> mask = read_picture(call, "mask", if_given(body["mask"]));

  // To OpenAI, what is transparent is to be repainted.
  if (const raster::Image& marked = mask ? mask->image : picture->image; marked.channels == raster::kRgba) {
    request.mask = pipeline::Mask{raster::invert(raster::alpha_of(marked))};
    if (!mask) order.listener().tell(api::Message::Kind::Note, "Taking the transparent part of image as the mask.");
  } else if (mask) {
    request.mask = pipeline::Mask{api::mask_from(marked, "mask")};
  }
  request.init_image = std::move(picture->image);
  order.colour_profile = std::move(picture->colour_profile);
  request.strength = body["strength"].number();
  if (request.mask && !request.strength) request.strength = 1;
}

/// How the client wants its pictures.
struct Delivery {
  explicit Delivery(const Field& body) : as_urls(!body["response_format"].is_absent_or({"", "b64_json"})) {
    if (!body["response_format"].is_absent_or({"", "b64_json", "url"})) {
      fail_unsupported(body["response_format"], "Use b64_json or url");
    }
    const auto named = image::format_named("." + body["output_format"].word().value_or("png"));
    if (!named) fail_unsupported(body["output_format"], "Use png, jpeg or webp");
    format = *named;
    const int64_t asked = body["output_compression"].integer().value_or(quality);
    if (asked < 0 || asked > 100) fail(Fault::Input, "output_compression {} is out of range. Give 0 to 100.", asked);
    quality = std::max(static_cast<int>(asked), 1);
  }

  std::string format_name() const { return ascii_lower(std::string(name_of(format))); }

  bool as_urls;
  image::Format format = image::Format::Png;
  int quality = image::Saving().quality;
};

Json data_of(const Drawn& drawn, const Delivery& delivery, const Call& call, Gallery& gallery) {
  Json data = Json::array();
  std::vector<std::string> kept;
  for (const api::Picture& picture : drawn.pictures) {
    const std::vector<std::byte> file = api::encode(picture, delivery.format, delivery.quality);
    data.push_back({{"seed", picture.seed}});
    if (delivery.as_urls) {
      kept.emplace_back(reinterpret_cast<const char*>(file.data()), file.size());
    } else {
      data.back()["b64_json"] = to_base64(file);
    }
  }
  const std::vector<std::string> names = gallery.add(std::move(kept), delivery.format_name());
  const char* scheme = call.header("x-forwarded-proto") == "https" ? "https" : "http";
  for (size_t index = 0; index < names.size(); ++index) {
    data[index]["url"] = fmt::format("{}://{}{}{}", scheme, call.header("host"), kFilesPath, names[index]);
  }
  return data;
}

Answer draw(Service& service, const Call& call, bool edits) {
  const Field body = Field::body_of(call);
  const Delivery delivery(body);
  Order order = read_order(body, service);
  if (edits) {
    read_edit(call, body, order);
  } else if (!body["image"].is_off() || !body["images"].is_off() || !body["mask"].is_off()) {
    fail(Fault::Input, "generations takes no picture to start from. Send this to edits.");
  }
  const Drawn drawn = service.draw(std::move(order), call);
  return json_answer({{"created", unix_time()},
                      {"data", data_of(drawn, delivery, call, service.gallery)},
                      {"model", drawn.model.title},
                      {"output_format", delivery.format_name()},
                      {"size", fmt::format("{}x{}", drawn.settings.final_width, drawn.settings.final_height)},
                      {"notes", drawn.notes},
                      {"warnings", drawn.warnings}});
}

Answer generations(Service& service, const Call& call) { return draw(service, call, /*edits=*/false); }
Answer edits(Service& service, const Call& call) { return draw(service, call, /*edits=*/true); }

Answer file(Service& service, const Call& /*call*/, const std::string& name) {
  std::optional<std::string> contents = service.gallery.find(name);
  if (!contents) refuse(Status::NotFound, "there is no such picture, or it has expired. Draw it again.");
  return {.body = *std::move(contents), .headers = {{"Content-Type", "image/" + name.substr(name.rfind('.') + 1)}}};
}

Json model_of(const Entry& entry) {
  return {{"id", entry.title}, {"object", "model"}, {"created", 0}, {"owned_by", "sfumato"}};
}

Answer models(Service& service, const Call& /*call*/) {
  Json data = Json::array();
  for (const Entry& entry : service.catalogue.models()) data.push_back(model_of(entry));
  return json_answer({{"object", "list"}, {"data", std::move(data)}});
}

Answer model(Service& service, const Call& /*call*/, const std::string& name) {
  return json_answer(model_of(service.catalogue.find_model(name)));
}

}  // namespace

std::vector<Route> openai_routes() {
  return {
      {"POST", "/v1/images/generations", plain(generations), Route::Kind::Drawing},
      {"POST", "/v1/images/edits", plain(edits), Route::Kind::Drawing},
      // Clients fetch these without their key. The name is the secret.
      {"GET", "/v1/images/files/{name}", file, Route::Kind::Public},
      {"GET", "/v1/models", plain(models)},
      {"GET", "/v1/models/{model}", model},
  };
}

}  // namespace sfumato::server
