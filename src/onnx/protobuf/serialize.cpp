#include "onnx/serialize.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "base/error.h"

namespace sfumato::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;

/// The version of the format that came with `kOpset`.
constexpr int64_t kIrVersion = 8;
constexpr const char* kFusedDomain = "com.microsoft";

TensorProto::DataType type_of(DType dtype) {
  switch (dtype) {
    case DType::F32: return TensorProto::FLOAT;
    case DType::F16: return TensorProto::FLOAT16;
    case DType::I64: return TensorProto::INT64;
    case DType::I32: return TensorProto::INT32;
    case DType::Bool: return TensorProto::BOOL;
    default: fail(Fault::Internal, "an ONNX model has a tensor of type {}", name_of(dtype));
  }
}

void fill(::onnx::GraphProto& proto, const Graph& graph);

void fill(::onnx::ValueInfoProto& proto, const Port& port) {
  proto.set_name(port.name);
  ::onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(type_of(port.dtype));
  ::onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Axis& axis : port.axes) {
    ::onnx::TensorShapeProto::Dimension& dimension = *shape.add_dim();
    if (const auto* extent = std::get_if<int64_t>(&axis)) {
      dimension.set_dim_value(*extent);
    } else if (const auto& name = std::get<std::string>(axis); !name.empty()) {
      dimension.set_dim_param(name);
    }
  }
}

struct AttributeSetter {
  AttributeProto& proto;

  void operator()(int64_t value) const {
    proto.set_type(AttributeProto::INT);
    proto.set_i(value);
  }
  void operator()(float value) const {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(value);
  }
  void operator()(const std::string& value) const {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(value);
  }
  void operator()(const Dims& values) const {
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Add(values.begin(), values.end());
  }
  void operator()(DType dtype) const { (*this)(int64_t{type_of(dtype)}); }
  void operator()(const std::shared_ptr<const Graph>& graph) const {
    proto.set_type(AttributeProto::GRAPH);
    fill(*proto.mutable_g(), *graph);
  }
};

void fill(::onnx::NodeProto& proto, const Node& node) {
  proto.set_name(node.outputs.front());
  proto.set_op_type(node.op);
  if (node.is_fused) proto.set_domain(kFusedDomain);
  for (const Value& input : node.inputs) proto.add_input(input);
  for (const Value& output : node.outputs) proto.add_output(output);
  for (const Attribute& attribute : node.attributes) {
    AttributeProto& added = *proto.add_attribute();
    added.set_name(attribute.name);
    std::visit(AttributeSetter{added}, attribute.value);
  }
}

void fill(::onnx::GraphProto& proto, const Graph& graph) {
  proto.set_name(graph.name);
  for (const Port& port : graph.inputs) fill(*proto.add_input(), port);
  for (const Port& port : graph.outputs) fill(*proto.add_output(), port);
  for (const Node& node : graph.nodes) fill(*proto.add_node(), node);
}

TensorProto& add_initializer(::onnx::GraphProto& graph, const Value& name, DType dtype, const Dims& dims) {
  TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(type_of(dtype));
  tensor.mutable_dims()->Add(dims.begin(), dims.end());
  return tensor;
}

void add_weight(::onnx::GraphProto& graph, const Weight& weight) {
  TensorProto& tensor = add_initializer(graph, weight.name, weight.recipe.dtype, weight.dims);
  tensor.set_data_location(TensorProto::EXTERNAL);
  const auto state = [&](const char* key, std::string value) {
    ::onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(std::move(value));
  };
  state("location", std::string(kWeightsFile));
  state("offset", std::to_string(weight.offset));
  state("length", std::to_string(weight.recipe.bytes()));
}

}  // namespace

std::string serialize(const Model& model) {
  ::onnx::ModelProto proto;
  proto.set_ir_version(kIrVersion);
  proto.set_producer_name("Sfumato");
  proto.set_producer_version(SFUMATO_VERSION);
  const auto use = [&](const char* domain, int64_t version) {
    ::onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  };
  use("", kOpset);
  if (std::ranges::any_of(model.graph.nodes, &Node::is_fused)) use(kFusedDomain, 1);

  ::onnx::GraphProto& graph = *proto.mutable_graph();
  fill(graph, model.graph);
  for (const Constant& constant : model.constants) {
    add_initializer(graph, constant.name, constant.dtype, constant.dims)
        .set_raw_data(constant.bytes.data(), constant.bytes.size());
  }
  for (const Weight& weight : model.weights) add_weight(graph, weight);
  return proto.SerializeAsString();
}

}  // namespace sfumato::onnx
