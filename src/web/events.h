#pragma once

#include <optional>
#include <string_view>

#include "compiler/checker.h"
#include "pipeline/model.h"
#include "pipeline/progress.h"
#include "pipeline/settings.h"

// What the module tells the worker. `CoreEvent` in web/worker/core.ts describes each.
namespace sfumato::web {

void report_samplers();
void report_self_test(const std::optional<compiler::Mismatch>& mismatch);
/// With what the model chooses for a request that leaves everything open.
void report_model(std::string_view name, const checkpoint::ModelSpec& spec);
void report_progress(const pipeline::Progress& progress);
void report_message(const pipeline::Message& message);
void report_picture(const pipeline::Image& image, std::string_view parameters);

}  // namespace sfumato::web
