#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/session.h"
#include "compiler/checker.h"

namespace sfumato::api {

struct GraphCheck {
  std::string graph;
  /// Operations checked, and the worst error among them as a share of the size of the expected values.
  int operations = 0;
  double worst_error = 0;
  std::optional<compiler::Mismatch> mismatch;
  /// The widest that applied to any of them. Rounding to 16 bits is no fault.
  double tolerance = compiler::Checker::kTolerance;
};

struct Verification {
  /// For f32.
  static constexpr double kTolerance = compiler::Checker::kTolerance;

  std::string device;
  /// In the order run. Checking stops at a mismatch, so only the last can have one.
  std::vector<GraphCheck> graphs;

  double tolerance() const;
  bool passed() const { return graphs.empty() || !graphs.back().mismatch; }
};

/// Runs the text encoders, one step and the decoder at the request's size, and checks each operation against the graph
/// interpreter.
Verification verify(Session& session, Request request);

}  // namespace sfumato::api
