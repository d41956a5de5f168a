#include "api/verify.h"

#include <algorithm>
#include <deque>

#include "adapters/mixture.h"
#include "pipeline/model.h"

namespace sfumato::api {
namespace {

/// Ends the run: what follows a mismatch would say nothing more.
struct MismatchFound {
  GraphCheck check;
};

/// A Checker whose findings outlive the program that it checks.
class Recorder final : public runtime::Observer {
 public:
  Recorder(const compiler::Compilation& compilation, const TensorSource& weights, const Listener& listener)
      : checker_(compilation, weights), listener_(listener), result_{.graph = compilation.program.name} {}

  void after_operation(const runtime::Executor& executor, size_t operation) override {
    listener_.check_cancelled();
    checker_.after_operation(executor, operation);
    result_ = {result_.graph, checker_.checked(), checker_.worst_error(), checker_.first_mismatch(),
               checker_.tolerance()};
    if (result_.mismatch) throw MismatchFound{result_};
  }

  const GraphCheck& result() const { return result_; }

 private:
  compiler::Checker checker_;
  const Listener& listener_;
  GraphCheck result_;
};

}  // namespace

double Verification::tolerance() const {
  double widest = kTolerance;
  for (const GraphCheck& check : graphs) widest = std::max(widest, check.tolerance);
  return widest;
}

Verification verify(Session& session, Request request) {
  request.steps = 1;
  request.sampler = pipeline::Sampler::EulerAncestral;
  request.schedule = pipeline::Schedule::Trailing;
  request.count = request.batch_size;
  // That step must reach every network.
  if (request.init_image) request.strength = 1;
  for (pipeline::Control& control : request.controls) {
    control.start = 0;
    control.end = 1;
  }
  if (request.hires) request.hires->steps = 1;
  if (request.refiner) request.refiner = {.path = request.refiner->path, .strength = 1};

  pipeline::Model& model = session.model();
  std::deque<adapters::MergedTensors> merged;
  std::deque<Recorder> recorders;
  const auto observe = [&](const compiler::Compilation& compilation) {
    const TensorSource* weights = &model.tensors_of(model.observed);
    if (const Deltas* deltas = model.deltas_of(model.observed)) weights = &merged.emplace_back(*weights, *deltas);
    return &recorders.emplace_back(compilation, *weights, session.listener());
  };

  std::optional<GraphCheck> failed;
  try {
    session.generate(request, {}, observe);
  } catch (const MismatchFound& found) {
    failed = found.check;
  }

  Verification verification{.device = model.host.device.description()};
  for (const Recorder& recorder : recorders) {
    const GraphCheck& check = recorder.result();
    if (check.operations > 0 && !check.mismatch) verification.graphs.push_back(check);
  }
  if (failed) verification.graphs.push_back(*failed);
  return verification;
}

}  // namespace sfumato::api
