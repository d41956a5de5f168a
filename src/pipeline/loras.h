#pragma once

#include <string>
#include <vector>

#include "adapters/mixture.h"
#include "formats/archive.h"
#include "pipeline/model.h"
#include "pipeline/request.h"
#include "pipeline/settings.h"

namespace sfumato::pipeline {

inline constexpr size_t kMaxLoras = 64;
inline constexpr double kMaxLoraScale = 100;

/// The LoRAs that a request asks for, in its list and in its prompt, opened and matched.
struct Loras {
  /// The request's, without its tags.
  std::string prompt;
  /// For `Model::loras`. They are in the order of their names, so the order of asking changes no bit.
  adapters::Mixture mixture;
  std::vector<LoraReport> reports;

  /// Their files, which may hold textual inversions too.
  std::vector<const formats::Archive*> archives() const;
  /// Options that compile the branches that they need, if any. Those refer to this.
  compiler::Options with_branches(compiler::Options options) const;
};

/// Reads only headers, and not even those of a file that the model has open and that has not changed. Adds to
/// `messages` how well each matched.
Loras open_loras(const Request& request, const Model& model, std::vector<Message>& messages);
/// For a checkpoint that is on no device.
Loras open_loras(const Request& request, const checkpoint::Checkpoint& model, const checkpoint::Files& files,
                 std::vector<Message>& messages);

/// A LoRA can turn a model into one of few steps.
checkpoint::ModelSpec distilled_by(const std::vector<LoraReport>& loras, checkpoint::ModelSpec spec);

}  // namespace sfumato::pipeline
