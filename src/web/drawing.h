#pragma once

#include "pipeline/generation.h"
#include "web/open_model.h"

namespace sfumato::web {

/// One request from the page, which reports to the worker as it goes. To cancel, destroy it.
class Drawing {
 public:
  /// Fails, having changed nothing in the model, on a request that it cannot serve.
  Drawing(OpenModel& open, pipeline::Request request, bool previews);

  bool advance() { return task_.advance(); }

 private:
  pipeline::Task run(bool previews);
  void preview(const pipeline::Estimate& estimate) const;

  OpenModel& open_;
  pipeline::Request request_;
  pipeline::Generation generation_;
  pipeline::Task task_;
};

}  // namespace sfumato::web
