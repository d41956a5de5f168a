#include "runtime/executor.h"

#include <algorithm>

#include "base/error.h"

namespace sfumato::runtime {
namespace {

/// What one worker does between two returns to the host: a tenth of a second for a fast core.
constexpr int64_t kBudget = int64_t{4} << 30;

/// In multiply-adds. Moving a byte takes about as long as one.
int64_t task_cost(const Launch& launch) {
  uint64_t bytes = 0;
  for (const Location& location : launch.buffers) bytes = std::max(bytes, location.band.bytes);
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
      operation_(program.operations.size()) {
  ensure(binaries.size() == program.kernel_names.size() && weights_.size() == program.weights.size(),
         "program '{}' was given another's kernels or weights", program.name);
  arena_.reserve(program.arena_buffers.size());
  for (const uint64_t bytes : program.arena_buffers) arena_.push_back(device.allocate(bytes));
  kernels_.reserve(binaries.size());
  for (const std::vector<std::byte>& binary : binaries) kernels_.push_back(device.load(binary));
}

void Executor::bind(std::string_view port, std::span<const BufferView> bands) {
  const auto found = std::ranges::find(program_.ports, port, &Port::name);
  ensure(found != program_.ports.end(), "program '{}' has no port '{}'", program_.name, port);
  ensure(std::ranges::equal(bands, found->bands, std::greater_equal{}, &BufferView::size, &Band::bytes),
         "port '{}' needs {} bytes in {} bands, and got other memory", port, found->bytes(), found->bands.size());
  ports_[found - program_.ports.begin()].assign(bands.begin(), bands.end());
}

void Executor::start(Rate changed) {
  for (size_t port = 0; port < ports_.size(); ++port) {
    ensure(!ports_[port].empty(), "port '{}' has no memory", program_.ports[port].name);
  }
  stale_ = std::min(stale_, changed);
  const auto first = std::ranges::lower_bound(program_.operations, stale_, {}, &Operation::rate);
  operation_ = first - program_.operations.begin();
  launch_ = 0;
  task_ = cost_done_ = cost_total_ = 0;
  for (const Operation& operation : std::span(first, program_.operations.end())) {
    for (const Launch& launch : operation.launches) cost_total_ += launch.tasks * task_cost(launch);
  }
  // Equal batches, since a short last one would leave the device idle while the host prepares the next run.
  const int64_t batches = cost_total_ / (kBudget * device_.target().workers) + 1;
  batch_cost_ = cost_total_ / batches + 1;
}

bool Executor::advance_to(size_t end) {
  const int64_t limit = cost_done_ + batch_cost_;
  while (operation_ < end) {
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
  buffers_.clear();
  for (const Location& location : launch.buffers) buffers_.push_back(locate(location));

  if (observer_ && task_ == 0) observer_->before_launch(*this, launch);
  device_.launch(*kernels_[launch.kernel], buffers_, launch.arguments, {task_, tasks});
  task_ += tasks;
  if (observer_ && task_ == launch.tasks) observer_->after_launch(*this, launch);
  return tasks * cost;
}

double Executor::progress() const {
  return cost_total_ == 0 ? 1 : static_cast<double>(cost_done_) / static_cast<double>(cost_total_);
}

BufferView Executor::locate(const Location& location) const {
  if (location.kind == Location::Kind::Weight) return weights_[location.index];
  if (location.kind == Location::Kind::Arena)
    return {arena_[location.index].get(), location.offset, location.band.bytes};
  const std::vector<Band>& bands = program_.ports[location.index].bands;
  const auto band = std::ranges::find(bands, location.band.first, &Band::first);
  return ports_[location.index][band - bands.begin()].part(0, band->bytes);
}

void Executor::download(const Placement& tensor, std::span<std::byte> to) const {
  for (const Location& location : tensor) {
    device_.download(locate(location), to.subspan(location.band.first, location.band.bytes));
  }
}

}  // namespace sfumato::runtime
