#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "kernel/toolchain.h"
#include "pipeline/task.h"
#include "runtime/executor.h"
#include "tune/workload.h"
#include "weights/store.h"

namespace sfumato::tune {

/// What tuning is handed. It all outlives the tuner.
struct Host {
  runtime::Device& device;
  kernel::Toolchain& toolchain;
  Workers& workers;
  const TensorSource& weights;
  /// In seconds, from any moment.
  std::function<double()> now;
};

/// A workload under one schedule.
struct Contender {
  schedule::Schedule schedule;
  compiler::Compilation compilation;
  /// Equal for schedules that come to the same kernels and launches.
  Hash identity;
  /// Null until it first runs.
  std::unique_ptr<runtime::Executor> executor;
};

/// Null if the workload does not fit the target's buffers under this schedule.
std::unique_ptr<Contender> make_contender(const Workload& workload, const target::Target& target,
                                          const schedule::Schedule& schedule);

/// A workload's operands on the device, which all its contenders share: the model's own weights, and made-up inputs.
class Rig {
 public:
  /// `program` is any contender's.
  Rig(const Host& host, const Workload& workload, runtime::Program program);
  pipeline::Task load();
  bool is_timing() const { return is_timing_; }

  /// The time of one run, from `repeats` in a row. It gives up, with infinity, once the host's clock passes `until`.
  pipeline::Task time(Contender& contender, int repeats, double until, double& seconds);
  /// Whether it writes every element, as `trusted` does, and a sample of them as the graph interpreter does.
  pipeline::Task check(Contender& contender, Contender& trusted, bool& is_right);

 private:
  pipeline::Task prepare(Contender& contender);
  pipeline::Task settle();
  pipeline::Task compute(Contender& contender, std::vector<float>& result);
  void fill(size_t port, std::span<const float> pattern);
  std::vector<float> values_of_input(graph::NodeId id) const;

  const Host& host_;
  const Workload& workload_;
  const runtime::Program program_;
  std::vector<float> pattern_;
  /// By port, then band.
  std::vector<std::vector<std::unique_ptr<runtime::Buffer>>> ports_;
  /// Copies of the weights, used in turn: in a model they come from memory, not from a cache that the last run filled.
  std::vector<std::unique_ptr<weights::Store>> stores_;
  std::vector<std::vector<runtime::BufferView>> weights_;
  size_t turn_ = 0;
  bool is_timing_ = false;
};

}  // namespace sfumato::tune
