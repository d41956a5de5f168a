#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "server/http.h"

namespace sfumato::server {

/// What the server has done, for Prometheus. Any thread may use it.
class Metrics {
 public:
  enum class Outcome : uint8_t { Done, Cancelled, Failed };

  /// `route` is one of a fixed few, and never a client's text.
  void count_answer(std::string_view route, Status status);
  void count_job(Outcome outcome, int64_t pictures);
  void time_job(double seconds_waited, double seconds_drawn);

  /// What others keep count of.
  struct Readings {
    int64_t jobs_waiting = 0;
    int64_t jobs_running = 0;
    int64_t queue_capacity = 0;
    int64_t models_loaded = 0;
    int64_t model_loads = 0;
  };
  /// In the text format, version 0.0.4.
  std::string text(const Readings& readings) const;

 private:
  struct Histogram {
    static constexpr std::array kBounds{0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 150.0, 600.0};
    /// How many were no longer than each bound.
    std::array<int64_t, kBounds.size()> within{};
    int64_t count = 0;
    double sum = 0;

    void add(double seconds);
    std::string text(std::string_view name, std::string_view help) const;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, Status>, int64_t> answers_;
  std::array<int64_t, 3> jobs_{};
  int64_t pictures_ = 0;
  Histogram waits_;
  Histogram drawings_;
};

}  // namespace sfumato::server
