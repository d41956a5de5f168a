#include "checkpoint/model_spec.h"

#include <array>
#include <numeric>

#include "base/error.h"
#include "checkpoint/family.h"

namespace sfumato::checkpoint {

std::string_view name_of(Evidence evidence) {
  constexpr std::array kNames{"flag",      "config", "sidecar",       "marker",    "metadata",
                              "file-name", "probe",  "probe-pending", "convention"};
  return kNames[static_cast<size_t>(evidence)];
}

std::string_view name_of(Prediction prediction) { return prediction == Prediction::Epsilon ? "eps" : "v"; }
std::string_view name_of(Activation activation) { return activation == Activation::Gelu ? "gelu" : "quick-gelu"; }

std::string_view name_of(Preset preset) {
  constexpr std::array kNames{"none", "turbo", "lightning", "lcm"};
  return kNames[static_cast<size_t>(preset)];
}

std::vector<int64_t> UNetSpec::skip_widths() const {
  std::vector<int64_t> widths;
  for (const UNetLevel& level : down) {
    // A level starts from the first convolution's result, or from the halved image of the level before.
    widths.push_back(widths.empty() ? level.front().width : widths.back());
    for (const UNetLayer& layer : level) widths.push_back(layer.width);
  }
  return widths;
}

// At the last timestep the input is all noise. A model that predicts noise returns it; one that predicts v returns
// minus the clean image, which for this flat input is far below it.
void settle_by_probe(ModelSpec& spec, std::span<const float> output) {
  ensure(spec.needs_probe() && !output.empty(), "there is no probe to settle");
  const double change = std::accumulate(output.begin(), output.end(), 0.0) / std::ssize(output) - Probe::kValue;
  const Reason reason{Evidence::Probe, "a probe of the UNet"};
  spec.prediction = {change < -1 ? Prediction::Velocity : Prediction::Epsilon, reason};
  if (spec.native_size.reason.evidence == Evidence::ProbePending) {
    spec.native_size = {sd2_native_size(spec.prediction.value), reason};
  }
}

}  // namespace sfumato::checkpoint
