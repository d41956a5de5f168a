#include "hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <exception>
#include <new>

#include "base/ascii.h"
#include "base/error.h"
#include "os/environment.h"

namespace sfumato::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr long kConnectSeconds = 10;

template <auto release>
struct Releaser {
  void operator()(auto* owned) const { release(owned); }
};
template <typename Object, auto release>
using Owned = std::unique_ptr<Object, Releaser<release>>;

/// Such as "https://host", with the port if it is not the scheme's own. Empty if `url` is not a web address.
std::string origin_of(const std::string& url) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const Owned<char, curl_free> owner(text);
    return ascii_lower(text ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  const std::string port = part(CURLUPART_PORT);
  if (scheme != "https" && scheme != "http") return {};
  return fmt::format("{}://{}{}{}", scheme, part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

bool is_hopeless(CURLcode code) {
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
         code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT;
}

/// One request and its reply.
class Exchange {
 public:
  Exchange(CURL* curl, const Receiver& receive, const Listener& listener)
      : curl_(curl), receive_(receive), listener_(listener) {}

  Reply run() && {
    curl_easy_setopt(curl_, CURLOPT_WRITEFUNCTION, &on_body);
    curl_easy_setopt(curl_, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(curl_, CURLOPT_XFERINFOFUNCTION, &on_tick);
    curl_easy_setopt(curl_, CURLOPT_XFERINFODATA, this);
    curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 0L);
    const CURLcode code = curl_easy_perform(curl_);
    curl_easy_setopt(curl_, CURLOPT_NOPROGRESS, 1L);
    if (failure_) std::rethrow_exception(failure_);
    read_head();
    if (code != CURLE_OK && !hung_up_) reply_.breakdown = curl_easy_strerror(code);
    reply_.hopeless = is_hopeless(code);
    return std::move(reply_);
  }

 private:
  static size_t on_body(char* bytes, size_t, size_t count, void* exchange) {
    auto& self = *static_cast<Exchange*>(exchange);
    self.guarded([&] {
      self.read_head();
      // The body of an error or a redirect is of no use, and need not have an end.
      constexpr size_t kMaxIgnoredBytes = 1 << 20;
      self.hung_up_ = self.reply_.succeeded() ? !self.receive_(self.reply_, {bytes, count})
                                              : (self.ignored_ += count) > kMaxIgnoredBytes;
    });
    return self.failure_ || self.hung_up_ ? 0 : count;
  }

  static int on_tick(void* exchange, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Exchange*>(exchange);
    self.guarded(self.listener_.check_cancelled);
    return self.failure_ ? 1 : 0;
  }

  /// An exception may not pass through libcurl.
  void guarded(const auto& work) {
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void read_head() {
    if (reply_.status != 0) return;
    long status = 0;
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &status);
    reply_.status = static_cast<int>(status);
    for (curl_header* header = nullptr; (header = curl_easy_nextheader(curl_, CURLH_HEADER, -1, header)) != nullptr;) {
      std::string& value = reply_.headers[ascii_lower(header->name)];
      value.append(value.empty() ? "" : ", ").append(header->value);
    }
  }

  CURL* curl_;
  const Receiver& receive_;
  const Listener& listener_;
  Reply reply_;
  size_t ignored_ = 0;
  bool hung_up_ = false;
  std::exception_ptr failure_;
};

/// A bundled libcurl looks for certificates where it was built. This is the system's file then, and otherwise empty.
std::string stand_in_certificates(CURL* curl) {
  const char* own = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &own);
  if (std::error_code ignored; own == nullptr || std::filesystem::exists(own, ignored)) return "";
  curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  return os::certificate_bundle().value_or("").string();
}

}  // namespace

std::string_view Reply::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

struct Http::State {
  const Settings& settings;
  const Listener& listener;
  std::string origin;
  Owned<CURL, curl_easy_cleanup> curl;
  Owned<curl_slist, curl_slist_free_all> authorization;
};

Http::Http(const Settings& settings, const Listener& listener)
    : state_(std::make_unique<State>(settings, listener, origin_of(settings.endpoint))) {
  if (origin().empty())
    fail(Fault::Input, "HF_ENDPOINT is not a URL. Give one that starts with https://, or unset it.");
  state_->curl.reset(curl_easy_init());
  CURL* curl = state_->curl.get();
  if (!curl) fail(Fault::Environment, "libcurl cannot start. Check that it is installed properly.");
  if (!settings.token.empty()) {
    state_->authorization.reset(curl_slist_append(nullptr, ("Authorization: Bearer " + settings.token).c_str()));
  }
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "sfumato/" SFUMATO_VERSION);
  // A secure hub cannot send us on to an insecure server.
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, origin().starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(settings.timeout.count()));
  const std::string certificates = settings.certificates.empty() ? stand_in_certificates(curl) : settings.certificates;
  if (!certificates.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, certificates.c_str());
}

Http::~Http() = default;

const std::string& Http::origin() const { return state_->origin; }

Reply Http::get(const Get& request) {
  CURL* curl = state_->curl.get();
  const std::string range = fmt::format("{}-", request.offset);
  curl_easy_setopt(curl, CURLOPT_RANGE, request.offset > 0 ? range.c_str() : nullptr);

  std::string url = request.url;
  bool on_hub = true;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    // Once another server has chosen the address, not even the hub is sent the token.
    on_hub = on_hub && origin_of(url) == origin();
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, on_hub ? state_->authorization.get() : nullptr);
    Reply reply = Exchange(curl, request.receive, state_->listener).run();
    reply.from_hub = on_hub;

    const char* next = nullptr;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
    if (reply.status / 100 != 3 || !next) return reply;
    url = next;
  }
  return {.breakdown = "Too many redirects", .hopeless = true};
}

std::string escape_path(std::string_view path) {
  const Owned<char, curl_free> escaped(curl_easy_escape(nullptr, path.data(), static_cast<int>(path.size())));
  if (!escaped) throw std::bad_alloc();
  std::string text = escaped.get();
  for (size_t at = 0; (at = text.find("%2F", at)) != std::string::npos;) text.replace(at, 3, "/");
  return text;
}

}  // namespace sfumato::hub
