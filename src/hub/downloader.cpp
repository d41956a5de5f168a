#include "hub/downloader.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "hub/checksum.h"
#include "os/file.h"

namespace sfumato::hub {
namespace {

/// In a row, without getting any further.
constexpr int kRetries = 5;
constexpr std::chrono::milliseconds kLockInterval{100};

}  // namespace

bool Downloader::is_cached(const std::string& path) const {
  const RemoteFile& file = listing_.files.at(path);
  return cache_.in_snapshot(listing_.commit, path, file) || cache_.has_blob(file);
}

Progress Downloader::prepare(const std::vector<std::string>& paths) {
  progress_ = {};
  std::set<std::string> hashes;
  for (const std::string& path : paths) {
    const RemoteFile& file = listing_.files.at(path);
    if (is_cached(path)) continue;
    if (file.hash.empty()) fail_without_hash(path);
    if (!hashes.insert(file.hash).second) continue;
    progress_.total += file.size;
    progress_.resumed += cache_.partial_bytes(file);
  }
  progress_.bytes = progress_.resumed;
  const auto in_snapshot = [&](const std::string& path) {
    return cache_.in_snapshot(listing_.commit, path, listing_.files.at(path));
  };
  // A cache that has everything may be read-only.
  if (!std::ranges::all_of(paths, in_snapshot)) cache_.prepare(progress_.total - progress_.resumed);
  return progress_;
}

void Downloader::fetch(const std::string& path) {
  const RemoteFile& file = listing_.files.at(path);
  if (cache_.in_snapshot(listing_.commit, path, file)) return;

  os::FileLock lock(cache_.lock(file.hash));
  for (bool told = false; !lock.try_lock(); listener_.wait(kLockInterval)) {
    if (!std::exchange(told, true)) listener_.note(fmt::format("Waiting for another process to download {}...", path));
  }
  if (cache_.in_snapshot(listing_.commit, path, file)) return;
  if (!cache_.has_blob(file)) download(path, file);
  cache_.link(listing_.commit, path, file.hash);
}

void Downloader::download(const std::string& path, const RemoteFile& file) {
  os::GrowingFile partial(cache_.partial(file.hash));
  if (partial.size() > file.size) partial.clear();
  // The first time, the fault may lie in what an earlier run left.
  for (int tries = 0; tries < 2; ++tries) {
    complete(path, file, partial);
    // Reading it back checks what is on the disk, whoever wrote which part.
    if (has_hash(*os::open_file(cache_.partial(file.hash)), file.hash, listener_)) {
      return partial.finish_as(cache_.blob(file.hash));
    }
    progress_.bytes -= std::min(progress_.bytes, partial.size());
    progress_.resumed = std::min(progress_.resumed, progress_.bytes);
    partial.clear();
    if (tries == 0) listener_.note(fmt::format("{} has the wrong checksum. Downloading it again.", path));
  }
  partial.remove();
  fail(Fault::Environment,
       "{} arrived twice with the wrong checksum, and was discarded. Check your proxy and HF_ENDPOINT, or try again "
       "later.",
       path);
}

void Downloader::complete(const std::string& path, const RemoteFile& file, os::GrowingFile& partial) {
  const uint64_t others = progress_.bytes - std::min(progress_.bytes, partial.size());
  uint64_t furthest = partial.size();
  for (int retries = 0; partial.size() < file.size;) {
    const uint64_t offset = partial.size();
    bool began = false;
    bool misplaced = false;
    Reply reply = client_.get_file(listing_.commit, path, offset, [&](const Reply& head, std::string_view bytes) {
      if (!std::exchange(began, true)) {
        misplaced = head.status == 206 && !head.header("content-range").starts_with(fmt::format("bytes {}-", offset));
        if (misplaced) return false;
        if (head.status != 206) partial.clear();
      }
      const uint64_t wanted = file.size - partial.size();
      partial.append(std::as_bytes(std::span(bytes.substr(0, wanted))));
      progress_.bytes = std::min(others + partial.size(), progress_.total);
      progress_.resumed = std::min(progress_.resumed, progress_.bytes);
      listener_.progress(progress_);
      return bytes.size() <= wanted;
    });
    if (partial.size() == file.size) return;

    if (misplaced || reply.status == 416) {
      partial.clear();
      reply = {.status = 200, .breakdown = "The server cannot resume"};
    } else if (reply.succeeded()) {
      reply.breakdown = "The file ended early";
    }
    if (partial.size() > furthest) retries = 0;
    furthest = std::max(furthest, partial.size());
    client_.wait_to_retry(reply, retries++, kRetries);
  }
}

void Downloader::fail_without_hash(const std::string& path) {
  // Asking for the file shows whether it is gated.
  const Reply reply = client_.get_file(listing_.commit, path, 0, [](const Reply&, std::string_view) { return false; });
  if (!reply.succeeded()) client_.wait_to_retry(reply, 0, 0);
  fail(Fault::Environment, "the hub gives no checksum for {}, so it was not downloaded. Check HF_ENDPOINT.", path);
}

}  // namespace sfumato::hub
