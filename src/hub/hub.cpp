#include "hub/hub.h"

#include <optional>

#include "base/byte_count.h"
#include "base/error.h"
#include "hub/downloader.h"
#include "hub/selection.h"
#include "os/file.h"

namespace sfumato::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kListingRetries = 3;

class Fetch {
 public:
  Fetch(const Name& name, Parts parts, const Settings& settings, const Listener& listener)
      : name_(name), parts_(parts), settings_(settings), listener_(listener), cache_(settings.cache, name.repository) {}

  fs::path run() const {
    const std::optional<fs::path> cached = from_cache();
    if (settings_.offline) {
      if (cached) return *cached;
      fail_if_withdrawn();
      fail(Fault::Input,
           "{} is not a file or folder here, and HF_HUB_OFFLINE is set while {} has no whole copy of it. Check the "
           "path, or unset HF_HUB_OFFLINE to download it.",
           name_.text(), settings_.cache.string());
    }
    try {
      // Someone who has the model should not be kept waiting for a hub that is down.
      return from_hub(cached ? 0 : kListingRetries);
    } catch (const Error& error) {
      if (!cached || error.fault() == Fault::Interrupted || error.fault() == Fault::Internal) throw;
      listener_.warning(fmt::format(
          "using the cached copy of {}, which could not be updated. HF_HUB_OFFLINE=1 skips the check.", name_.text()));
      return *cached;
    }
  }

 private:
  std::optional<fs::path> from_cache() const {
    const std::optional<Listing> listing = cache_.list();
    if (!listing) return std::nullopt;
    try {
      const Offer offer{*listing, [](const std::string&) { return true; }, [&] { return read_index(listing->commit); }};
      select_files(name_, parts_, offer);
      return path_in(listing->commit, file_to_open(name_, parts_, offer));
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  fs::path from_hub(int retries) const {
    Client client(name_, settings_, listener_);
    const Listing listing = list(client, retries);
    Downloader downloader(client, cache_, listing, listener_);
    const auto fetch_index = [&] {
      downloader.prepare({kPipelineIndex});
      downloader.fetch(kPipelineIndex);
      return read_index(listing.commit);
    };
    const Offer offer{listing, [&](const std::string& path) { return downloader.is_cached(path); }, fetch_index,
                      settings_.wants_safety_checker};
    const std::vector<std::string> paths = select_files(name_, parts_, offer);

    if (const Progress needed = downloader.prepare(paths); needed.total > 0) {
      listener_.note(
          fmt::format("Downloading {} of {} into {}{}", format_bytes(needed.total - needed.resumed), name_.text(),
                      settings_.cache.string(),
                      needed.resumed > 0 ? fmt::format(", after {} earlier", format_bytes(needed.resumed)) : ""));
    }
    for (const std::string& path : paths) downloader.fetch(path);
    // Last, so that an update which breaks off leaves the earlier commit in use.
    cache_.set_main(listing.commit);
    return path_in(listing.commit, file_to_open(name_, parts_, offer));
  }

  Listing list(Client& client, int retries) const {
    try {
      return client.list(retries);
    } catch (const Error& error) {
      if (error.fault() != Fault::Interrupted) fail_if_withdrawn();
      throw;
    }
  }

  void fail_if_withdrawn() const {
    const auto successor = successor_of(name_.repository);
    if (!successor) return;
    fail(Fault::Input, "{} has been withdrawn from the hub. Use its mirror: {}", name_.repository,
         Name{std::string(*successor), name_.file}.text());
  }

  formats::Settings read_index(const std::string& commit) const {
    return formats::read_json_settings(*os::open_file(cache_.snapshot(commit) / kPipelineIndex));
  }

  fs::path path_in(const std::string& commit, const std::string& file) const {
    return file.empty() ? cache_.snapshot(commit) : cache_.snapshot(commit) / file;
  }

  const Name& name_;
  Parts parts_;
  const Settings& settings_;
  const Listener& listener_;
  Cache cache_;
};

}  // namespace

fs::path fetch(const Name& name, Parts parts, const Settings& settings, const Listener& listener) {
  return Fetch(name, parts, settings, listener).run();
}

}  // namespace sfumato::hub
