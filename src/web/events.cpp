#include "web/events.h"

#include <fmt/ranges.h>

#include "formats/json.h"
#include "pipeline/names.h"
#include "pipeline/phase_names.h"
#include "web/host.h"

namespace sfumato::web {
namespace {

using formats::json_string;

void report(std::string_view type, const std::string& members, std::span<const uint8_t> pixels = {}) {
  const std::string json = fmt::format(R"({{"type":"{}",{}}})", type, members);
  sfumato_host_report(json.data(), json.size(), pixels.data(), pixels.size());
}

std::string choice(std::string_view name, std::string_view label) {
  return fmt::format(R"({{"name":{},"label":{}}})", json_string(name), json_string(label));
}

}  // namespace

void report_choices() {
  std::vector<std::string> samplers;
  for (const auto sampler : pipeline::every_sampler()) samplers.push_back(choice(name_of(sampler), label_of(sampler)));
  // Messages call these by their names, which say more than AUTOMATIC1111's labels.
  std::vector<std::string> schedules;
  for (const auto each : pipeline::every_schedule()) schedules.push_back(choice(name_of(each), name_of(each)));
  report("choices", fmt::format(R"("choices":{{"samplers":[{}],"schedules":[{}]}})", fmt::join(samplers, ","),
                                fmt::join(schedules, ",")));
}

void report_self_test(const std::optional<compiler::Mismatch>& mismatch) {
  const std::string fault = mismatch ? json_string(fmt::format("the kernel {} gave {:.7g} where {:.7g} was expected",
                                                               mismatch->kernels, mismatch->actual, mismatch->expected))
                                     : "null";
  report("tested", R"("fault":)" + fault);
}

void report_file(const checkpoint::Description& description) {
  report("file", fmt::format(R"("info":{{"kind":{},"family":{}}})", json_string(name_of(description.kind)),
                             json_string(description.family)));
}

void report_model(std::string_view name, const checkpoint::ModelSpec& spec) {
  std::vector<pipeline::Message> unsaid;
  const pipeline::Settings usual = pipeline::resolve({}, spec, unsaid);
  const std::string defaults =
      fmt::format(R"({{"width":{},"height":{},"steps":{},"guidance":{},"sampler":{}}})", usual.width, usual.height,
                  usual.sampling.steps, usual.guidance, json_string(name_of(usual.sampling.sampler)));
  report("model", fmt::format(R"("info":{{"name":{},"family":{},"defaults":{}}})", json_string(name),
                              json_string(spec.family), defaults));
}

void report_progress(const pipeline::Progress& progress) {
  report("progress", fmt::format(R"("progress":{{"phase":"{}","fraction":{},"step":{},"steps":{}}})",
                                 name_of(progress.phase), progress.fraction, progress.step, progress.steps));
}

void report_message(const pipeline::Message& message) {
  report("message",
         fmt::format(R"("message":{{"kind":"{}","text":{}}})",
                     message.kind == pipeline::Message::Kind::Note ? "note" : "warning", json_string(message.text)));
}

void report_picture(const pipeline::Image& image, std::string_view parameters) {
  report("picture",
         fmt::format(R"("width":{},"height":{},"seed":{},"parameters":{})", image.width, image.height, image.seed,
                     json_string(parameters)),
         image.rgb);
}

void report_record(std::string_view type, std::string_view line) { report(type, R"("line":)" + json_string(line)); }

void report_tuning(std::span<const tune::Standing> standings, size_t subjects) {
  std::vector<std::string> kernels;
  for (const tune::Standing& each : standings) {
    const std::string name = fmt::format("{} at {}", each.subject.op, fmt::join(each.subject.shape, "x"));
    kernels.push_back(fmt::format(R"({{"name":{},"before":{},"after":{},"tried":{}}})", json_string(name),
                                  each.before * each.runs, each.after * each.runs, each.tried));
  }
  report("tuning",
         fmt::format(R"("tuning":{{"before":{},"after":{},"untimed":{},"kernels":[{}]}})",
                     total_of(standings, &tune::Standing::before), total_of(standings, &tune::Standing::after),
                     subjects - standings.size(), fmt::join(kernels, ",")));
}

}  // namespace sfumato::web
