#pragma once

#include <array>
#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "devices/cuda/driver.h"
#include "devices/cuda/graph_cache.h"
#include "devices/cuda/staging.h"

namespace sfumato::devices::cuda {

/// One stream of work, in order. Launches are gathered until something else must follow them, so that a whole step can
/// become one graph. After any failure, all later work fails in the same way: no result can be trusted.
///
/// Any thread may call it, with the context current.
class Queue {
 public:
  Queue();
  ~Queue();

  void add(Launch launch);
  /// Sends the gathered launches after so many calls that cancelling would otherwise be slow.
  void end_batch();
  void upload(std::span<const std::byte> bytes, Address to);
  /// Waits for the result.
  void download(Address from, std::span<std::byte> to);

  /// These two sleep for a few milliseconds before they say no.
  bool has_room();
  bool is_idle();
  /// Runs the gathered launches, and returns their seconds by the GPU's clock. Nothing if some were sent already.
  std::optional<double> time_gathered();

  /// For destructors: returns when the GPU needs no memory or code any longer. A failure is kept for the next call.
  void drain() noexcept;
  void forget(const CUfunc_st* function);

 private:
  template <typename Work>
  auto guarded(const Work& work);
  void send_gathered();
  const Event& mark_end();

  std::mutex mutex_;
  std::exception_ptr failure_;
  Stream stream_;
  Staging staging_;
  GraphCache graphs_;
  std::vector<Launch> gathered_;
  int batches_ = 0;
  /// After the latest two sequences of launches, the older first.
  std::array<Event, 2> sent_;
  /// After everything, unless `has_unmarked_work_`.
  Event end_;
  bool has_unmarked_work_ = false;
};

}  // namespace sfumato::devices::cuda
