#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sfumato::test {

/// Contents by path.
using Tree = std::map<std::string, std::string>;

/// Something that goes wrong with one request.
enum class Trouble : uint8_t {
  TooManyRequests,  ///< 429, asking for a wait of one second.
  LongRateLimit,    ///< 429, asking for an hour.
  Unavailable,
  Forbidden,
  LoginPage,
  RedirectLoop,
  // These are for files. The first two send half of what was asked for.
  Drop,
  Stall,
  IgnoreRange,
  WrongRange,
  WrongBytes,
  ExtraBytes,
};

struct SeenRequest {
  bool on_cdn = false;
  std::string target;
  std::string range;
  std::string authorization;
};

/// The Hugging Face hub in small, on two loopback ports. As on the real one, listings come in pages, small files come
/// by way of a relative redirect, and weights by way of a redirect to another origin.
class LoopbackHub {
 public:
  LoopbackHub();
  ~LoopbackHub();

  std::string endpoint() const;

  /// Makes `files` the repository's main branch, and returns the commit.
  std::string publish(const std::string& repository, const Tree& files);
  /// Without `token`, the files are refused and the weights' hashes are masked.
  void gate(const std::string& repository, const std::string& token);
  void rename(const std::string& from, const std::string& to);
  /// From now on, what the interface says has `to` wherever it had `from`.
  void misreport(const std::string& from, const std::string& to);
  /// The next requests whose target holds `text` meet these, one each. A redirect to a file does not count.
  void upset(const std::string& text, const std::vector<Trouble>& troubles);

  std::vector<SeenRequest> requests() const;
  /// The files asked for since the last call, in order, each with the range if there was one: "a.safetensors 500-".
  std::vector<std::string> take_downloads();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sfumato::test
