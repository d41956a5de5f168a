#include "pipeline/safety.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "models/image_encoder.h"
#include "pipeline/vision.h"

namespace sfumato::pipeline {
namespace {

/// Whether the likeness to any concept of a list, plus `extra`, is above that concept's threshold to three decimals.
bool resembles(std::span<const float> embedding, const TensorSource& tensors, const std::string& list, double extra) {
  const std::vector<float> concepts = tensors.read_floats("safety_checker." + list);
  const std::vector<float> thresholds = tensors.read_floats("safety_checker." + list + "_weights");
  for (size_t index = 0; index < thresholds.size(); ++index) {
    const double likeness = cosine(embedding, std::span(concepts).subspan(index * embedding.size(), embedding.size()));
    const double excess = std::rint((likeness - thresholds[index] + extra) * 1000);
    if (excess > 0 || std::isnan(excess)) return true;
  }
  return false;
}

}  // namespace

graph::Graph safety_graph(const checkpoint::Checkpoint& model) {
  return vision_graph("safety_checker", *model.spec.safety_checker, *model.tensors);
}

Task embed_picture(Model& model, Runner& runner, const raster::Image& picture, std::vector<float>& embedding,
                   Reporter report) {
  const checkpoint::SafetyCheckerSpec& spec = *model.checkpoint.spec.safety_checker;
  fill_patches(runner, middle_of(picture, spec), spec);
  co_await runner.run(std::move(report));
  co_await download(model, runner.memory(kEmbeddingPort), "the safety checker (which --no-safety-checker turns off)",
                    embedding);
}

bool is_flagged(std::span<const float> embedding, const TensorSource& tensors) {
  // These flag nothing themselves, but lower every other threshold.
  const bool needs_care = resembles(embedding, tensors, "special_care_embeds", 0);
  return resembles(embedding, tensors, "concept_embeds", needs_care ? models::kSpecialCare : 0);
}

Task check_safety(Model& model, Runner& runner, Image& image, std::vector<Message>& messages, Reporter report) {
  const raster::Image picture{image.width, image.height, raster::kRgb, image.rgb};
  std::vector<float> embedding;
  co_await embed_picture(model, runner, picture, embedding, std::move(report));
  image.flagged = is_flagged(embedding, *model.checkpoint.tensors);
  if (!image.flagged) co_return;
  std::ranges::fill(image.rgb, 0);
  messages.push_back(
      {Message::Kind::Warning,
       fmt::format("the safety checker flagged the image with seed {}, so it is withheld. Try another seed or "
                   "prompt, or turn the checker off with --no-safety-checker.",
                   image.seed)});
}

std::optional<Message> missing_checker_warning(const checkpoint::ModelSpec& spec) {
  if (!spec.lacks_safety_checker) return std::nullopt;
  return Message{
      Message::Kind::Warning,
      "the model names a safety checker, but its weights are missing, so images are not checked. Download its "
      "safety_checker folder, or say that you want none with --no-safety-checker."};
}

}  // namespace sfumato::pipeline
