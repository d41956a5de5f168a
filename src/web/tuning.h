#pragma once

#include "pipeline/request.h"
#include "pipeline/task.h"
#include "web/open_model.h"

namespace sfumato::web {

/// Searches for `budget` seconds for faster schedules at the request's size, and reports each record to the worker.
pipeline::Task tune_model(OpenModel& open, pipeline::Request request, double budget);

}  // namespace sfumato::web
