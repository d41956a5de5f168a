#include "support/loopback_hub.h"

#include <fmt/format.h>
#include <httplib.h>
#include <openssl/evp.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "base/error.h"

namespace sfumato::test {
namespace {

using httplib::Request;
using httplib::Response;
using namespace std::chrono_literals;

constexpr size_t kPageSize = 4;

std::string digest(const EVP_MD* kind, const std::string& bytes) {
  std::vector<unsigned char> result(EVP_MD_get_size(kind));
  EVP_Digest(bytes.data(), bytes.size(), result.data(), nullptr, kind, nullptr);
  return fmt::format("{:02x}", fmt::join(result, ""));
}

std::string blob_id(const std::string& bytes) {
  return digest(EVP_sha1(), "blob " + std::to_string(bytes.size()) + '\0' + bytes);
}

bool is_large(const std::string& path) { return path.ends_with(".safetensors") || path.ends_with(".bin"); }

void refuse(Response& response, int status, const char* code = nullptr) {
  response.status = status;
  if (code) response.set_header("X-Error-Code", code);
  response.set_content("an error page", "text/html");
}

class Port {
 public:
  explicit Port(const httplib::Server::Handler& handler) {
    server_.Get(".*", handler).set_keep_alive_max_count(1);
    const int port = server_.bind_to_any_port("127.0.0.1");
    ensure(port > 0, "cannot listen on the loopback interface");
    url = fmt::format("http://127.0.0.1:{}", port);
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::sleep_for(1ms);
  }
  ~Port() {
    server_.stop();
    thread_.join();
  }

  std::string url;

 private:
  httplib::Server server_;
  std::thread thread_;
};

struct Repository {
  std::string commit;
  Tree files;
  std::string token;
};

}  // namespace

struct LoopbackHub::State {
  ~State() { closing = true; }

  void answer(bool on_cdn, const Request& request, Response& response) {
    const std::scoped_lock lock(mutex);
    seen.push_back(
        {on_cdn, request.target, request.get_header_value("Range"), request.get_header_value("Authorization")});
    // httplib would apply the range by itself, and correctly.
    const_cast<Request&>(request).ranges.clear();

    static const std::regex kPath("/(api/models/|files/)?([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)");
    std::smatch parts;
    if (!std::regex_match(request.path, parts, kPath)) return refuse(response, 404);
    const std::string name = parts[2];
    if (renamed.contains(name)) {
      std::string target = request.target;
      return response.set_redirect(target.replace(target.find(name), name.size(), renamed.at(name)), 307);
    }
    const bool redirects = parts[1].length() == 0;
    const std::optional<Trouble> trouble = redirects ? std::nullopt : next_trouble(request.path);
    if (trouble && make_trouble(*trouble, request, response)) return;
    if (!repositories.contains(name)) return refuse(response, 401);

    const Repository& repository = repositories.at(name);
    const bool allowed = repository.token.empty() || seen.back().authorization == "Bearer " + repository.token;
    if (parts[3] == "revision")
      return say(response, fmt::format(R"({{"id":"{}","sha":"{}"}})", name, repository.commit));
    if (parts[4] != repository.commit) return refuse(response, 404, "RevisionNotFound");
    if (parts[3] == "tree") return list(repository, allowed, request, response);
    if (!repository.files.contains(parts[5])) return refuse(response, 404, "EntryNotFound");
    if (!redirects) return send(parts[5], repository.files.at(parts[5]), trouble, response);
    if (!allowed) return refuse(response, 403, "GatedRepo");
    response.set_redirect(fmt::format("{}/files{}", is_large(parts[5]) ? cdn.url : "", request.target), 302);
  }

  std::optional<Trouble> next_trouble(const std::string& target) {
    for (auto& [text, queue] : troubles) {
      if (queue.empty() || target.find(text) == std::string::npos) continue;
      const Trouble trouble = queue.front();
      queue.pop_front();
      return trouble;
    }
    return std::nullopt;
  }

  /// False for the kinds that concern a file's bytes.
  static bool make_trouble(Trouble trouble, const Request& request, Response& response) {
    switch (trouble) {
      case Trouble::TooManyRequests: response.set_header("Retry-After", "1"), refuse(response, 429); break;
      case Trouble::LongRateLimit:
        response.set_header("RateLimit", R"("api";r=0;t=3600)"), refuse(response, 429);
        break;
      case Trouble::Unavailable: refuse(response, 503); break;
      case Trouble::Forbidden: refuse(response, 403); break;
      case Trouble::LoginPage: refuse(response, 200); break;
      case Trouble::RedirectLoop: response.set_redirect(request.target); break;
      default: return false;
    }
    return true;
  }

  void say(Response& response, std::string json) const {
    for (const auto& [from, to] : lies) {
      for (size_t at = 0; (at = json.find(from, at)) != std::string::npos; at += to.size())
        json.replace(at, from.size(), to);
    }
    response.set_header("RateLimit", R"("api";r=499;t=290)");
    response.set_content(json, "application/json");
  }

  void list(const Repository& repository, bool allowed, const Request& request, Response& response) const {
    std::vector<std::string> entries{R"({"type":"directory","oid":"0","size":0,"path":"unet"})"};
    for (const auto& [path, bytes] : repository.files) {
      const std::string sha256 = allowed ? digest(EVP_sha256(), bytes) : std::string(64, '*');
      const std::string lfs = fmt::format(R"("lfs":{{"oid":"{}","size":{},"pointerSize":134}},)", sha256, bytes.size());
      entries.push_back(fmt::format(R"({{"type":"file","oid":"{}","size":{},{}"path":"{}"}})",
                                    blob_id(is_large(path) ? "a pointer" : bytes), bytes.size(),
                                    is_large(path) ? lfs : "", path));
    }
    const size_t first = request.has_param("cursor") ? std::stoul(request.get_param_value("cursor")) : 0;
    const size_t end = std::min(first + kPageSize, entries.size());
    if (end < entries.size()) {
      response.set_header("Link",
                          fmt::format(R"(<{}{}?recursive=true&cursor={}>; rel="next")", hub.url, request.path, end));
    }
    say(response, fmt::format("[{}]", fmt::join(entries.begin() + first, entries.begin() + end, ",")));
  }

  void send(const std::string& path, std::string bytes, std::optional<Trouble> trouble, Response& response) {
    const std::string range = seen.back().range.substr(seen.back().range.find('=') + 1);
    downloads.push_back(range.empty() ? path : path + " " + range);
    response.status = 200;
    if (!range.empty() && trouble != Trouble::IgnoreRange) {
      const size_t start = std::stoul(range) - (trouble == Trouble::WrongRange ? 1 : 0);
      response.status = 206;
      response.set_header("Content-Range", fmt::format("bytes {}-{}/{}", start, bytes.size() - 1, bytes.size()));
      bytes.erase(0, start);
    }
    if (trouble == Trouble::WrongBytes) bytes.back() ^= 1;
    if (trouble == Trouble::ExtraBytes) bytes.insert(0, 1 << 20, '!');
    if (trouble != Trouble::Drop && trouble != Trouble::Stall)
      return response.set_content(bytes, "application/octet-stream");
    response.set_content_provider(bytes.size(), "application/octet-stream",
                                  [=, this](size_t, size_t, httplib::DataSink& sink) {
                                    sink.write(bytes.data(), bytes.size() / 2);
                                    while (trouble == Trouble::Stall && !closing) std::this_thread::sleep_for(5ms);
                                    return false;
                                  });
  }

  std::mutex mutex;
  std::map<std::string, Repository> repositories;
  std::map<std::string, std::string> renamed;
  std::map<std::string, std::string> lies;
  std::map<std::string, std::deque<Trouble>> troubles;
  std::vector<SeenRequest> seen;
  std::vector<std::string> downloads;
  std::atomic<bool> closing = false;
  // Last, so that they stop first.
  Port hub{[this](const Request& request, Response& response) { answer(false, request, response); }};
  Port cdn{[this](const Request& request, Response& response) { answer(true, request, response); }};
};

LoopbackHub::LoopbackHub() : state_(std::make_unique<State>()) {
  // A proxy would be sent even requests for this machine.
  setenv("no_proxy", "127.0.0.1", 1);
}

LoopbackHub::~LoopbackHub() = default;

std::string LoopbackHub::endpoint() const { return state_->hub.url; }

std::string LoopbackHub::publish(const std::string& repository, const Tree& files) {
  const std::scoped_lock lock(state_->mutex);
  Repository& entry = state_->repositories[repository];
  entry.files = files;
  return entry.commit = blob_id(repository + entry.commit);
}

void LoopbackHub::gate(const std::string& repository, const std::string& token) {
  const std::scoped_lock lock(state_->mutex);
  state_->repositories.at(repository).token = token;
}

void LoopbackHub::rename(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(state_->mutex);
  state_->renamed[from] = to;
}

void LoopbackHub::misreport(const std::string& from, const std::string& to) {
  const std::scoped_lock lock(state_->mutex);
  state_->lies[from] = to;
}

void LoopbackHub::upset(const std::string& text, const std::vector<Trouble>& troubles) {
  const std::scoped_lock lock(state_->mutex);
  state_->troubles[text].assign(troubles.begin(), troubles.end());
}

std::vector<SeenRequest> LoopbackHub::requests() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->seen;
}

std::vector<std::string> LoopbackHub::take_downloads() {
  const std::scoped_lock lock(state_->mutex);
  return std::exchange(state_->downloads, {});
}

}  // namespace sfumato::test
