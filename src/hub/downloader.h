#pragma once

#include <string>
#include <vector>

#include "hub/cache.h"
#include "hub/client.h"
#include "os/growing_file.h"

namespace sfumato::hub {

/// Brings files of one commit into its snapshot. A file gets its name only once its checksum is right.
class Downloader {
 public:
  /// All must outlive it.
  Downloader(Client& client, const Cache& cache, const Listing& listing, const Listener& listener)
      : client_(client), cache_(cache), listing_(listing), listener_(listener) {}

  /// Whether a file is here, though perhaps only as part of another commit.
  bool is_cached(const std::string& path) const;

  /// Checks that there is room for those that are not cached, and returns how much of them there is.
  Progress prepare(const std::vector<std::string>& paths);
  /// Downloads one of those last prepared, unless it is cached.
  void fetch(const std::string& path);

 private:
  void download(const std::string& path, const RemoteFile& file);
  void complete(const std::string& path, const RemoteFile& file, os::GrowingFile& partial);
  [[noreturn]] void fail_without_hash(const std::string& path);

  Client& client_;
  const Cache& cache_;
  const Listing& listing_;
  const Listener& listener_;
  Progress progress_;
};

}  // namespace sfumato::hub
