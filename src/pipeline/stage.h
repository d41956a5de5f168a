#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/model.h"
#include "pipeline/task.h"

namespace sfumato::pipeline {

/// One graph, compiled for one size.
struct Stage {
  Component component = kDenoiser;
  compiler::Compilation compilation;
  /// Empty until the toolchain has run.
  std::vector<kernel::Binary> binaries;

  const runtime::Program& program() const { return compilation.program; }
  /// What a Runner allocates.
  uint64_t working_bytes() const;
};

/// A stage that is ready to run, with memory for its arena and each port. Its weights must be loaded.
class Runner {
 public:
  Runner(Model& model, const Stage& stage, const Observe& observe);

  /// Fills the port with `values`, over and over if it has room.
  void fill(std::string_view port, std::span<const float> values);
  void fill(std::string_view port, float value) { fill(port, std::span(&value, 1)); }
  void fill_ids(std::string_view port, std::span<const int32_t> ids);
  /// The memory that the runner has for the port.
  runtime::BufferView memory(std::string_view port) const;
  /// Has the port use other memory instead.
  void bind(std::string_view port, runtime::Buffer& buffer) { executor_.bind(port, runtime::BufferView::of(buffer)); }

  /// Runs to the end, telling `report` how far it is, from 0 to 1. Inputs that change less often than every step are
  /// read only by the first run.
  Task run(std::function<void(double)> report = {});

 private:
  runtime::Executor executor_;
  std::map<std::string, std::unique_ptr<runtime::Buffer>, std::less<>> ports_;
  Rate changed_ = Rate::Request;
};

/// Brings floats back from the device into `to`. Fails if any is not finite, saying that `source` gave it.
Task download(Model& model, runtime::BufferView from, std::string source, std::vector<float>& to);

}  // namespace sfumato::pipeline
