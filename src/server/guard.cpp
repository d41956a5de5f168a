#include "server/guard.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <utility>

#include "base/ascii.h"
#include "server/base64.h"
#include "server/wording.h"

namespace sfumato::server {
namespace {

/// Of a Host header, without its port, an IPv6 address's brackets or a final dot.
std::string name_in(const std::string& host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  std::string name = ascii_lower(host.substr(0, host.find(':')));
  if (name.ends_with('.')) name.pop_back();
  return name;
}

/// As a browser would send it.
std::string canonical_origin(const std::string& given) {
  std::string origin = ascii_lower(given);
  if (origin.ends_with('/')) origin.pop_back();
  const size_t scheme_end = origin.find("://");
  if (scheme_end == std::string::npos || origin.find_first_of("/* ", scheme_end + 3) != std::string::npos) {
    fail(Fault::Input, "--allow-origin {} is not a site. Give one such as https://example.org, with no path.", given);
  }
  if (origin.ends_with(origin.starts_with("https:") ? ":443" : ":80")) origin.erase(origin.rfind(':'));
  return origin;
}

/// The time that it takes does not tell how much of a guess is right.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  return guess.size() == secret.size() && CRYPTO_memcmp(guess.data(), secret.data(), secret.size()) == 0;
}

}  // namespace

Guard::Guard(Access access, const std::string& host, const std::string& address) : access_(std::move(access)) {
  if (os::kind_of_address(address) != os::AddressKind::Loopback && access_.api_key.empty() && !access_.waives_key) {
    fail(Fault::Input,
         "--host {} lets other machines call, so it needs a key. Give one with --api-key-file or SFUMATO_API_KEY, or "
         "add --no-api-key to let anyone draw.",
         host);
  }
  for (std::string& name : access_.hosts) {
    if (name.empty() || name.find_first_of("/* ") != std::string::npos) {
      fail(Fault::Input, "--allow-host '{}' is not a host's name. Give one such as studio.example.org.", name);
    }
    name = name_in(name);
  }
  access_.hosts.insert(access_.hosts.end(), {"localhost", name_in(host)});
  for (std::string& origin : access_.origins) origin = canonical_origin(origin);
}

void Guard::check_site(const Call& call) const {
  const std::string host = ascii_lower(call.header("host"));
  // Only a name can be pointed elsewhere, and every browser sends the header.
  if (const std::string name = name_in(host); !host.empty() && std::ranges::count(access_.hosts, name) == 0 &&
                                              os::kind_of_address(name) == os::AddressKind::NotAnAddress) {
    refuse(Status::Forbidden, "this server does not answer to the name {}. If it should, start it with --allow-host.",
           shown(name));
  }
  if (!call.headers.contains("origin") || is_allowed_origin(call)) return;
  const std::string origin = ascii_lower(call.header("origin"));
  if (origin == "http://" + host || origin == "https://" + host) return;
  refuse(Status::Forbidden, "pages from {} may not call this server. If they should, start it with --allow-origin.",
         shown(origin));
}

void Guard::check_key(const Call& call) const {
  if (access_.api_key.empty() || has_key(call)) return;
  // Asking for Basic would make a browser put its own dialog over the page's.
  throw Refusal(Status::Unauthorized,
                "the API key is missing or wrong. Send it as \"Authorization: Bearer KEY\", or as the password of "
                "any user.",
                {{"WWW-Authenticate", "Bearer"}});
}

Texts Guard::cross_origin_headers(const Call& call) const {
  if (!is_allowed_origin(call)) return {};
  Texts headers{{"Access-Control-Allow-Origin", call.header("origin")},
                {"Access-Control-Expose-Headers", "Retry-After"}};
  if (const std::string wanted = call.header("access-control-request-headers"); !wanted.empty()) {
    headers["Access-Control-Allow-Headers"] = wanted;
  }
  return headers;
}

bool Guard::is_allowed_origin(const Call& call) const {
  return std::ranges::count(access_.origins, ascii_lower(call.header("origin"))) > 0;
}

bool Guard::has_key(const Call& call) const {
  const std::string header = call.header("authorization");
  const std::string scheme = ascii_lower(header.substr(0, header.find(' ')));
  const std::string_view credentials = trim_blanks(std::string_view(header).substr(scheme.size()));
  if (scheme == "bearer") return is_same_secret(credentials, access_.api_key);
  if (scheme != "basic") return false;
  // AUTOMATIC1111's clients have a user and a password, and its --api-auth joins the two with a colon.
  const std::string both = from_base64(credentials).value_or("");
  return is_same_secret(both, access_.api_key) || is_same_secret(both.substr(both.find(':') + 1), access_.api_key);
}

}  // namespace sfumato::server
