#include "checkpoint/safety_checker.h"

#include <algorithm>

#include "checkpoint/clip.h"

namespace sfumato::checkpoint {
namespace {

void take_concepts(PartReader& reader, int64_t width) {
  const int64_t embedding =
      reader.width({{"visual_projection.weight"}, {"concept_embeds", 1}, {"special_care_embeds", 1}});
  reader.take_matrix("visual_projection", width, embedding);
  for (const std::string list : {"concept_embeds", "special_care_embeds"}) {
    const int64_t count = reader.width({{list}});
    reader.take(list, {count, embedding});
    reader.take(list + "_weights", {count});
  }
}

}  // namespace

std::optional<Naming> name_safety_checker(const formats::StoredTensors& tensors) {
  Naming naming("");
  // Before its fifth version, transformers had one more level of names.
  if (has_prefix(tensors, "vision_model.vision_model.")) naming.rename("vision_model", "vision_model.vision_model");
  return naming;
}

SafetyCheckerSpec read_safety_checker(const Sources& sources, TensorViews& tensors, Verdict& verdict) {
  constexpr int64_t kHeadWidth = 64;
  Verdict own;
  PartReader reader(kSafetyCheckerName, sources.safety_checker, tensors, own);
  SafetyCheckerSpec spec;
  const int64_t width = read_vision_model(reader, spec);
  take_concepts(reader, width);
  const TowerSettings tower =
      decide_tower("vision", width, std::max<int64_t>(width / kHeadWidth, 1), sources.safety_checker, own);
  spec.heads = tower.heads;
  spec.activation = tower.activation;
  spec.norm_epsilon = tower.norm_epsilon;
  decide_preparation(spec, sources.feature_extractor, own);
  if (!own.problem().empty())
    verdict.refuse("{} Or do without the safety checker: --no-safety-checker.", own.problem());
  return spec;
}

}  // namespace sfumato::checkpoint
