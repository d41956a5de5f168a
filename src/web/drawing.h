#pragma once

#include <optional>
#include <string>

#include "pipeline/generation.h"
#include "web/fields.h"
#include "web/host_device.h"
#include "web/palette.h"

namespace sfumato::web {

/// A checkpoint or a package from the worker's files, on the browser's device.
struct OpenModel {
  OpenModel(HostDevice& device, const std::string& path, std::string name_given);

  /// As pictures record it.
  std::string name;
  SerialWorkers workers;
  pipeline::Model model;
  /// Fitted for the first request that wants previews.
  std::optional<Palette> palette;
};

/// One request from the page, which reports to the worker as it goes. To cancel, destroy it.
class Drawing {
 public:
  /// Fails, having changed nothing in the model, on a request that it cannot serve.
  Drawing(OpenModel& open, Fields request, bool previews);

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
