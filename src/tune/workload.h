#pragma once

#include <vector>

#include "compiler/compiler.h"
#include "pipeline/model.h"
#include "pipeline/request.h"
#include "pipeline/task.h"
#include "tune/records.h"

namespace sfumato::tune {

/// One fusion of a subject, cut out of its model so that it can run alone.
struct Workload {
  Subject subject;
  graph::Graph graph;
  graph::Fusion fusion;
  /// How often a picture runs the subject.
  int64_t runs = 0;
};

/// Adds the subjects of a graph that a picture runs `runs` times. Those that change only with the request run once.
void add_workloads(const compiler::Compilation& compilation, int64_t runs, std::vector<Workload>& workloads);

/// Adds those of the UNet and the VAE, at the request's size.
pipeline::Task find_workloads(const pipeline::Model& model, pipeline::Request request,
                              std::vector<Workload>& workloads);

}  // namespace sfumato::tune
