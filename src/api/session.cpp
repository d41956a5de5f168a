#include "api/session.h"

#include <chrono>
#include <utility>
#include <vector>

#include "api/cancellable_workers.h"
#include "api/devices.h"
#include "api/engine.h"
#include "api/host_files.h"
#include "api/model_files.h"
#include "base/error.h"
#include "base/median.h"
#include "os/memory.h"
#include "os/thread_pool.h"
#include "pipeline/generation.h"
#include "unicode/database.h"

namespace sfumato::api {
namespace {

using Clock = std::chrono::steady_clock;

/// The program, LLVM, the graphs and the loader's buffers, which on a CPU come out of the device's memory.
constexpr uint64_t kProcessBytes = uint64_t{192} << 20;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Shares the time of each advance out among phases, steps and images.
class Timekeeper {
 public:
  void add(const Progress& progress, double seconds) {
    switch (progress.phase) {
      case Phase::Compile: sums_.compile += seconds; break;
      case Phase::Load: sums_.load += seconds; break;
      case Phase::Probe: sums_.probe += seconds; break;
      case Phase::Text: sums_.text += seconds; break;
      case Phase::Sample: steps_.add(seconds, progress.step > last_.step); break;
      case Phase::EncodeImage: sums_.encode += seconds; break;
      case Phase::Upscale: sums_.upscale += seconds; break;
      case Phase::Check:
      case Phase::Decode: images_.add(seconds, progress.image > last_.image); break;
    }
    last_ = progress;
  }

  Seconds finish() {
    sums_.step = median(steps_.finished);
    sums_.decode = median(images_.finished);
    sums_.total = seconds_since(start_);
    return sums_;
  }

 private:
  struct Laps {
    std::vector<double> finished;
    double current = 0;

    void add(double seconds, bool ends) {
      current += seconds;
      if (ends) finished.push_back(std::exchange(current, 0));
    }
  };

  Clock::time_point start_ = Clock::now();
  Progress last_;
  Seconds sums_;
  Laps steps_;
  Laps images_;
};

void check_text(std::string_view flag, std::string_view text) {
  if (unicode::is_utf8(text)) return;
  fail(Fault::Input, "{} is not valid UTF-8. Set the terminal or script that gives it to UTF-8.", flag);
}

}  // namespace

struct Session::State {
  State(const Options& asked, Listener given, const Facilities& facilities)
      : listener(std::move(given)),
        pool(thread_count(asked.device)),
        engine(asked, cancellable, listener, facilities),
        options(facilities.locate(asked, listener)),
        model({engine.device(), engine.toolchain(), cancellable, unicode::database(), kProcessBytes, &files},
              open_model(options, cancellable), engine.model_options()) {
    if (engine.package()) engine.package()->check_serves(model.checkpoint.spec, asked.model);
  }

  Listener listener;
  os::ThreadPool pool;
  CancellableWorkers cancellable{pool, listener};
  Engine engine;
  /// After the device, so that a fault in its flags is found before a download.
  Options options;
  HostFiles files;
  pipeline::Model model;
};

Session::Session(const Options& options, Listener listener, const Facilities& facilities)
    : state_(std::make_unique<State>(options, std::move(listener), facilities)) {}

Session::~Session() = default;

const Options& Session::options() const { return state_->options; }

pipeline::Model& Session::model() { return state_->model; }

const Listener& Session::listener() const { return state_->listener; }

Report Session::generate(const Request& request, const Deliver& deliver, const pipeline::Observe& observe) {
  check_text("--prompt", request.prompt);
  check_text("--negative-prompt", request.negative_prompt.value_or(""));
  const Listener& listener = state_->listener;

  state_->engine.expect_networks(request);
  Timekeeper timekeeper;
  pipeline::Generation generation(state_->model, request, observe);
  for (bool done = false; !done;) {
    listener.check_cancelled();
    const Phase before = generation.progress().phase;
    const Clock::time_point start = Clock::now();
    done = generation.advance();
    timekeeper.add(generation.progress(), seconds_since(start));
    // What the compiler and the loader freed would otherwise stay resident through the peak.
    if (generation.progress().phase != before) os::release_free_memory();

    for (const Message& message : generation.take_messages()) {
      if (listener.message) listener.message(message);
    }
    if (listener.progress) listener.progress(generation.progress());
    for (const Image& preview : generation.take_previews()) {
      if (listener.preview) listener.preview(preview);
    }
    for (const Image& image : generation.take_images()) {
      if (deliver) deliver(image, generation.settings());
    }
  }

  const runtime::Device& device = state_->engine.device();
  const kernel::Toolchain::Counts kernels = state_->engine.toolchain().counts();
  return {.request = request,
          .settings = generation.settings(),
          .spec = state_->model.checkpoint.spec,
          .device = device.description(),
          .target = device.target().name,
          .threads = state_->pool.count(),
          .seconds = timekeeper.finish(),
          .kernels_compiled = kernels.compiled,
          .kernels_cached = kernels.cached,
          .peak_memory_bytes = os::peak_resident_memory(),
          .precision = arithmetic_of(device.target(), state_->model.options.compiler.precision)};
}

}  // namespace sfumato::api
