#include "runtime/executor.h"

#include <algorithm>

#include "base/error.h"

namespace sfumato::runtime {
namespace {

/// What one worker does between two returns to the host: a tenth of a second for a fast core.
constexpr int64_t kBudget = int64_t{4} << 30;

/// In multiply-adds. Moving a byte takes about as long as one.
int64_t task_cost(const Launch& launch) {
  const uint64_t bytes = std::ranges::max(launch.buffers, {}, &Location::bytes).bytes;
  const int64_t moving = std::min<int64_t>(ceil_div(static_cast<int64_t>(bytes), launch.tasks), int64_t{1} << 20);
  return std::max(launch.multiply_adds / launch.tasks, moving);
}

}  // namespace

Executor::Executor(Device& device, const Program& program, std::span<const std::vector<std::byte>> binaries,
                   std::vector<BufferView> weights)
    : device_(device),
      program_(program),
      weights_(std::move(weights)),
      ports_(program.ports.size()),
      arena_(device.allocate(std::max<uint64_t>(program.arena_bytes, 1))),
      operation_(program.operations.size()) {
  ensure(binaries.size() == program.kernel_names.size() && weights_.size() == program.weights.size(),
         "program '{}' was given another's kernels or weights", program.name);
  kernels_.reserve(binaries.size());
  for (const std::vector<std::byte>& binary : binaries) kernels_.push_back(device.load(binary));
}

void Executor::bind(std::string_view port, BufferView memory) {
  const auto found = std::ranges::find(program_.ports, port, &Port::name);
  ensure(found != program_.ports.end(), "program '{}' has no port '{}'", program_.name, port);
  ensure(memory.size >= found->bytes(), "port '{}' needs {} bytes, and got {}", port, found->bytes(), memory.size);
  ports_[found - program_.ports.begin()] = memory;
}

void Executor::start(Rate changed) {
  for (size_t port = 0; port < ports_.size(); ++port) {
    ensure(ports_[port].buffer != nullptr, "port '{}' has no memory", program_.ports[port].name);
  }
  stale_ = std::min(stale_, changed);
  const auto first = std::ranges::lower_bound(program_.operations, stale_, {}, &Operation::rate);
  operation_ = first - program_.operations.begin();
  launch_ = 0;
  task_ = cost_done_ = cost_total_ = 0;
  for (const Operation& operation : std::span(first, program_.operations.end())) {
    for (const Launch& launch : operation.launches) cost_total_ += launch.tasks * task_cost(launch);
  }
}

bool Executor::advance() {
  const int64_t limit = cost_done_ + kBudget * device_.target().workers;
  while (operation_ < program_.operations.size()) {
    if (cost_done_ >= limit) {
      device_.submit();
      return false;
    }
    const std::vector<Launch>& launches = program_.operations[operation_].launches;
    const Launch& launch = launches[launch_];
    cost_done_ += submit(launch);
    if (task_ < launch.tasks) continue;
    task_ = 0;
    if (++launch_ < launches.size()) continue;
    launch_ = 0;
    if (observer_) observer_->after_operation(*this, operation_);
    if (++operation_ == program_.operations.size()) stale_ = Rate::Step;
  }
  return true;
}

int64_t Executor::submit(const Launch& launch) {
  const int64_t cost = task_cost(launch);
  const int64_t tasks = std::min(launch.tasks - task_, ceil_div(kBudget, cost) * device_.target().workers);
  std::vector<BufferView> buffers;
  buffers.reserve(launch.buffers.size());
  for (const Location& location : launch.buffers) buffers.push_back(locate(location));

  if (observer_ && task_ == 0) observer_->before_launch(*this, launch);
  device_.launch(*kernels_[launch.kernel], buffers, launch.arguments, {task_, tasks});
  task_ += tasks;
  if (observer_ && task_ == launch.tasks) observer_->after_launch(*this, launch);
  return tasks * cost;
}

double Executor::progress() const {
  return cost_total_ == 0 ? 1 : static_cast<double>(cost_done_) / static_cast<double>(cost_total_);
}

BufferView Executor::locate(const Location& location) const {
  switch (location.kind) {
    case Location::Kind::Port: return ports_[location.index].part(0, location.bytes);
    case Location::Kind::Weight: return weights_[location.index];
    default: return {arena_.get(), location.index, location.bytes};
  }
}

}  // namespace sfumato::runtime
