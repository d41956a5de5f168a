#include "adapters/description.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace sfumato::adapters {
namespace {

/// What an adapter's updates have between them.
struct Survey {
  explicit Survey(const Adapter& adapter) {
    for (const Adapter::Module& module : adapter.modules) {
      const Update& update = module.weight ? *module.weight : *module.bias;
      ++modules[module.name.part];
      tensors += module.weight_tensors.size() + module.bias_tensors.size();
      methods.insert(update.method());
      if (update.magnitudes != nullptr) methods.insert("DoRA");
      if (update.rank() == 0) continue;
      ranks.insert(update.rank());
      alphas.insert(update.scale * static_cast<double>(update.rank()));
    }
    for (const auto& [name, tensor] : adapter.archive->tensors) {
      if (!name.starts_with(kEmbeddingPrefix)) continue;
      const std::string_view rest = std::string_view(name).substr(kEmbeddingPrefix.size());
      embeddings.insert(rest.substr(0, rest.find('.')));
      ++tensors;
    }
  }

  std::map<std::string_view, int> modules;
  size_t tensors = 0;
  std::set<std::string_view> methods;
  std::set<std::string_view> embeddings;
  std::set<double> ranks;
  std::set<double> alphas;
};

std::string span_of(const std::set<double>& values) {
  if (values.empty()) return "";
  const std::string least = fmt::format("{:g}", *values.begin());
  const std::string most = fmt::format("{:g}", *values.rbegin());
  return least == most ? least : fmt::format("{} to {}", least, most);
}

std::string list_of(const auto& items) { return fmt::format("{}", fmt::join(items, ", ")); }

}  // namespace

std::string summary_of(const Adapter& adapter) {
  const Survey survey(adapter);
  return list_of(survey.methods) + (survey.ranks.empty() ? "" : " of rank " + span_of(survey.ranks));
}

std::vector<checkpoint::Detail> details_of(const Adapter& adapter) {
  const Survey survey(adapter);
  std::vector<std::string> parts;
  parts.reserve(survey.modules.size());
  for (const auto& [part, count] : survey.modules) parts.push_back(fmt::format("{} of {}", count, part));
  const size_t unused = adapter.archive->tensors.size() - survey.tensors;

  std::vector<checkpoint::Detail> details{{"method", list_of(survey.methods)},
                                          {"names", list_of(adapter.dialects)},
                                          {"rank", span_of(survey.ranks)},
                                          {"alpha", span_of(survey.alphas)},
                                          {"layers", list_of(parts)},
                                          {"embeddings", list_of(survey.embeddings)},
                                          {"unused_tensors", unused > 0 ? fmt::to_string(unused) : ""}};
  std::erase_if(details, [](const checkpoint::Detail& detail) { return detail.value.empty(); });
  return details;
}

}  // namespace sfumato::adapters
