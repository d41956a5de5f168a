#include "adapters/mixture.h"

#include <algorithm>
#include <bit>

#include "adapters/arithmetic.h"
#include "adapters/match.h"
#include "base/hash.h"

namespace sfumato::adapters {
namespace {

/// What one ingredient does to one tensor.
struct Term {
  const Mixture::Ingredient* ingredient;
  const Update* update;
  Strength strength;
};

std::vector<Term> terms_of(const Mixture& mixture, std::string_view tensor) {
  std::vector<Term> terms;
  for (const Mixture::Ingredient& each : mixture.ingredients) {
    const Strength strength{tensor.starts_with("unet.") ? each.unet_scale : each.text_scale,
                            each.max_rank > 0 ? each.max_rank : kMaxRank};
    const auto found = each.match->updates.find(tensor);
    if (strength.scale != 0 && found != each.match->updates.end()) terms.push_back({&each, &found->second, strength});
  }
  return terms;
}

class Sum final : public Delta {
 public:
  void add(const Term& term, std::string_view tensor) {
    const Match& match = *matches_.emplace_back(term.ingredient->match);
    deltas_.push_back(load_delta(*term.update, term.strength, *match.model, std::string(tensor)));
  }

  void add_to(int64_t first, std::span<float> values) const override {
    for (const auto& delta : deltas_) delta->add_to(first, values);
  }

 private:
  /// The deltas read from them, and may outlive the mixture.
  std::vector<std::shared_ptr<const Match>> matches_;
  std::vector<std::unique_ptr<const Delta>> deltas_;
};

}  // namespace

uint64_t Mixture::revision(std::string_view tensor) const {
  std::vector<uint64_t> words;
  for (const Term& term : terms_of(*this, tensor)) {
    words.insert(words.end(), {term.ingredient->match->serial, std::bit_cast<uint64_t>(term.strength.scale),
                               static_cast<uint64_t>(term.strength.max_rank)});
  }
  return words.empty() ? 0 : hash_of(std::as_bytes(std::span(words))).low | 1;
}

std::unique_ptr<const Delta> Mixture::load(std::string_view tensor) const {
  auto sum = std::make_unique<Sum>();
  for (const Term& term : terms_of(*this, tensor)) sum->add(term, tensor);
  return sum;
}

MergedTensors::MergedTensors(const TensorSource& model, const Deltas& deltas) : model_(model), deltas_(deltas) {
  for (const std::string& name : model.names()) {
    if (deltas.revision(name) != 0) changed_[name] = {DType::F32, model.info(name).dims};
  }
}

const TensorInfo* MergedTensors::find(std::string_view name) const {
  const auto found = changed_.find(name);
  return found != changed_.end() ? &found->second : model_.find(name);
}

void MergedTensors::read(std::string_view name, uint64_t byte_offset, std::span<std::byte> out) const {
  if (!changed_.contains(name)) return model_.read(name, byte_offset, out);
  const Dims& dims = info(name).dims;
  const int64_t row_bytes = element_count(dims) / dims[0] * size_of(DType::F32);
  const uint64_t begin = byte_offset - byte_offset % row_bytes;
  std::vector<float> rows((round_up(byte_offset + out.size(), row_bytes) - begin) / sizeof(float));
  model_.read_floats(name, begin / sizeof(float), rows);
  deltas_.load(name)->add_to(begin / sizeof(float), rows);
  std::ranges::copy(std::as_bytes(std::span(rows)).subspan(byte_offset - begin, out.size()), out.begin());
}

}  // namespace sfumato::adapters
