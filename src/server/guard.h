#pragma once

#include <string>

#include "server/config.h"
#include "server/http.h"

namespace sfumato::server {

/// Decides who may call. Each check refuses, or else does nothing.
class Guard {
 public:
  /// `host` is as the user gave it, and `address` is what that stands for. Fails if others could call with no key.
  Guard(Access access, const std::string& host, const std::string& address);

  /// Keeps out a stranger's web page, which can call from its own site, or point its own name at this machine.
  void check_site(const Call& call) const;
  void check_key(const Call& call) const;

  /// What lets a browser show the answer to an allowed site's page. None for any other call.
  Texts cross_origin_headers(const Call& call) const;

 private:
  bool is_allowed_origin(const Call& call) const;
  bool has_key(const Call& call) const;

  Access access_;
};

}  // namespace sfumato::server
