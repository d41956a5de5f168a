#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "onnx/model.h"

namespace sfumato::onnx {

/// Writes a model one op at a time, and names its values.
class Builder {
 public:
  explicit Builder(std::string name) { model_.graph.name = std::move(name); }

  /// Ops from here on are named after this place in the model, which is what a profiler shows.
  void enter(std::string place) { place_ = std::move(place); }

  Value input(Port port);
  /// The value is an op's result, and is given to one output.
  void output(Port port, const Value& value);

  Value integer(int64_t value) { return integers({}, {&value, 1}); }
  Value integers(const Dims& list) { return integers({std::ssize(list)}, list); }
  Value floats(DType dtype, const Dims& dims, std::span<const float> values);
  Value scalar(DType dtype, float value) { return floats(dtype, {}, {&value, 1}); }
  /// Finds it a place in the weights file.
  Value weight(Weight weight);

  Value op(std::string type, std::vector<Value> inputs, std::vector<Attribute> attributes = {});
  Value fused_op(std::string type, std::vector<Value> inputs, std::vector<Attribute> attributes = {});
  /// Asks the last op for one of its optional outputs.
  Value also(size_t index);

  /// Adds no op if the types are the same.
  Value cast(const Value& x, DType from, DType to);
  /// An extent of 0 is the operand's own, and one of -1 is what remains.
  Value reshape(const Value& x, const Dims& dims) { return op("Reshape", {x, integers(dims)}); }
  Value transpose(const Value& x, Dims order) { return op("Transpose", {x}, {{"perm", std::move(order)}}); }
  Value concat(std::vector<Value> parts, int64_t axis = 0) { return op("Concat", std::move(parts), {{"axis", axis}}); }
  Value slice(const Value& x, int64_t axis, int64_t begin, int64_t end);
  /// Up to an end that is known only at run time.
  Value first(const Value& x, int64_t axis, const Value& count);
  /// A list of the extents that `count` adjacent axes have at run time.
  Value extents(const Value& x, int64_t axis, int64_t count = 1);

  /// Stacks what `body` makes of each item along x's first axis. Its result has the item's rank.
  Value scan(const Value& x, DType item_type, DType result_type, size_t item_rank,
             const std::function<Value(const Value& item)>& body);

  Model finish() &&;

 private:
  Value fresh_name(std::string_view what);
  Value integers(const Dims& dims, std::span<const int64_t> values);
  Value constant(DType dtype, const Dims& dims, std::vector<std::byte> bytes);

  Model model_;
  std::string place_ = "inputs";
  int64_t names_ = 0;
  std::map<std::tuple<DType, Dims, std::vector<std::byte>>, Value> constants_;
  std::map<Value, std::string> output_names_;
};

}  // namespace sfumato::onnx
