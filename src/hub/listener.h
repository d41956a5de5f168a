#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace sfumato::hub {

/// Over all the files that one name lacks.
struct Progress {
  uint64_t bytes = 0;
  uint64_t total = 0;
  /// The part of `bytes` that an earlier run left, which says nothing about speed.
  uint64_t resumed = 0;
};

/// How a download keeps in touch.
struct Listener {
  std::function<void(const Progress&)> progress = [](const Progress&) {};
  std::function<void(const std::string&)> note = [](const std::string&) {};
  std::function<void(const std::string&)> warning = [](const std::string&) {};
  /// Called often. It stops the work by failing.
  std::function<void()> check_cancelled = [] {};

  /// Sleeps, but can be cancelled.
  void wait(std::chrono::milliseconds time) const;
};

}  // namespace sfumato::hub
