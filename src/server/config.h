#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/types.h"

namespace sfumato::server {

/// Of a picture that a client sends. A telephone's photo fits.
inline constexpr int64_t kMaxUploadPixels = 52'000'000;

/// What one client may ask for.
struct Limits {
  uint64_t body_bytes = uint64_t{32} << 20;
  /// Of each pass over a picture.
  int64_t pixels = 2048 * 2048;
  int64_t steps = 150;
  /// All the pictures of a request.
  int64_t batch = 16;
  /// The requests that may wait while another is drawn.
  int64_t queue = 16;
};

/// All that requests may name files in. Any may be empty.
struct Folders {
  std::string models;
  std::string loras;
  std::string embeddings;
  std::string vaes;
  std::string upscalers;
};

/// Who may call.
struct Access {
  /// Empty for none.
  std::string api_key;
  /// Allows an address other than loopback with no key.
  bool waives_key = false;
  /// Names that a Host header may have, besides localhost and addresses.
  std::vector<std::string> hosts;
  /// Other sites whose pages may call, such as "https://example.org".
  std::vector<std::string> origins;
};

struct Config {
  std::string host = "127.0.0.1";
  /// Zero takes any that is free.
  int64_t port = 7860;
  Access access;
  /// Its model, if it has one, is the default.
  api::Options options;
  Folders folders;
  Limits limits;
  int64_t loaded_models = 1;
};

}  // namespace sfumato::server
