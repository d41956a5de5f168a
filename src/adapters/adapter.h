#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "adapters/dialects.h"
#include "adapters/update.h"
#include "checkpoint/files.h"

namespace sfumato::adapters {

/// Every layer of SDXL makes 1,400.
constexpr size_t kMaxModules = 5000;
/// The tensors of a textual inversion that comes with an adapter are "bundle_emb.WORD.NAME".
constexpr std::string_view kEmbeddingPrefix = "bundle_emb.";

/// A LoRA or one of its relatives, before it meets a model. It keeps its file open, and holds none of its weights.
struct Adapter {
  /// What it does to one of a model's modules.
  struct Module {
    ModuleName name;
    std::optional<Update> weight;
    std::optional<Update> bias;
    /// Those that went into the two.
    std::vector<const Tensor*> weight_tensors;
    std::vector<const Tensor*> bias_tensors;
  };

  /// As it was given.
  std::string path;
  /// Modules point into it.
  std::shared_ptr<const formats::Archive> archive;
  std::vector<Module> modules;
  std::set<std::string_view> dialects;
  /// By path, all that it was read from.
  std::map<std::string, std::shared_ptr<const ByteSource>> sources;

  /// Whether its files are known to be as they were when it was opened.
  bool is_current(const checkpoint::Files& files) const;
};

/// Opens a file, or a folder that diffusers or PEFT saved. Fails, saying what it is instead, unless it has an update.
Adapter open_adapter(const checkpoint::Files& files, const std::string& path);

}  // namespace sfumato::adapters
