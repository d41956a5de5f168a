#include "image/parameters.h"

#include "digest/digest.h"
#include "unicode/database.h"

namespace sfumato::image {

std::string format_parameters(const Parameters& parameters) {
  Parameters repaired = parameters;
  for (auto& [key, value] : repaired.settings) value = unicode::repair_utf8(value);
  return parameters_text(repaired);
}

std::optional<std::string> model_hash(const ByteSource& file, const std::function<bool()>& cancelled) {
  constexpr size_t kDigitsShown = 10;
  std::optional<std::string> hash = digest::of_file(digest::Algorithm::Sha256, file, cancelled);
  if (hash) hash->resize(kDigitsShown);
  return hash;
}

}  // namespace sfumato::image
