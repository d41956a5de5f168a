#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>

namespace sfumato::convert {

/// Counts what a conversion has written.
class Meter {
 public:
  /// Is called after each piece, and may fail in order to stop the work.
  using Report = std::function<void(uint64_t bytes, uint64_t total)>;

  explicit Meter(Report report = {}) : report_(std::move(report)) {}

  /// Adds to the total, which should be known before the first byte is written. It need not be exact.
  void expect(uint64_t bytes) { total_ += bytes; }
  void add(uint64_t bytes) {
    bytes_ += bytes;
    if (report_) report_(std::min(bytes_, total_), total_);
  }
  uint64_t bytes() const { return bytes_; }

 private:
  Report report_;
  uint64_t bytes_ = 0;
  uint64_t total_ = 0;
};

}  // namespace sfumato::convert
