#include "adapters/mixture.h"

#include <algorithm>
#include <bit>

#include "adapters/arithmetic.h"
#include "adapters/branch.h"
#include "adapters/match.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/quantisation.h"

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

/// The tensor whose change goes to the one that is named, and which factor of it that is, if any.
std::pair<std::string_view, Factor> origin_of(const Mixture& mixture, std::string_view name) {
  const auto branch = mixture.branches.find(name.substr(0, name.rfind('.')));
  for (const Factor factor : {Factor::Down, Factor::Up}) {
    if (branch != mixture.branches.end() && name == factor_name(branch->first, factor)) return {branch->first, factor};
  }
  return {name, Factor::None};
}

int64_t branch_rank_of(const Term& term, const std::string& tensor) {
  const Match& match = *term.ingredient->match;
  const int64_t rank = rank_as_product(*term.update, term.strength);
  // A table is looked up, and has no product to put a branch beside.
  const bool is_table = tensor.ends_with(".token_embedding.weight") || tensor.ends_with(".position_embedding.weight");
  if (rank > 0 && !is_table) return rank;
  fail(Fault::Input,
       "{} has a {}{}, which cannot be added to weights that are stored quantised, as is {}. Draw from the unquantised "
       "model, or from a GGUF file with --weights f16.",
       match.adapter.path, term.update->magnitudes != nullptr ? "DoRA" : term.update->method(),
       is_table ? " of an embedding" : "", match.model->describe(tensor));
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
  if (branches.contains(tensor)) return 0;
  std::vector<uint64_t> words;
  for (const Term& term : terms_of(*this, origin_of(*this, tensor).first)) {
    words.insert(words.end(), {term.ingredient->match->serial, std::bit_cast<uint64_t>(term.strength.scale),
                               static_cast<uint64_t>(term.strength.max_rank)});
  }
  return words.empty() ? 0 : hash_of(std::as_bytes(std::span(words))).low | 1;
}

std::unique_ptr<const Delta> Mixture::load(std::string_view tensor) const {
  if (const auto [origin, factor] = origin_of(*this, tensor); factor != Factor::None) {
    std::vector<LowRankFactors> products;
    for (const Term& term : terms_of(*this, origin)) products.push_back(load_factors(*term.update, term.strength));
    return stack_factors(products, factor);
  }
  auto sum = std::make_unique<Sum>();
  for (const Term& term : terms_of(*this, tensor)) sum->add(term, tensor);
  return sum;
}

std::map<std::string, Dims> Mixture::factors() const {
  std::map<std::string, Dims> all;
  for (const auto& [tensor, rank] : branches) {
    const Update& update = *terms_of(*this, tensor).front().update;
    all[factor_name(tensor, Factor::Down)] = {round_up(rank, kRankStep), update.columns()};
    all[factor_name(tensor, Factor::Up)] = {update.rows(), round_up(rank, kRankStep)};
  }
  return all;
}

void Mixture::make_branches(std::optional<DType> weights) {
  branches.clear();
  for (const Ingredient& each : ingredients) {
    for (const auto& [tensor, update] : each.match->updates) {
      if (branches.contains(tensor) || !keeps_its_blocks(each.match->model->info(tensor), tensor, weights)) continue;
      for (const Term& term : terms_of(*this, tensor)) branches[tensor] += branch_rank_of(term, tensor);
    }
  }
}

MergedTensors::MergedTensors(const TensorSource& model, const Deltas& deltas) : model_(model), deltas_(deltas) {
  for (const auto& [name, dims] : deltas.factors()) changed_[name] = {DType::F32, dims};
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
  if (model_.find(name) != nullptr) model_.read_floats(name, begin / sizeof(float), rows);
  deltas_.load(name)->add_to(begin / sizeof(float), rows);
  std::ranges::copy(std::as_bytes(std::span(rows)).subspan(byte_offset - begin, out.size()), out.begin());
}

}  // namespace sfumato::adapters
