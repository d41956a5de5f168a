#include "server/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "formats/json.h"
#include "server/wording.h"

namespace sfumato::server {
namespace {

// A tree takes many times the memory of its text, copying one takes stack for each level, and each key is compared
// with all before it.
constexpr int kMostLevels = 32;
constexpr int kMostTokens = 10'000;
constexpr size_t kLongestKey = 256;

Json parse_object(const std::string& text) {
  int tokens = 0;
  const auto count = [&](int level, Json::parse_event_t event, Json& token) {
    if (event == Json::parse_event_t::key && token.get_ref<const std::string&>().size() > kLongestKey) {
      refuse(Status::BadRequest, "the body has a key of more than {} bytes. Send only the settings.", kLongestKey);
    }
    if (level <= kMostLevels && ++tokens <= kMostTokens) return true;
    refuse(Status::BadRequest, "the body has more than {} levels or {} keys and values. Send only the settings.",
           kMostLevels, kMostTokens);
  };
  try {
    if (Json json = Json::parse(text, count); json.is_object()) return json;
    refuse(Status::BadRequest, "the body is JSON, but not an object. Send one such as {{\"prompt\": \"a fox\"}}.");
  } catch (const Json::parse_error& error) {
    refuse(Status::BadRequest, "the body is not JSON in UTF-8: it goes wrong at byte {}. Send a JSON object.",
           error.byte);
  } catch (const Json::out_of_range&) {
    refuse(Status::BadRequest, "the body has a number that is far too large. Correct it.");
  }
}

template <typename Integer>
std::optional<Integer> whole_number(std::string_view text) {
  Integer value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Answer json_answer(const Json& json, Status status) {
  return {status, text_of(json), {{"Content-Type", "application/json"}}};
}

Field Field::body_of(const Call& call) {
  if (!call.form) {
    if (ascii_lower(call.header("content-type")).starts_with("multipart/")) {
      refuse(Status::BadRequest, "the form is damaged, or its Content-Type lacks the boundary. Send it again.");
    }
    return {std::make_shared<Json>(parse_object(call.body)), ""};
  }
  const auto form = std::make_shared<Json>(Json::object());
  for (const auto& [name, contents] : *call.form) (*form)[name] = contents;
  return {form, ""};
}

Field Field::query_of(const Call& call) {
  const auto query = std::make_shared<Json>(Json::object());
  for (const auto& [name, value] : call.query) (*query)[name] = value;
  return {query, ""};
}

bool Field::is_given() const { return !value_->is_null(); }

bool Field::is_object() const { return value_->is_object(); }

Field Field::operator[](std::string_view key) const {
  static const Json absent;
  if (!is_object() && !is_off()) fail_as("an object");
  const auto found = value_->find(std::string(key));
  return part(found == value_->end() ? absent : *found, fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key));
}

std::vector<Field> Field::members() const {
  if (is_off()) return {};
  if (!is_object()) fail_as("an object");
  std::vector<Field> members;
  for (const auto& member : value_->items()) members.push_back((*this)[member.key()]);
  return members;
}

std::vector<Field> Field::items() const {
  if (!is_given()) return {};
  if (!value_->is_array()) fail_as("a list");
  std::vector<Field> items;
  for (const Json& item : *value_) items.push_back(part(item, name_));
  return items;
}

std::optional<std::string> Field::text() const {
  if (!is_given()) return std::nullopt;
  if (!value_->is_string()) fail_as("a string");
  return value_->get<std::string>();
}

std::optional<std::string> Field::word() const {
  std::optional<std::string> given = text();
  return given == "" ? std::nullopt : std::move(given);
}

std::optional<double> Field::number() const {
  if (!is_given()) return std::nullopt;
  if (const auto number = formats::parse_number(spelling()); number && !value_->is_boolean()) return number;
  fail_as("a number");
}

std::optional<int64_t> Field::integer() const {
  if (!is_given()) return std::nullopt;
  if (const auto number = whole_number<int64_t>(spelling()); number && !value_->is_boolean()) return number;
  fail_as("a whole number");
}

std::optional<bool> Field::flag() const {
  if (!is_given()) return std::nullopt;
  if (!is_absent_or({"0", "1"})) fail_as("true or false");
  return spelling() == "1";
}

std::optional<uint64_t> Field::seed() const {
  if (is_absent_or({"-1", ""})) return std::nullopt;
  if (const auto number = whole_number<uint64_t>(spelling()); number && !value_->is_boolean()) return number;
  fail_as("a whole number of up to 64 bits, or -1 for a random one");
}

bool Field::is_absent_or(std::initializer_list<std::string_view> spellings) const {
  return !is_given() || std::ranges::count(spellings, spelling()) > 0;
}

std::string Field::spelling() const {
  if (value_->is_structured()) return value_->empty() ? "" : "...";
  if (value_->is_number_float()) {
    const auto number = value_->get<double>();
    // Adding zero takes the sign from a zero.
    return number == std::trunc(number) ? fmt::format("{:.0f}", number + 0.0) : fmt::format("{}", number);
  }
  std::string text = value_->is_string() ? ascii_lower(std::string(trim_blanks(*this->text()))) : text_of(*value_);
  return text == "true" ? "1" : text == "false" ? "0" : std::move(text);
}

std::string Field::shown_value() const {
  if (value_->is_structured()) return value_->is_array() ? "[...]" : "{...}";
  return value_->is_string() ? shown(*text()) : text_of(*value_);
}

void Field::fail_as(std::string_view wanted) const {
  fail(Fault::Input, "{} is {}, and must be {}.", name_, shown_value(), wanted);
}

void fail_unsupported(const Field& field, std::string_view fix) {
  fail(Fault::Input, "{} {} is not supported, and would change the result. {}.", field.name(), field.shown_value(),
       fix);
}

}  // namespace sfumato::server
