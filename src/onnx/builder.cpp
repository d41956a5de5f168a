#include "onnx/builder.h"

#include <memory>

#include "base/error.h"

namespace sfumato::onnx {

Value Builder::input(Port port) { return model_.graph.inputs.emplace_back(std::move(port)).name; }

void Builder::output(Port port, const Value& value) {
  ensure(output_names_.emplace(value, port.name).second, "'{}' is already an output", value);
  model_.graph.outputs.push_back(std::move(port));
}

Value Builder::integers(const Dims& dims, std::span<const int64_t> values) {
  const auto bytes = std::as_bytes(values);
  return constant(DType::I64, dims, {bytes.begin(), bytes.end()});
}

Value Builder::floats(DType dtype, const Dims& dims, std::span<const float> values) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  encode_floats(dtype, values, bytes);
  return constant(dtype, dims, std::move(bytes));
}

Value Builder::weight(Weight weight) {
  // A runtime can map a large weight from the file if it starts at a multiple of Windows' allocation granularity.
  constexpr uint64_t kLarge = 1 << 20;
  weight.offset = round_up(model_.weight_bytes(), weight.recipe.bytes() >= kLarge ? 64 << 10 : 64);
  return model_.weights.emplace_back(std::move(weight)).name;
}

Value Builder::op(std::string type, std::vector<Value> inputs, std::vector<Attribute> attributes) {
  Value result = fresh_name(type);
  model_.graph.nodes.push_back({std::move(type), false, std::move(inputs), {result}, std::move(attributes)});
  return result;
}

Value Builder::fused_op(std::string type, std::vector<Value> inputs, std::vector<Attribute> attributes) {
  Value result = op(std::move(type), std::move(inputs), std::move(attributes));
  model_.graph.nodes.back().is_fused = true;
  return result;
}

Value Builder::also(size_t index) {
  Node& node = model_.graph.nodes.back();
  node.outputs.resize(index);
  return node.outputs.emplace_back(fresh_name(node.op));
}

Value Builder::cast(const Value& x, DType from, DType to) { return from == to ? x : op("Cast", {x}, {{"to", to}}); }

Value Builder::slice(const Value& x, int64_t axis, int64_t begin, int64_t end) {
  return op("Slice", {x, integers({begin}), integers({end}), integers({axis})});
}

Value Builder::first(const Value& x, int64_t axis, const Value& count) {
  return op("Slice", {x, integers({0}), count, integers({axis})});
}

Value Builder::extents(const Value& x, int64_t axis, int64_t count) {
  return slice(op("Shape", {x}), 0, axis, axis + count);
}

Value Builder::scan(const Value& x, DType item_type, DType result_type, size_t item_rank,
                    const std::function<Value(const Value& item)>& body) {
  const std::vector<Axis> axes(item_rank, std::string());
  Graph inner{.name = fresh_name("body"), .inputs = {{fresh_name("item"), item_type, axes}}};
  std::swap(inner.nodes, model_.graph.nodes);
  inner.outputs = {{body(inner.inputs[0].name), result_type, axes}};
  std::swap(inner.nodes, model_.graph.nodes);
  return op("Scan", {x}, {{"num_scan_inputs", 1}, {"body", std::make_shared<const Graph>(std::move(inner))}});
}

Model Builder::finish() && {
  const auto rename = [&](std::vector<Value>& values) {
    for (Value& value : values) {
      if (const auto output = output_names_.find(value); output != output_names_.end()) value = output->second;
    }
  };
  for (Node& node : model_.graph.nodes) {
    rename(node.inputs);
    rename(node.outputs);
  }
  return std::move(model_);
}

Value Builder::fresh_name(std::string_view what) { return fmt::format("{}/{}_{}", place_, what, names_++); }

Value Builder::constant(DType dtype, const Dims& dims, std::vector<std::byte> bytes) {
  const auto [entry, is_new] = constants_.try_emplace({dtype, dims, bytes});
  if (is_new) {
    entry->second = fmt::format("constant_{}", model_.constants.size());
    model_.constants.push_back({entry->second, dtype, dims, std::move(bytes)});
  }
  return entry->second;
}

}  // namespace sfumato::onnx
