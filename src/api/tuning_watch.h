#pragma once

#include <optional>
#include <span>
#include <string>

#include "api/types.h"

// A candidate can crash or hang its process, so a second process does the tuning while the first watches.
namespace sfumato::api {

/// What the tuning process tells its watcher, and leaves for its successor, through a file.
struct Attempt {
  /// Of the budget.
  double spent = 0;
  /// How long it may now be silent.
  double patience = 0;
  /// The record to keep if it is not heard from again. Empty between candidates.
  std::string record;

  void write() const;
  /// What a process that failed left behind, with the time since then spent. It is there only once.
  static std::optional<Attempt> take();
};

/// Whether this process was started by `watch_tuning`.
bool is_watched();

/// Runs this program with these arguments, again after each candidate that ends or hangs it, and returns its status.
int watch_tuning(std::span<const char* const> arguments, const Listener& listener);

}  // namespace sfumato::api
