#include "api/integer_speed.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "graph/builder.h"
#include "selftest/cases.h"
#include "tune/rig.h"

namespace sfumato::api {
namespace {

constexpr int64_t kChannels = 640;
constexpr const char* kWeight = "linear.weight";
constexpr double kNever = std::numeric_limits<double>::infinity();

void finish(pipeline::Task task) {
  while (!task.advance()) continue;
}

tune::Workload linear_at(Precision precision, const target::Target& target) {
  graph::Builder builder("linear");
  const graph::NodeId x = builder.input("x", {2, 32, 32, kChannels}, Rate::Step);
  builder.output("result", builder.conv(x, builder.weight(kWeight, {kChannels, 1, 1, kChannels}, DType::F32), 1));
  std::vector<tune::Workload> found;
  tune::add_workloads(
      compiler::compile(std::move(builder).finish(), target, {.weights = DType::F16, .precision = precision}), 1,
      found);
  return std::move(found.at(0));
}

/// The Linear at one precision, under its default schedule.
class Side {
 public:
  Side(const tune::Host& host, Precision precision)
      : workload_(linear_at(precision, host.device.target())),
        contender_(
            tune::make_contender(workload_, host.device.target(),
                                 schedule::default_schedule(workload_.graph, workload_.fusion, host.device.target()))),
        rig_(host, workload_, contender_->compilation.program) {
    finish(rig_.load());
  }

  void run() {
    double seconds = 0;
    finish(rig_.time(*contender_, 1, kNever, seconds));
    best_seconds_ = std::min(best_seconds_, seconds);
  }
  double best_seconds() const { return best_seconds_; }

 private:
  const tune::Workload workload_;
  const std::unique_ptr<tune::Contender> contender_;
  tune::Rig rig_;
  double best_seconds_ = kNever;
};

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

double measure_integer_speedup(runtime::Device& device, kernel::Toolchain& toolchain) {
  selftest::MadeUpTensors weights;
  weights.declare(kWeight, {kChannels, kChannels});
  SerialWorkers workers;
  const tune::Host host{device, toolchain, workers, weights, now};
  Side floats(host, Precision::Single);
  Side integers(host, Precision::Integer);
  // The best of several turns, since whatever else the machine does can only slow a run.
  constexpr int kTurns = 10;
  for (int turn = 0; turn < kTurns; ++turn) {
    floats.run();
    integers.run();
  }
  return floats.best_seconds() / integers.best_seconds();
}

}  // namespace sfumato::api
