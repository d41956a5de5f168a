#include "server/service.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "adapters/tags.h"
#include "api/failure.h"
#include "pipeline/loras.h"
#include "text/syntax.h"

namespace sfumato::server {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_between(Clock::time_point start, Clock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

void check_within(std::string_view asked, int64_t value, int64_t limit, std::string_view flag) {
  if (value <= limit) return;
  fail(Fault::Input, "{} comes to {}, and this server's limit is {}. Ask for less, or start it with a higher {}.",
       asked, value, limit, flag);
}

void check_prompt(std::string_view flag, const std::string& prompt) {
  if (prompt.size() <= text::kMaxPromptBytes) return;
  fail(Fault::Input, "{} has {} bytes, and the limit is {}. Shorten it.", flag, prompt.size(), text::kMaxPromptBytes);
}

}  // namespace

Service::Service(const Config& config, Log log, const api::Listener& listener, const api::Facilities& facilities)
    : limits(config.limits),
      catalogue(config.options, config.folders, listener, facilities),
      studios(config.loaded_models, facilities),
      queue(config.limits.queue),
      log_(std::move(log)) {
  const Model model = catalogue.open_default(listener);
  studios.use(model, listener, [](api::Studio&) {});
  preferences_.model = model.entry.title;
}

void Service::check(const api::Request& request, const Model& model) const {
  check_within("the number of pictures", request.count, limits.batch, "--max-batch");
  check_prompt("--prompt", request.prompt);
  check_prompt("--negative-prompt", request.negative_prompt.value_or(""));

  // A LoRA can change the defaults. There may not be so many that finding them takes long.
  std::vector<pipeline::LoraReport> loras;
  for (const adapters::Tag& tag : adapters::take_tags(request.prompt).tags) {
    if (loras.size() == pipeline::kMaxLoras) break;
    catalogue.check_lora(tag.name);
    loras.push_back({.name = tag.name, .scale = tag.unet_scale});
  }
  std::vector<api::Message> told_later;
  const api::Settings settings = pipeline::resolve(request, pipeline::distilled_by(loras, *model.spec), told_later);

  const auto check_pass = [&](int64_t width, int64_t height, std::string_view flag, int64_t steps) {
    check_within(fmt::format("the number of pixels in {}x{}", width, height), width * height, limits.pixels,
                 "--max-pixels");
    check_within(flag, steps, limits.steps, "--max-steps");
  };
  check_pass(settings.width, settings.height, "--steps", settings.sampling.steps);
  if (const auto& hires = settings.hires) {
    check_pass(hires->width, hires->height, "--hires-steps", hires->sampling.steps_run());
  }
  // With a mask, each picture is as large as the photo.
  check_within("the number of pixels in all", request.count * settings.final_width * settings.final_height,
               std::max(limits.batch * limits.pixels, kMaxUploadPixels), "--max-batch");
}

Drawn Service::draw(Order order, const Call& call) {
  const Model model = catalogue.open(order.model, order.vae);
  order.request = catalogue.with_folders(std::move(order.request));
  // Previews do not pass the checker.
  if (model.spec->safety_checker) order.request.preview_interval = 0;
  check(order.request, model);

  Drawn drawn{model.entry};
  wait_for(order, model, call, drawn);
  for (const auto& [kind, text] : order.messages) {
    (kind == api::Message::Kind::Note ? drawn.notes : drawn.warnings).push_back(reworded(text, dialect_of(call.path)));
  }
  return drawn;
}

void Service::wait_for(Order& order, const Model& model, const Call& call, Drawn& drawn) {
  const api::Request& request = order.request;
  const Clock::time_point joined = Clock::now();
  Clock::time_point began;
  Clock::time_point ended;
  const auto draw_in = [&](api::Studio& studio) {
    studio.draw(request, request, {.colour_profile = order.colour_profile}, [&](const auto& picture, const auto& used) {
      drawn.pictures.push_back(picture);
      drawn.settings = used;
      drawn.model_hash = studio.model_hash();
    });
  };
  const auto work = [&](api::Listener listener) {
    listener.message = order.listener().message;
    began = Clock::now();
    studios.use(model, listener, draw_in);
    ended = Clock::now();
  };

  try {
    queue.run({order.id, request.batch_size, work, [&] { return os::has_hung_up(call.connection); }});
  } catch (const Refusal&) {
    throw;
  } catch (...) {
    const bool is_cancelled = api::current_failure().fault() == Fault::Interrupted;
    metrics.count_job(is_cancelled ? Metrics::Outcome::Cancelled : Metrics::Outcome::Failed,
                      std::ssize(drawn.pictures));
    if (!is_cancelled || drawn.pictures.empty()) throw;
    const std::string ending =
        fmt::format("Interrupted after {} of {} pictures.", drawn.pictures.size(), request.count);
    log(fmt::format("{} {}", ending, shown(request.prompt)));
    return order.messages.push_back({api::Message::Kind::Warning, ending});
  }
  metrics.count_job(Metrics::Outcome::Done, request.count);
  metrics.time_job(seconds_between(joined, began), seconds_between(began, ended));
  log(fmt::format("Drew {} at {}x{} with {}, seed {}, in {:.2f} s: {}", request.count, drawn.settings.final_width,
                  drawn.settings.final_height, model.entry.title, request.seed, seconds_between(began, ended),
                  shown(request.prompt)));
}

Preferences Service::preferences() const {
  const std::scoped_lock lock(preferences_mutex_);
  return preferences_;
}

void Service::change_preferences(const std::function<void(Preferences&)>& change) {
  const std::scoped_lock lock(preferences_mutex_);
  Preferences changed = preferences_;
  change(changed);
  preferences_ = std::move(changed);
}

std::string Service::reworded(const std::string& message, Dialect dialect) const {
  // Some of the library's messages quote a value whole.
  constexpr size_t kLongest = 2000;
  return with_field_names(catalogue.without_paths(message.substr(0, kLongest)), dialect);
}

void Service::log(std::string_view line) const {
  std::string escaped;
  for (const char letter : line) escaped += letter == '\n' ? std::string_view("\\n") : std::string_view(&letter, 1);
  const std::scoped_lock lock(log_mutex_);
  log_(escaped);
}

}  // namespace sfumato::server
