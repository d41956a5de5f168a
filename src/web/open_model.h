#pragma once

#include <string>

#include "pipeline/model.h"
#include "tune/records.h"
#include "web/fields.h"
#include "web/host_device.h"

namespace sfumato::web {

/// A checkpoint or a package from the worker's files, on the browser's device.
struct OpenModel {
  /// From its `path` and `name`, and the browser's tuning `records`.
  OpenModel(HostDevice& device, Fields fields);

  /// As pictures record it.
  std::string name;
  /// What this browser has measured on this device. The model follows its winners, and then a package's own.
  tune::Records records;
  SerialWorkers workers;
  pipeline::Model model;
};

}  // namespace sfumato::web
