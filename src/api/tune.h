#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "api/facilities.h"
#include "api/types.h"
#include "tune/tuner.h"

namespace sfumato::api {

struct Tuned {
  std::string device;
  std::filesystem::path records;
  /// Of the budget.
  double seconds = 0;
  double budget = 0;
  /// Of the `subjects`, those that have been timed. Their times are of one picture's runs.
  std::vector<tune::Standing> standings;
  size_t subjects = 0;
  bool was_interrupted = false;

  /// What all those take in one picture, by default and now.
  double before() const;
  double after() const;
};

/// Searches for `budget` seconds for faster schedules for the request's size, going on from earlier records. Each
/// measurement is on disk as soon as it is finished. Once it has begun, a cancellation ends it with what it has.
/// `show` is called a few times a second.
Tuned tune_model(Options options, const Request& request, double budget, const Listener& listener,
                 const std::function<void(const Tuned&)>& show, const Facilities& facilities = all_facilities());

}  // namespace sfumato::api
