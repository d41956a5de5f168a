#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "api/studio.h"
#include "server/catalogue.h"

namespace sfumato::server {

/// The models that stay on the device. To make room, the one that was used longest ago is closed.
class Studios {
 public:
  Studios(int64_t capacity, api::Facilities facilities);

  /// Only for the device's thread. The studio talks to this listener for as long as `work` runs.
  void use(const Model& model, const api::Listener& listener, const std::function<void(api::Studio&)>& work);

  // Any thread may ask for these.
  int64_t count() const { return count_; }
  int64_t openings() const { return openings_; }
  std::string device() const;

 private:
  struct Open {
    std::string identity;
    std::unique_ptr<api::Studio> studio;
  };

  void bring_to_front(const Model& model);
  void keep_at_most(int64_t count);

  const int64_t capacity_;
  const api::Facilities facilities_;
  /// A studio has one listener for life, which passes everything on to this.
  api::Listener current_;
  std::list<Open> open_;
  std::atomic<int64_t> count_ = 0;
  std::atomic<int64_t> openings_ = 0;
  mutable std::mutex mutex_;
  std::string device_;
};

}  // namespace sfumato::server
