#include "web/events.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "formats/json.h"
#include "pipeline/names.h"
#include "web/host.h"

namespace sfumato::web {
namespace {

using formats::json_string;

void report(std::string_view type, const std::string& members, std::span<const uint8_t> pixels = {}) {
  const std::string json = fmt::format(R"({{"type":"{}",{}}})", type, members);
  sfumato_host_report(json.data(), json.size(), pixels.data(), pixels.size());
}

}  // namespace

void report_samplers() {
  std::vector<std::string> samplers;
  for (const pipeline::Sampler sampler : pipeline::every_sampler()) {
    samplers.push_back(
        fmt::format(R"({{"name":{},"label":{}}})", json_string(name_of(sampler)), json_string(label_of(sampler))));
  }
  report("samplers", fmt::format(R"("samplers":[{}])", fmt::join(samplers, ",")));
}

void report_self_test(const std::optional<compiler::Mismatch>& mismatch) {
  const std::string fault = mismatch ? json_string(fmt::format("the kernel {} gave {:.7g} where {:.7g} was expected",
                                                               mismatch->kernels, mismatch->actual, mismatch->expected))
                                     : "null";
  report("tested", R"("fault":)" + fault);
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
  constexpr std::array kPhases{"compile", "load", "probe", "text", "sample", "decode"};
  report("progress", fmt::format(R"("progress":{{"phase":"{}","fraction":{},"step":{},"steps":{}}})",
                                 kPhases.at(static_cast<size_t>(progress.phase)), progress.fraction, progress.step,
                                 progress.steps));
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

}  // namespace sfumato::web
