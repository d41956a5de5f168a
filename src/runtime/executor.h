#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/device.h"
#include "runtime/program.h"

namespace sfumato::runtime {

class Executor;

/// Watches a program run, for profiles and checks. Observers may wait for the device.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void before_launch(const Executor& /*executor*/, const Launch& /*launch*/) {}
  virtual void after_launch(const Executor& /*executor*/, const Launch& /*launch*/) {}
  /// The operation's operands and result are still in place.
  virtual void after_operation(const Executor& /*executor*/, size_t /*operation*/) {}
};

/// Runs a program a little at a time, so that the host can show progress, cancel, and keep a driver's watchdog quiet.
/// It owns the program's arena; the device, the program and the weights must outlive it.
class Executor {
 public:
  /// `binaries` and `weights` are in the program's order.
  Executor(Device& device, const Program& program, std::span<const std::vector<std::byte>> binaries,
           std::vector<BufferView> weights);

  /// Every port needs memory before a run, and may be given other memory between runs. An output overlaps nothing.
  void bind(std::string_view port, std::span<const BufferView> bands);
  void bind(std::string_view port, BufferView memory) { bind(port, std::span(&memory, 1)); }
  /// Moves a weight, for the operations that are still to be submitted.
  void bind_weight(size_t index, BufferView memory) { weights_[index] = memory; }
  /// Null for none.
  void observe(Observer* observer) { observer_ = observer; }

  /// Begins a run of everything that depends on inputs of rate `changed` or faster. The first run does it all.
  void start(Rate changed);
  /// Submits a fraction of a second's work. Returns true once the whole run is submitted; its last batch is left open
  /// for whatever follows.
  bool advance() { return advance_to(program_.operations.size()); }
  /// The same, but stops short of operation number `end`.
  bool advance_to(size_t end);
  /// The first operation that is not wholly submitted.
  size_t next_operation() const { return operation_; }
  /// From 0 to 1, through the current run.
  double progress() const;

  Device& device() const { return device_; }
  const Program& program() const { return program_; }
  BufferView locate(const Location& location) const;
  /// Fills `to` with a whole tensor, on the terms of `Device::download`.
  void download(const Placement& tensor, std::span<std::byte> to) const;

 private:
  /// Submits the next tasks of the current launch, no more than a budget's worth, and returns what they cost.
  int64_t submit(const Launch& launch);

  Device& device_;
  const Program& program_;
  std::vector<std::unique_ptr<LoadedKernel>> kernels_;
  std::vector<BufferView> weights_;
  /// Each port's bands.
  std::vector<std::vector<BufferView>> ports_;
  std::vector<std::unique_ptr<Buffer>> arena_;
  /// The current launch's, kept so that launching allocates nothing.
  std::vector<BufferView> buffers_;
  Observer* observer_ = nullptr;

  /// The rarest rate whose results are not in the arena.
  Rate stale_ = Rate::Model;
  size_t operation_ = 0;
  size_t launch_ = 0;
  int64_t task_ = 0;
  int64_t cost_done_ = 0;
  int64_t cost_total_ = 0;
  int64_t batch_cost_ = 0;
};

}  // namespace sfumato::runtime
