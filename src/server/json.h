#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/http.h"

namespace sfumato::server {

using Json = nlohmann::ordered_json;

/// Whatever is not UTF-8 becomes U+FFFD.
std::string text_of(const Json& json);
Answer json_answer(const Json& json, Status status = Status::Ok);

/// A value that a client sent, or may have left out, which null also means. As in AUTOMATIC1111, a number may come as
/// a string and a truth as a number. Reading it as what it cannot be fails, and names it.
class Field {
 public:
  /// A JSON object, whatever its media type says, or a form.
  static Field body_of(const Call& call);
  static Field query_of(const Call& call);

  /// From the body on, such as "override_settings.sd_vae".
  const std::string& name() const { return name_; }
  const Json& json() const { return *value_; }
  bool is_given() const;
  bool is_object() const;

  Field operator[](std::string_view key) const;
  std::vector<Field> members() const;
  std::vector<Field> items() const;

  std::optional<std::string> text() const;
  /// As `text`, but nothing for an empty one too.
  std::optional<std::string> word() const;
  std::optional<double> number() const;
  std::optional<int64_t> integer() const;
  std::optional<bool> flag() const;
  /// Nothing for -1, which asks for a random one.
  std::optional<uint64_t> seed() const;

  /// Whether it is left out, or is one of these: in lower case, with truths as 0 and 1, and "" for anything empty.
  bool is_absent_or(std::initializer_list<std::string_view> spellings) const;
  /// Whether it asks for nothing: left out, empty, false or zero.
  bool is_off() const { return is_absent_or({"", "0"}); }
  /// For a message.
  std::string shown_value() const;

 private:
  Field(std::shared_ptr<const Json> value, std::string name) : value_(std::move(value)), name_(std::move(name)) {}

  Field part(const Json& value, std::string name) const { return {{value_, &value}, std::move(name)}; }
  std::string spelling() const;
  [[noreturn]] void fail_as(std::string_view wanted) const;

  std::shared_ptr<const Json> value_;
  std::string name_;
};

/// For a field that would change the picture in a way that Sfumato cannot.
[[noreturn]] void fail_unsupported(const Field& field, std::string_view fix = "Leave it out");

}  // namespace sfumato::server
