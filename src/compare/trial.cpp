#include "compare/trial.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

#include "api/failure.h"
#include "base/error.h"
#include "os/child.h"
#include "os/environment.h"
#include "os/file.h"

namespace sfumato::compare {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, device, target, precision)

namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kFolderVariable = "SFUMATO_TRIAL";
constexpr const char* kResultName = "result.json";

fs::path picture_path(const fs::path& folder, size_t index) { return folder / fmt::format("{}.rgb", index); }

/// Looks only where a phase, a step or a picture begins, which is where memory is taken.
class GpuGauge {
 public:
  void watch(runtime::Device& device) {
    if (!device.target().is_gpu()) return;
    device_ = &device;
    first_ = least_ = device.available_memory();
  }

  void look(const api::Progress& progress) {
    const std::tuple now(progress.phase, progress.step, progress.image);
    if (device_ != nullptr && std::exchange(last_, now) != now) least_ = std::min(least_, device_->available_memory());
  }

  json peak_bytes() const { return device_ != nullptr ? json(first_ - least_) : json(); }

 private:
  runtime::Device* device_ = nullptr;
  uint64_t first_ = 0;
  uint64_t least_ = 0;
  std::tuple<api::Phase, int64_t, int64_t> last_;
};

json draw(const fs::path& folder, const api::Options& options, const api::Request& request, api::Listener listener,
          const api::Facilities& facilities) {
  GpuGauge gauge;
  listener.progress = [&gauge, show = listener.progress](const api::Progress& progress) {
    gauge.look(progress);
    if (show) show(progress);
  };
  api::Session session(options, std::move(listener), facilities);
  gauge.watch(session.model().host.device);
  std::vector<bool> flagged(request.count);
  const api::Report report = session.generate(request, [&](const api::Image& image, const api::Settings&) {
    flagged[image.index] = image.flagged;
    os::write_atomically(picture_path(folder, image.index), std::as_bytes(std::span(image.rgb)), os::Flush::Lazily);
  });
  const api::Seconds& seconds = report.seconds;
  return {{"machine", Machine{report.device, report.target, std::string(api::flag_value(report.precision))}},
          {"load", seconds.load},
          {"step", seconds.step},
          {"decode", seconds.decode},
          {"picture", (seconds.total - seconds.compile - seconds.load - seconds.probe) / request.count},
          {"peak_memory", report.peak_memory_bytes},
          {"gpu_memory", gauge.peak_bytes()},
          {"kernels_compiled", report.kernels_compiled},
          {"width", report.settings.final_width},
          {"height", report.settings.final_height},
          {"flagged", flagged}};
}

Trial trial_from(const json& drawn) {
  const json& gpu = drawn.at("gpu_memory");
  return {drawn.at("machine"),
          {drawn.at("load"), drawn.at("step"), drawn.at("decode"), drawn.at("picture"), drawn.at("peak_memory"),
           gpu.is_null() ? std::nullopt : std::optional(gpu.get<uint64_t>())},
          drawn.at("kernels_compiled"),
          drawn.at("width"),
          drawn.at("height"),
          drawn.at("flagged").get<std::vector<bool>>()};
}

int wait_for(os::Child child, const api::Listener& listener) {
  for (;;) {
    if (const std::optional<int> status = child.poll()) return *status;
    if (listener.cancelled && listener.cancelled()) child.interrupt();
  }
}

}  // namespace

Trial run_trial(const std::vector<std::string>& arguments, const fs::path& folder, const api::Listener& listener) {
  constexpr int kSignalled = 128;
  std::vector<const char*> words;
  words.reserve(arguments.size());
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  fs::remove(folder / kResultName);
  const int status = wait_for({words, fmt::format("{}={}", kFolderVariable, folder.string())}, listener);
  listener.check_cancelled();

  const auto bytes = os::try_read_file(folder / kResultName);
  if (!bytes && status > kSignalled) {
    fail(Fault::Environment,
         "its process was ended by signal {}, perhaps for want of memory. Try --max-memory, or a smaller size.",
         status - kSignalled);
  }
  if (!bytes)
    fail(Fault::Environment, "its process left no result in {}. Set TMPDIR to a folder with room.", folder.string());
  const json result = json::parse(std::string_view(reinterpret_cast<const char*>(bytes->data()), bytes->size()));
  for (const json& message : result.at("messages")) listener.tell(message.at("kind"), message.at("text"));
  if (result.contains("fault")) fail_with_message(result.at("fault"), result.at("failure"));
  return trial_from(result.at("drawn"));
}

raster::Image picture_of(const Trial& trial, const fs::path& folder, size_t index) {
  raster::Image picture = raster::Image::filled(trial.width, trial.height, raster::kRgb);
  os::open_file(picture_path(folder, index))->read(0, std::as_writable_bytes(std::span(picture.bytes)));
  return picture;
}

std::optional<fs::path> trial_folder() { return os::environment_variable(kFolderVariable); }

void serve_trial(const fs::path& folder, api::Options options, const api::Request& request,
                 const api::PictureFiles& pictures, api::Listener listener, const api::Facilities& facilities) {
  os::end_with_parent();
  json result{{"messages", json::array()}};
  listener.message = [&](const api::Message& message) {
    result["messages"].push_back({{"kind", message.kind}, {"text", message.text}});
  };
  // As `generate` does.
  options.serves_once = true;
  try {
    json drawn = draw(folder, options, api::prepare(request, pictures, listener, facilities), listener, facilities);
    result["drawn"] = std::move(drawn);
  } catch (...) {
    const Error error = api::current_failure();
    result["fault"] = error.fault();
    result["failure"] = error.what();
  }
  const std::string text = result.dump(-1, ' ', false, json::error_handler_t::replace);
  os::write_atomically(folder / kResultName, std::as_bytes(std::span(text)), os::Flush::Lazily);
}

}  // namespace sfumato::compare
