#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"

namespace sfumato::web {

/// The members of a JSON object from the page. Each is taken once, and fails by name if it has the wrong type.
class Fields {
 public:
  explicit Fields(std::string_view json);

  std::optional<std::string> text(std::string_view name);
  std::optional<double> number(std::string_view name);
  std::optional<int64_t> integer(std::string_view name);
  bool flag(std::string_view name);
  /// The names of an array's items, such as "loras.0". That one's members are then "loras.0.scale" and so on.
  std::vector<std::string> objects(std::string_view name);
  /// Fails on any that is left, which is probably misspelt.
  void check_all_taken() const;

 private:
  struct Value {
    formats::JsonType type;
    std::string text;
  };

  std::optional<std::string> take(std::string_view name, formats::JsonType type, std::string_view wanted);

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace sfumato::web
