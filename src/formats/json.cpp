#include "formats/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <vector>

namespace sfumato::formats {
namespace {

using nlohmann::json;

constexpr size_t kMaxDepth = 32;

class Walker final : public json::json_sax_t {
 public:
  explicit Walker(const JsonVisitor& visit) : visit_(visit) {}

  bool null() override { return value(JsonType::Null, ""); }
  bool boolean(bool truth) override { return value(JsonType::Boolean, truth ? "true" : "false"); }
  bool number_integer(number_integer_t number) override { return value(JsonType::Number, std::to_string(number)); }
  bool number_unsigned(number_unsigned_t number) override { return value(JsonType::Unsigned, std::to_string(number)); }
  bool number_float(number_float_t, const string_t& text) override { return value(JsonType::Number, text); }
  bool string(string_t& text) override { return value(JsonType::String, text); }
  bool binary(binary_t&) override { return false; }

  bool start_object(size_t) override { return enter(JsonType::Object); }
  bool start_array(size_t) override { return enter(JsonType::Array); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& name) override {
    path_.back() = name;
    return true;
  }

  bool parse_error(size_t position, const std::string&, const json::exception&) override {
    error_ = fmt::format("it is not valid JSON at byte {}", position);
    return false;
  }
  const std::optional<std::string>& error() const { return error_; }

 private:
  bool value(JsonType type, std::string_view text) {
    if (!next_index_.empty() && next_index_.back()) path_.back() = std::to_string((*next_index_.back())++);
    visit_(path_, type, text);
    return true;
  }

  bool enter(JsonType type) {
    if (path_.size() == kMaxDepth) {
      error_ = fmt::format("it nests more than {} levels deep", kMaxDepth);
      return false;
    }
    value(type, "");
    path_.emplace_back();
    next_index_.push_back(type == JsonType::Array ? std::optional<size_t>(0) : std::nullopt);
    return true;
  }

  bool leave() {
    path_.pop_back();
    next_index_.pop_back();
    return true;
  }

  const JsonVisitor& visit_;
  std::vector<std::string> path_;
  std::vector<std::optional<size_t>> next_index_;  // For each open container; objects have none.
  std::optional<std::string> error_;
};

}  // namespace

std::optional<std::string> walk_json(std::string_view document, const JsonVisitor& visit) {
  Walker walker(visit);
  json::sax_parse(document, &walker);
  return walker.error();
}

std::optional<double> parse_number(std::string_view text) {
  // libc++ has no from_chars for doubles, and strtod follows the locale. YAML may leave out a leading zero.
  if (text.find_first_not_of("0123456789+-.eE") != std::string_view::npos) return std::nullopt;
  const json number = json::parse((text.starts_with('.') ? "0" : "") + std::string(text), nullptr, false);
  return number.is_number() ? std::optional(number.get<double>()) : std::nullopt;
}

std::string json_string(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace sfumato::formats
