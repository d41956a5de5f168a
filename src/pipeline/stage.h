#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/model.h"
#include "pipeline/task.h"
#include "runtime/tensor_memory.h"
#include "weights/stream.h"

namespace sfumato::pipeline {

/// Is told how far some work is, from 0 to 1.
using Reporter = std::function<void(double)>;
/// For part `index` of the work's `parts`, which take equally long.
Reporter part_of(Reporter whole, int64_t index, int64_t parts);

/// One graph, compiled for one size.
struct Stage {
  Component component = kDenoiser;
  compiler::Compilation compilation;
  /// Empty until the toolchain has run.
  std::vector<kernel::Binary> binaries;
  /// Ports that get no memory of their own, since they are to be bound to another stage's.
  std::set<std::string> borrowed;

  const runtime::Program& program() const { return compilation.program; }
  /// What a Runner allocates, unless it streams.
  uint64_t working_bytes() const;
};

/// A stage that is ready to run, with memory for its arena and ports. It streams whichever of its weights the model
/// has not loaded.
class Runner {
 public:
  Runner(Model& model, const Stage& stage, const Observe& observe);

  /// Fills the port with `values`, over and over if it has room.
  void fill(std::string_view port, std::span<const float> values);
  void fill(std::string_view port, float value) { fill(port, std::span(&value, 1)); }
  void fill_ids(std::string_view port, std::span<const int32_t> ids);
  /// The memory that the runner has for the port.
  runtime::TensorMemory& memory(std::string_view port);
  /// Has the port use other memory instead.
  void bind(std::string_view port, const runtime::TensorMemory& other) { executor_.bind(port, other.views()); }

  /// Hands the device the whole program, and does not wait for the end, so that the device always has work. Inputs
  /// that change less often than every step are read only by the first run.
  Task run(Reporter report = {});
  /// Has the next run read again the inputs that change with each request.
  void refresh() { changed_ = Rate::Request; }

 private:
  Runner(Model& model, const Stage& stage, const std::vector<runtime::BufferView>& kept);

  runtime::Executor executor_;
  weights::Stream stream_;
  std::map<std::string, runtime::TensorMemory, std::less<>> ports_;
  Rate changed_ = Rate::Request;
};

/// Pauses while the device is more than a batch behind. Running further ahead would make progress a lie and cancelling
/// slow.
Task keep_pace(runtime::Device& device);

/// Brings floats back from the device into `to`. Fails if any is not finite, saying that `source` gave it.
Task download(Model& model, const runtime::TensorMemory& from, std::string source, std::vector<float>& to);

}  // namespace sfumato::pipeline
