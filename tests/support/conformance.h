#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "support/backends.h"
#include "support/examples.h"

namespace sfumato::test {

/// A back end, set up in one way, for the suite to run on.
struct Subject {
  std::string name;
  std::function<Backend()> open;
  /// Why it cannot run here, or nothing. That is a skip, but in CI a failure unless real hardware is what it needs.
  std::function<std::string()> obstacle = [] { return ""; };
  bool needs_hardware = false;
  Precision precision = Precision::Single;
  /// Each is a whole set of kernels to compile.
  int random_rounds = 3;
};

inline void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }
std::string subject_name(const testing::TestParamInfo<Subject>& info);

/// Every template, under default and random schedules, against the graph interpreter. To run it on a back end:
///
///     INSTANTIATE_TEST_SUITE_P(, Conformance, testing::Values(Subject{...}), subject_name);
class Conformance : public testing::TestWithParam<Subject> {
 protected:
  /// A graph, and how to compile it.
  struct Trial {
    std::string name;
    Example example;
    compiler::Options options;
  };

  void SetUp() override;
  Trial trial(const Pattern& pattern, Shape size) const;
  /// Builds all the kernels at once, which spares a toolchain that is slow to start, then runs each trial.
  void run_all(const std::vector<Trial>& trials, const std::function<void(size_t, const std::vector<float>&)>& check);
  void expect_right(const std::vector<Trial>& trials);

  Backend backend_;
};

/// Any legal schedule for the target, drawn afresh for each fusion.
decltype(compiler::Options::reschedule) random_schedules(const target::Target& target, unsigned seed);

}  // namespace sfumato::test
