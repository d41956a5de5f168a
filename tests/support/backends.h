#pragma once

#include <memory>
#include <string>

#include "compiler/compiler.h"
#include "kernel/toolchain.h"
#include "runtime/executor.h"
#include "support/random_graph.h"
#include "weights/store.h"

namespace sfumato::test {

/// A device and the toolchain that compiles for it.
struct Backend {
  std::unique_ptr<Workers> workers;
  std::unique_ptr<kernel::Toolchain> toolchain;
  std::unique_ptr<runtime::Device> device;
};

/// This machine's processor.
Backend native_backend(const std::string& preset = "cpu", int threads = 2);
/// Any device, with the product's toolchain for its target.
Backend compiled_backend(std::unique_ptr<runtime::Device> device);
/// The kernel interpreter, which reports bad accesses and races. Its memory starts as NaN.
Backend interpreted_backend(const target::Target& target);
/// NEON machine code, under qemu-user.
Backend emulated_neon_backend(const std::string& preset = "cpu:armv8-a");
bool can_emulate_neon();

/// An example, compiled and loaded, with guard bytes round every port.
class Loaded {
 public:
  Loaded(const Backend& backend, const Example& example, const compiler::Options& options = {})
      : Loaded(backend, example, compiler::compile(example.graph, backend.device->target(), options)) {}
  Loaded(const Backend& backend, const Example& example, compiler::Compilation compiled);

  void set(const std::string& input, const std::vector<float>& values);
  /// Returns the output "out". Fails if a guard has changed.
  std::vector<float> run(Rate changed = Rate::Model);

  compiler::Compilation compilation;
  weights::Store store;
  std::unique_ptr<runtime::Executor> executor;

 private:
  const runtime::Port& port_named(const std::string& name) const;

  runtime::Device& device_;
  /// A buffer for each band.
  std::map<std::string, std::vector<std::unique_ptr<runtime::Buffer>>> ports_;
};

}  // namespace sfumato::test
