#include "selftest/self_test.h"

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "runtime/executor.h"
#include "weights/store.h"

namespace sfumato::selftest {
namespace {

using pipeline::kPause;
using pipeline::Task;
using Bytes = std::vector<std::byte>;

Bytes room_for(const graph::Node& node) { return Bytes(node.shape.elements() * size_of(node.dtype)); }

/// Asks for a copy of each result before its memory is used again. The copies are there once the device is idle.
class Recorder final : public runtime::Observer {
 public:
  Recorder(const compiler::Compilation& compilation, std::map<graph::NodeId, Bytes>& values)
      : compilation_(compilation), values_(values) {}

  void after_operation(const runtime::Executor& executor, size_t operation) override {
    const graph::NodeId root = compilation_.fusions[operation].root;
    Bytes& copy = values_[root] = room_for(compilation_.graph[root]);
    executor.download(compilation_.program.operations[operation].result, copy);
  }

 private:
  const compiler::Compilation& compilation_;
  std::map<graph::NodeId, Bytes>& values_;
};

Bytes made_up_input(const graph::Node& input, const TensorSource& tensors) {
  Bytes bytes = room_for(input);
  if (input.dtype != DType::I32) {
    tensors.read(input.name, 0, bytes);
    return bytes;
  }
  std::vector<int32_t> ids(input.shape.elements());
  for (size_t at = 0; at < ids.size(); ++at) ids[at] = static_cast<int32_t>(at * 5 % ids.size());
  std::ranges::copy(std::as_bytes(std::span(ids)), bytes.begin());
  return bytes;
}

}  // namespace

SelfTest::SelfTest(runtime::Device& device, kernel::Toolchain& toolchain, Precision precision,
                   std::optional<DType> weights)
    : device_(device), toolchain_(toolchain), cases_(device.target(), precision, weights), task_(run_all()) {}

Task SelfTest::run_all() {
  for (const compiler::Compilation& compilation : cases_.compilations) {
    if (!mismatch_) co_await run(compilation);
  }
}

Task SelfTest::run(const compiler::Compilation& compilation) {
  const graph::Graph& graph = compilation.graph;
  const runtime::Program& program = compilation.program;
  SerialWorkers workers;
  weights::Store store(device_, cases_.tensors, workers);
  runtime::Executor executor(device_, program, toolchain_.build(compilation.kernels), store.request(program.weights));
  co_await kPause;  // A page compiles its pipelines now.
  while (!store.advance()) co_await kPause;

  std::map<std::string, std::unique_ptr<runtime::Buffer>> ports;
  for (const runtime::Port& port : program.ports) {
    ports[port.name] = device_.allocate(port.bytes());
    executor.bind(port.name, runtime::BufferView::of(*ports[port.name]));
  }
  std::map<graph::NodeId, Bytes> values;
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != graph::Op::Input) continue;
    values[id] = made_up_input(graph[id], cases_.tensors);
    device_.upload(values[id], runtime::BufferView::of(*ports.at(graph[id].name)));
  }

  Recorder recorder(compilation, values);
  executor.observe(&recorder);
  executor.start(Rate::Model);
  while (!executor.advance()) co_await kPause;
  while (!device_.idle()) co_await kPause;

  const auto value_of = [&](graph::NodeId id) {
    std::vector<float> floats(graph[id].shape.elements());
    decode_floats(graph[id].dtype, values.at(id), floats);
    return floats;
  };
  compiler::Checker checker(compilation, cases_.tensors);
  for (size_t operation = 0; operation < program.operations.size(); ++operation) {
    checker.check(operation, value_of, compiler::Checker::Coverage::Whole);
  }
  mismatch_ = checker.first_mismatch();
}

}  // namespace sfumato::selftest
