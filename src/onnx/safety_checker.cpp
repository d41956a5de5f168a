#include "onnx/safety_checker.h"

#include <string>
#include <utility>
#include <vector>

#include "graph/builder.h"
#include "models/image_encoder.h"
#include "onnx/translator.h"
#include "raster/image.h"

namespace sfumato::onnx {
namespace {

using checkpoint::SafetyCheckerSpec;

/// As `models::ImageTokens` has them.
Value patches_of(Builder& b, Value pixels, const SafetyCheckerSpec& spec) {
  const int64_t across = spec.patches_across();
  const int64_t covered = across * spec.patch;
  if (covered < spec.side) pixels = b.slice(b.slice(pixels, 2, 0, covered), 3, 0, covered);
  const Value grid = b.reshape(pixels, {0, raster::kRgb, across, spec.patch, across, spec.patch});
  const Value patches = b.reshape(b.transpose(grid, {0, 2, 4, 1, 3, 5}), {0, across * across, -1});
  return b.op("Pad", {patches, b.integers({0, 1, 0, 0, 0, 0})});
}

Value whole_tensor(Builder& b, const TensorSource& tensors, const std::string& name) {
  const Dims& dims = tensors.info(name).dims;
  return b.weight({name, dims, {.tensors = {name}, .rows = 1, .columns = element_count(dims)}});
}

Value unit_rows(Builder& b, const Value& x) { return b.op("Div", {x, b.op("ReduceL2", {x}, {{"axes", Dims{1}}})}); }

/// [batch, 1]: 1 where the likeness to any concept of a list, plus `extra`, is above that concept's threshold to three
/// decimals or is NaN, and otherwise 0.
Value resembles(Builder& b, const Value& unit_embeddings, const TensorSource& tensors, const std::string& list,
                const Value& extra) {
  const std::string name = "safety_checker." + list;
  const Value likeness = b.op("Gemm", {unit_embeddings, unit_rows(b, whole_tensor(b, tensors, name))}, {{"transB", 1}});
  const Value excess = b.op("Add", {b.op("Sub", {likeness, whole_tensor(b, tensors, name + "_weights")}), extra});
  const Value is_above = b.op("Not", {b.op("LessOrEqual", {excess, b.scalar(DType::F32, 0.0005F)})});
  return b.op("ReduceMax", {b.cast(is_above, DType::Bool, DType::F32)}, {{"axes", Dims{1}}});
}

Value is_flagged(Builder& b, const Value& embeddings, const TensorSource& tensors) {
  const Value units = unit_rows(b, embeddings);
  const Value needs_care = resembles(b, units, tensors, "special_care_embeds", b.scalar(DType::F32, 0));
  const Value extra = b.op("Mul", {needs_care, b.scalar(DType::F32, models::kSpecialCare)});
  return b.cast(resembles(b, units, tensors, "concept_embeds", extra), DType::F32, DType::Bool);
}

}  // namespace

Model safety_checker_model(const checkpoint::Checkpoint& model, const Dialect& dialect) {
  const SafetyCheckerSpec& spec = *model.spec.safety_checker;
  graph::Builder source("safety_checker");
  const models::ImageTokens inputs{
      source.input("patches", {kExampleBatch, 1, spec.tokens(), raster::kRgb * spec.patch * spec.patch}, Rate::Step),
      source.input("is_first", {.width = spec.tokens()}, Rate::Step),
      source.input("first_position", {.batch = kExampleBatch}, Rate::Step, DType::I32)};
  const graph::NodeId embedding = models::image_encoder(source, spec, *model.tensors, inputs);
  source.output("embedding", embedding);

  Builder b("safety_checker");
  Translator translator(std::move(source).finish(), dialect, b);
  const std::vector<Axis> pictures{"batch_size", "height", "width", raster::kRgb};
  const Value pixels = b.input({"clip_input", DType::F32, {"batch_size", raster::kRgb, spec.side, spec.side}});
  const Value images = b.input({"images", DType::F32, pictures});
  std::vector<float> is_first(spec.tokens());
  is_first.front() = 1;
  translator.give_tokens(inputs.patches, patches_of(b, pixels, spec));
  translator.give_tokens(inputs.is_first, b.floats(DType::F32, {1, spec.tokens(), 1}, is_first));
  translator.give_ids(inputs.first_position,
                      b.op("Expand", {b.integer(0), b.concat({b.extents(pixels, 0), b.integers({1})})}));
  translator.translate();

  const Value flags = is_flagged(b, translator.vectors(embedding), *model.tensors);
  b.output({"out_images", DType::F32, pictures},
           b.op("Where", {b.reshape(flags, {0, 1, 1, 1}), b.scalar(DType::F32, 0), images}));
  b.output({"has_nsfw_concepts", DType::Bool, {"batch_size"}}, b.reshape(flags, {0}));
  return std::move(b).finish();
}

}  // namespace sfumato::onnx
