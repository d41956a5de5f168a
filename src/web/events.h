#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "checkpoint/description.h"
#include "compiler/checker.h"
#include "pipeline/model.h"
#include "pipeline/progress.h"
#include "pipeline/settings.h"
#include "tune/tuner.h"

// What the module tells the worker. `CoreEvent` in web/worker/core.ts describes each.
namespace sfumato::web {

/// The samplers and schedules that there are.
void report_choices();
void report_self_test(const std::optional<compiler::Mismatch>& mismatch);
void report_file(const checkpoint::Description& description);
/// With what the model chooses for a request that leaves everything open.
void report_model(std::string_view name, const checkpoint::ModelSpec& spec);
void report_progress(const pipeline::Progress& progress);
void report_message(const pipeline::Message& message);
void report_picture(const pipeline::Image& image, std::string_view parameters);
/// `type` names the member of `tune::Journal` that got it.
void report_record(std::string_view type, std::string_view line);
void report_tuning(std::span<const tune::Standing> standings, size_t subjects);

}  // namespace sfumato::web
