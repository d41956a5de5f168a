#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "checkpoint/model_spec.h"
#include "checkpoint/verdict.h"
#include "formats/settings.h"

namespace sfumato::checkpoint {

/// A folder's JSON file or a sidecar, which may be absent. Getters fail on a value of the wrong kind.
class Config {
 public:
  /// A key, and the one value of it that Sfumato honours. An empty value means that the key must be unset.
  using Requirement = std::pair<std::string_view, std::string_view>;

  Config() = default;
  Config(std::string file, formats::Settings settings, Evidence evidence = Evidence::Config)
      : file_(std::move(file)), settings_(std::move(settings)), evidence_(evidence) {}

  bool exists() const { return !file_.empty(); }
  const std::string& file() const { return file_; }
  Reason reason() const { return {evidence_, file_}; }

  /// Whether there is a value at or below this key.
  bool has(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key, int64_t least = 1, int64_t most = 100'000) const;
  /// Above zero and below `bound`.
  std::optional<double> real(std::string_view key, double bound) const;

  /// The first that is not met, as "key is value". A key that is absent meets it; in a list, every element must.
  std::optional<std::string> unmet(std::initializer_list<Requirement> requirements) const;
  void require(std::initializer_list<Requirement> requirements, Verdict& verdict) const;
  /// Refuses the value that `key` has.
  void refuse(std::string_view key, Verdict& verdict) const { require({{key, ""}}, verdict); }

 private:
  [[noreturn]] void fail_on(std::string_view key, std::string_view expected) const;

  std::string file_;
  formats::Settings settings_;
  Evidence evidence_ = Evidence::Config;
};

}  // namespace sfumato::checkpoint
