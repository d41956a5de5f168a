#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "adapters/mixture.h"
#include "base/parallel.h"
#include "checkpoint/checkpoint.h"
#include "compiler/compiler.h"
#include "kernel/toolchain.h"
#include "pipeline/request.h"
#include "runtime/executor.h"
#include "text/tokenizer.h"
#include "weights/store.h"

namespace sfumato::pipeline {

/// What the core is handed. It all outlives the model.
struct Host {
  runtime::Device& device;
  kernel::Toolchain& toolchain;
  Workers& workers;
  const text::Unicode& unicode;
  /// What the host itself needs. It comes out of a CPU's memory, and not of a GPU's.
  uint64_t reserved_bytes = 0;
  /// Where the paths in a request lead. With none, a request may have no path.
  const checkpoint::Files* files = nullptr;
};

struct ModelOptions {
  /// Its precision is the user's choice, Single or Half. Each graph gets as much of that as is safe for it.
  compiler::Options compiler;
  std::optional<uint64_t> max_memory;
  /// No second request will come, so each component's weights are loaded late and freed after their last use.
  bool serves_once = false;
};

/// Says who should watch a program, each time that one is made ready to run.
using Observe = std::function<runtime::Observer*(const compiler::Compilation&)>;

/// The networks whose weights are loaded and freed together.
enum Component : uint8_t {
  // The checkpoint's own.
  kTextEncoders,
  kDenoiser,
  kDecoder,
  kEncoder,
  kSafetyChecker,
  // Those that a request names.
  kRefinerText,
  kRefiner,
  kTinyDecoder,
  kPreviewer,
  kUpscaler,
  kFirstControl,
  kComponentCount = kFirstControl + kMaxControls,
};

/// The files that requests have named, as they were opened.
struct OpenFiles;
struct Palette;

/// A checkpoint on a device: what is kept from one Generation to the next. It serves one at a time.
struct Model {
  Model(const Host& host_given, checkpoint::Checkpoint opened, ModelOptions options_given = {})
      : host(host_given), checkpoint(std::move(opened)), options(std::move(options_given)), tokenizer(host.unicode) {}

  /// The host's. Fails, naming `flag`, if it has none.
  const checkpoint::Files& files(std::string_view flag) const;
  const TensorSource& tensors_of(Component component) const {
    return attached[component] ? *attached[component] : *checkpoint.tensors;
  }
  const Deltas* deltas_of(Component component) const {
    return component == kTextEncoders || component == kDenoiser ? loras.get() : nullptr;
  }
  /// Has a component read its weights from `tensors`. If that is a change, those that it had loaded are freed.
  void attach(Component component, std::shared_ptr<const TensorSource> tensors);

  Host host;
  /// Its spec is settled by the first Generation, if that takes a probe.
  checkpoint::Checkpoint checkpoint;
  ModelOptions options;
  text::Tokenizer tokenizer;
  std::shared_ptr<OpenFiles> open_files;
  /// The latest request's. Each store catches up with them when it is next needed. The stores point here, so it
  /// stays where it is when the model is moved.
  std::unique_ptr<adapters::Mixture> loras = std::make_unique<adapters::Mixture>();
  /// Null for a component that reads the checkpoint's tensors.
  std::array<std::shared_ptr<const TensorSource>, kComponentCount> attached;
  /// Null until first needed, and after eviction. Each lacks the weights that are streamed.
  std::array<std::unique_ptr<weights::Store>, kComponentCount> weights;
  /// Whose program an Observe was last asked about.
  Component observed = kDenoiser;
  /// Where results come back to. It is here so that a download under way outlives a cancelled Generation.
  std::vector<float> downloaded;
  /// Null until a rough preview needs it.
  std::shared_ptr<const Palette> palette;
};

}  // namespace sfumato::pipeline
