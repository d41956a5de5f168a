#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sfumato::server {

/// The latest files that clients asked to have as URLs, in memory. Any thread may use it.
class Gallery {
 public:
  /// Returns a name for each that cannot be guessed. Older files make room, but these are all kept.
  std::vector<std::string> add(std::vector<std::string> files, std::string_view ending);
  std::optional<std::string> find(std::string_view name);

 private:
  using Clock = std::chrono::steady_clock;
  struct File {
    std::string name;
    std::string contents;
    Clock::time_point expires;
  };

  void make_room(uint64_t bytes);

  std::mutex mutex_;
  std::deque<File> files_;
  uint64_t bytes_ = 0;
};

}  // namespace sfumato::server
