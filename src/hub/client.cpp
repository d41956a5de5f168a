#include "hub/client.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/leading_number.h"
#include "formats/json.h"

namespace sfumato::hub {
namespace {

using formats::JsonType;
using std::chrono::seconds;
using Path = std::span<const std::string>;

constexpr auto kAbsent = std::string_view::npos;
constexpr size_t kMaxPageBytes = size_t{32} << 20;
/// A page has 1,000 files.
constexpr int kMaxPages = 200;
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 48;
/// The hub counts requests over five minutes.
constexpr seconds kLongestWait{300};

/// From `Retry-After: 12`, or `RateLimit: "api";r=0;t=12`, which is on every reply and counts only when `r` is 0.
std::optional<seconds> wait_asked_for(const Reply& reply) {
  std::string limit(reply.header("ratelimit"));
  std::erase(limit, ' ');
  constexpr std::string_view kSpent = ";r=0;t=";
  const size_t at = limit.find(kSpent);
  const auto number = leading_number<uint32_t>(at == kAbsent ? reply.header("retry-after")
                                                             : std::string_view(limit).substr(at + kSpent.size()));
  return number ? std::optional(seconds(*number)) : std::nullopt;
}

bool may_pass(const Reply& reply) {
  if (reply.hopeless || reply.header("x-error-code") == "EgressLimitReached") return false;
  constexpr int kPassing[] = {408, 429, 500, 502, 503, 504};
  return reply.status < 300 || std::ranges::count(kPassing, reply.status) > 0;
}

std::string cause_of(const Reply& reply) {
  if (reply.status < 300) return reply.breakdown;
  const std::string_view message = reply.header("x-error-message").substr(0, 300);
  return fmt::format("HTTP {}{}{}", reply.status, message.empty() ? "" : ": ", message);
}

/// From `<URL>; rel="next"`, which may be one of several.
std::string next_link(std::string_view links) {
  const size_t end = links.rfind('>', links.find("rel=\"next\""));
  if (links.find("rel=\"next\"") == kAbsent || end == kAbsent) return {};
  const size_t start = links.rfind('<', end) + 1;
  return std::string(links.substr(start, end - start));
}

struct TreeEntry {
  std::string type, path, size, blob_id;
  std::optional<std::string> sha256;
};

std::optional<std::vector<TreeEntry>> parse_tree(std::string_view text) {
  std::vector<TreeEntry> entries;
  bool is_list = false;
  const auto error = formats::walk_json(text, [&](Path path, JsonType type, std::string_view value) {
    if (path.empty()) is_list = type == JsonType::Array;
    if (path.size() == 1) entries.emplace_back();
    if (path.size() == 3 && path[1] == "lfs" && path[2] == "oid") entries.back().sha256 = value;
    if (path.size() != 2) return;
    if (path[1] == "type") entries.back().type = value;
    if (path[1] == "path") entries.back().path = value;
    if (path[1] == "size") entries.back().size = value;
    if (path[1] == "oid") entries.back().blob_id = value;
  });
  return is_list && !error ? std::optional(std::move(entries)) : std::nullopt;
}

}  // namespace

Client::Client(const Name& name, const Settings& settings, const Listener& listener)
    : name_(name), settings_(settings), listener_(listener), http_(settings, listener) {}

Listing Client::list(int retries) {
  const std::string api = fmt::format("{}/api/models/{}", settings_.endpoint, name_.repository);
  Listing listing;
  formats::walk_json(get_page(api + "/revision/main", retries).text, [&](Path path, JsonType, std::string_view value) {
    if (path.size() == 1 && path[0] == "sha") listing.commit = value;
  });
  if (!is_hash(listing.commit)) fail_as_nonsense("it names no commit");

  std::string url = fmt::format("{}/tree/{}?recursive=true", api, listing.commit);
  for (int pages = 0; !url.empty(); ++pages) {
    if (pages == kMaxPages) fail_as_nonsense("its list of files does not end");
    const Page page = get_page(url, retries);
    const auto entries = parse_tree(page.text);
    if (!entries) fail_as_nonsense("it is not a list of files");
    for (const TreeEntry& entry : *entries) {
      const auto size = leading_number(entry.size);
      if (entry.type != "file" || !is_safe_path(entry.path) || !size || *size > kMaxFileBytes) continue;
      const std::string hash = entry.sha256.value_or(entry.blob_id);
      listing.files[entry.path] = {*size, is_hash(hash) ? hash : ""};
    }
    url = page.next;
  }
  return listing;
}

Reply Client::get_file(const std::string& commit, const std::string& path, uint64_t offset, const Receiver& receive) {
  const std::string url =
      fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, name_.repository, commit, escape_path(path));
  return http_.get({url, offset, receive});
}

void Client::wait_to_retry(const Reply& reply, int done, int allowed) const {
  const std::optional<seconds> asked = wait_asked_for(reply);
  if (!may_pass(reply) || done >= allowed || asked.value_or(seconds(0)) > kLongestWait) give_up(reply);
  const auto time = std::max<std::chrono::milliseconds>(settings_.first_wait * (1 << done), asked.value_or(seconds(0)));
  listener_.note(fmt::format("{}: {}. Trying again in {:g} s.", name_.text(), cause_of(reply), time.count() / 1000.0));
  listener_.wait(time);
}

Client::Page Client::get_page(const std::string& url, int retries) {
  for (int done = 0;; ++done) {
    std::string text;
    const Reply reply = http_.get({.url = url, .receive = [&](const Reply&, std::string_view bytes) {
                                     return text.append(bytes).size() <= kMaxPageBytes;
                                   }});
    if (text.size() > kMaxPageBytes) fail_as_nonsense("it is far too long");
    if (reply.succeeded()) return {std::move(text), next_link(reply.header("link"))};
    wait_to_retry(reply, done, retries);
  }
}

void Client::give_up(const Reply& reply) const {
  const std::string& hub = http_.origin();
  const std::string name = name_.text();
  const std::string_view code = reply.header("x-error-code");
  const std::string_view token_fix =
      settings_.token.empty() ? "set HF_TOKEN to an access token" : "check that your token is valid and may read it";

  if (reply.status == 0) {
    fail(Fault::Environment,
         "{} is not a file or folder here, and it cannot be fetched from {} ({}). Check the path, or else the "
         "connection, {} and HF_ENDPOINT.",
         name, hub, reply.breakdown, reply.hopeless ? "SSL_CERT_FILE" : "https_proxy");
  }
  if (code == "GatedRepo") {
    fail(Fault::Input, "{} is gated. Accept its terms at {}/{}, and {}.", name_.repository, hub, name_.repository,
         token_fix);
  }
  if (reply.status == 429 || code == "EgressLimitReached") {
    const std::optional<seconds> asked = wait_asked_for(reply);
    fail(Fault::Environment, "{} is limiting downloads of {} ({}). Try again {}{}.", hub, name, cause_of(reply),
         asked ? fmt::format("in {} s", asked->count()) : "later",
         settings_.token.empty() ? ", or set HF_TOKEN for a higher limit" : "");
  }
  // To a stranger the hub answers 401, so as not to tell a private repository from none.
  if (reply.from_hub && (reply.status == 401 || reply.status == 404)) {
    fail(Fault::Input,
         "{} is not a file or folder here, and {} does not have it ({}). Check the spelling; if it is private, {}.",
         name, hub, cause_of(reply), token_fix);
  }
  if (reply.from_hub && reply.status == 403) {
    fail(Fault::Environment,
         "{} is not a file or folder here, and {} refuses it ({}). If it needs permission, {}; otherwise check your "
         "proxy and HF_ENDPOINT.",
         name, hub, cause_of(reply), token_fix);
  }
  fail(Fault::Environment, "{} cannot be fetched from {} ({}). Try again later; what has arrived is kept.", name, hub,
       cause_of(reply));
}

void Client::fail_as_nonsense(std::string_view cause) const {
  fail(Fault::Environment,
       "what {} says about {} is not a hub's answer: {}. Check HF_ENDPOINT, and whether the network wants you to log "
       "in.",
       http_.origin(), name_.repository, cause);
}

}  // namespace sfumato::hub
