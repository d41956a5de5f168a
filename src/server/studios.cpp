#include "server/studios.h"

#include <algorithm>
#include <utility>

#include "api/failure.h"
#include "os/memory.h"

namespace sfumato::server {
namespace {

api::Listener relay_to(const api::Listener& current) {
  const auto relay = [&current]<typename Event>(std::function<void(const Event&)> api::Listener::* hear) {
    return [&current, hear](const Event& event) {
      if (current.*hear) (current.*hear)(event);
    };
  };
  return {.progress = relay(&api::Listener::progress),
          .message = relay(&api::Listener::message),
          .cancelled = [&current] { return current.cancelled && current.cancelled(); },
          .download = relay(&api::Listener::download),
          .preview = relay(&api::Listener::preview)};
}

}  // namespace

Studios::Studios(int64_t capacity, api::Facilities facilities)
    : capacity_(capacity), facilities_(std::move(facilities)) {}

void Studios::use(const Model& model, const api::Listener& listener, const std::function<void(api::Studio&)>& work) {
  current_ = listener;
  try {
    bring_to_front(model);
    work(*open_.front().studio);
    current_ = {};
  } catch (...) {
    current_ = {};
    // The device may be lost or full, and then only a fresh start helps.
    if (const Fault fault = api::current_failure().fault(); fault == Fault::Environment || fault == Fault::Internal) {
      keep_at_most(0);
    }
    throw;
  }
}

void Studios::bring_to_front(const Model& model) {
  if (const auto found = std::ranges::find(open_, model.identity, &Open::identity); found != open_.end()) {
    return open_.splice(open_.begin(), open_, found);
  }
  // First, so that the old and the new need not fit together.
  keep_at_most(capacity_ - 1);
  open_.push_front({model.identity, std::make_unique<api::Studio>(model.options, relay_to(current_), facilities_)});
  count_ = std::ssize(open_);
  ++openings_;
  const std::scoped_lock lock(mutex_);
  device_ = open_.front().studio->session().model().host.device.description();
}

void Studios::keep_at_most(int64_t count) {
  while (std::ssize(open_) > count) open_.pop_back();
  count_ = std::ssize(open_);
  os::release_free_memory();
}

std::string Studios::device() const {
  const std::scoped_lock lock(mutex_);
  return device_;
}

}  // namespace sfumato::server
