#include "api/session.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "api/devices.h"
#include "api/host_files.h"
#include "api/locate.h"
#include "base/error.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/memory.h"
#include "os/thread_pool.h"
#include "pipeline/generation.h"
#include "toolchain/toolchain.h"
#include "unicode/database.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// The program, LLVM, the graphs and the loader's buffers, which on a CPU come out of the device's memory.
constexpr uint64_t kProcessBytes = uint64_t{192} << 20;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// Workers that look for a cancellation before each task. One advance may build many kernels, and on a slow
/// processor or disk any may take over a second.
class CancellableWorkers final : public Workers {
 public:
  CancellableWorkers(Workers& workers, const Listener& listener) : workers_(workers), listener_(listener) {}

  int count() const override { return workers_.count(); }
  void for_each(int64_t tasks, const Task& task) override {
    workers_.for_each(tasks, [&](int64_t index, int worker) {
      listener_.check_cancelled();
      task(index, worker);
    });
  }

 private:
  Workers& workers_;
  const Listener& listener_;
};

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
      case Phase::Decode: images_.add(seconds, progress.image > last_.image); break;
    }
    last_ = progress;
  }

  Seconds finish() {
    sums_.step = steps_.median();
    sums_.decode = images_.median();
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
    double median() {
      std::ranges::sort(finished);
      return (finished[(finished.size() - 1) / 2] + finished[finished.size() / 2]) / 2;
    }
  };

  Clock::time_point start_ = Clock::now();
  Progress last_;
  Seconds sums_;
  Laps steps_;
  Laps images_;
};

void make_dump_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    fail(Fault::Input, "--dump cannot make the folder {}: {}. Name another.", folder.string(), error.message());
}

Dump dump_into(const fs::path& folder, const Listener& listener) {
  if (folder.empty()) return {};
  make_dump_folder(folder);
  return [folder, &listener](const std::string& file, const std::string& text) {
    listener.check_cancelled();
    make_dump_folder((folder / file).parent_path());
    os::write_atomically(folder / file, std::as_bytes(std::span(text)), os::Flush::Lazily);
  };
}

fs::path kernel_cache() {
  const std::optional<fs::path> cache = os::cache_directory();
  return cache ? *cache / "kernels" : fs::path();
}

void check_text(std::string_view flag, std::string_view text) {
  if (unicode::is_utf8(text)) return;
  fail(Fault::Input, "{} is not valid UTF-8. Set the terminal or script that gives it to UTF-8.", flag);
}

}  // namespace

struct Session::State {
  State(const Options& asked, Listener given)
      : listener(std::move(given)),
        pool(thread_count(asked.device)),
        device(open_device(asked.device, cancellable)),
        dump(dump_into(asked.dump, listener)),
        options(locate(asked, listener)),
        toolchain(toolchain::open_toolchain(device->target(), cancellable, {.cache = kernel_cache(), .dump = dump})),
        model({*device, *toolchain, cancellable, unicode::database(), kProcessBytes},
              checkpoint::open(HostFiles(), options.model, options.overrides),
              {.compiler = {.weights = options.weights, .dump = dump}, .max_memory = options.max_memory}) {}

  Listener listener;
  os::ThreadPool pool;
  CancellableWorkers cancellable{pool, listener};
  std::unique_ptr<runtime::Device> device;
  Dump dump;
  /// After the device, so that a fault in its flags is found before a download.
  Options options;
  std::unique_ptr<kernel::Toolchain> toolchain;
  pipeline::Model model;
};

Session::Session(const Options& options, Listener listener)
    : state_(std::make_unique<State>(options, std::move(listener))) {}

Session::~Session() = default;

const Options& Session::options() const { return state_->options; }

pipeline::Model& Session::model() { return state_->model; }

const Listener& Session::listener() const { return state_->listener; }

Report Session::generate(const Request& request, const Deliver& deliver, const pipeline::Observe& observe) {
  check_text("--prompt", request.prompt);
  check_text("--negative-prompt", request.negative_prompt.value_or(""));
  const Listener& listener = state_->listener;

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
    for (const Image& image : generation.take_images()) {
      if (deliver) deliver(image, generation.settings());
    }
  }

  const kernel::Toolchain::Counts kernels = state_->toolchain->counts();
  return {.request = request,
          .settings = generation.settings(),
          .spec = state_->model.checkpoint.spec,
          .device = state_->device->description(),
          .target = state_->device->target().name,
          .threads = state_->pool.count(),
          .seconds = timekeeper.finish(),
          .kernels_compiled = kernels.compiled,
          .kernels_cached = kernels.cached,
          .peak_memory_bytes = os::peak_resident_memory()};
}

}  // namespace sfumato::api
