#include "pipeline/safety.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "models/image_encoder.h"
#include "raster/resize.h"

namespace sfumato::pipeline {
namespace {

using checkpoint::SafetyCheckerSpec;
using raster::kRgb;

constexpr const char* kPatches = "patches";
constexpr const char* kIsFirst = "is_first";
constexpr const char* kFirstPosition = "first_position";
constexpr const char* kEmbedding = "embedding";

Shape patches_shape(const SafetyCheckerSpec& spec) { return {1, 1, spec.tokens(), kRgb * spec.patch * spec.patch}; }

/// As transformers' CLIPImageProcessor. The checker never sees the ends of a picture that is not square.
raster::Image middle_of(const raster::Image& picture, const SafetyCheckerSpec& spec) {
  const int64_t shorter = std::min(picture.width, picture.height);
  const raster::Image scaled = raster::resize(picture, picture.width * spec.scaled_side / shorter,
                                              picture.height * spec.scaled_side / shorter, raster::Filter::Bicubic);
  return raster::crop(scaled, {(scaled.width - spec.side) / 2, (scaled.height - spec.side) / 2, spec.side, spec.side});
}

std::vector<float> patches_of(const raster::Image& square, const SafetyCheckerSpec& spec) {
  const Shape shape = patches_shape(spec);
  const int64_t patch = spec.patch;
  const int64_t across = spec.patches_across();
  std::vector<float> patches(shape.elements());
  for (int64_t y = 0; y < across * patch; ++y) {
    for (int64_t x = 0; x < across * patch; ++x) {
      float* to = &patches[(1 + y / patch * across + x / patch) * shape.channels + y % patch * patch + x % patch];
      for (int64_t colour = 0; colour < kRgb; ++colour) {
        const float value = static_cast<float>(square.at(x, y)[colour]) / 255;
        to[colour * patch * patch] = (value - spec.means[colour]) / spec.deviations[colour];
      }
    }
  }
  return patches;
}

double cosine(std::span<const float> a, std::span<const float> b) {
  const auto dot = [](auto left, auto right) {
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
  };
  return dot(a, b) / std::max(std::sqrt(dot(a, a) * dot(b, b)), 1e-12);
}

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
  const SafetyCheckerSpec& spec = *model.spec.safety_checker;
  graph::Builder builder("safety_checker");
  const models::ImageTokens inputs{builder.input(kPatches, patches_shape(spec), Rate::Step),
                                   builder.input(kIsFirst, patches_shape(spec).with_channels(1), Rate::Step),
                                   builder.input(kFirstPosition, {}, Rate::Step, DType::I32)};
  builder.output(kEmbedding, models::image_encoder(builder, spec, *model.tensors, inputs));
  return std::move(builder).finish();
}

Task embed_picture(Model& model, Runner& runner, const raster::Image& picture, std::vector<float>& embedding,
                   Reporter report) {
  const SafetyCheckerSpec& spec = *model.checkpoint.spec.safety_checker;
  std::vector<float> is_first(spec.tokens());
  is_first.front() = 1;
  runner.fill(kPatches, patches_of(middle_of(picture, spec), spec));
  runner.fill(kIsFirst, is_first);
  runner.fill_ids(kFirstPosition, std::array<int32_t, 1>{0});
  co_await runner.run(std::move(report));
  co_await download(model, runner.memory(kEmbedding), "the safety checker (which --no-safety-checker turns off)",
                    embedding);
}

bool is_flagged(std::span<const float> embedding, const TensorSource& tensors) {
  // These flag nothing themselves, but lower every other threshold.
  const bool needs_care = resembles(embedding, tensors, "special_care_embeds", 0);
  return resembles(embedding, tensors, "concept_embeds", needs_care ? models::kSpecialCare : 0);
}

Task check_safety(Model& model, Runner& runner, Image& image, std::vector<Message>& messages, Reporter report) {
  const raster::Image picture{image.width, image.height, kRgb, image.rgb};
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
