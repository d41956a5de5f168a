#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "hub/client.h"

namespace sfumato::hub {

/// One repository's part of the cache that huggingface_hub keeps:
///
///   models--OWNER--REPO/refs/main              the commit
///   models--OWNER--REPO/snapshots/COMMIT/PATH  a link to a blob, or the file itself where there are no links
///   models--OWNER--REPO/blobs/HASH
///   .locks/models--OWNER--REPO/HASH.lock
class Cache {
 public:
  Cache(const std::filesystem::path& root, std::string repository);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path partial(const std::string& hash) const { return blob(hash + ".incomplete"); }
  std::filesystem::path lock(const std::string& hash) const { return locks_ / (hash + ".lock"); }

  /// The files that are here, without their hashes, of the commit last used.
  std::optional<Listing> list() const;
  /// Makes `commit` the one that is used offline.
  void set_main(const std::string& commit) const;

  bool in_snapshot(const std::string& commit, const std::string& path, const RemoteFile& file) const;
  bool has_blob(const RemoteFile& file) const;
  /// How much of a file an unfinished download has left.
  uint64_t partial_bytes(const RemoteFile& file) const;

  /// Makes the folders for blobs and locks, and fails unless there is room for `bytes` more.
  void prepare(uint64_t bytes) const;
  /// Puts a blob into a snapshot.
  void link(const std::string& commit, const std::string& path, const std::string& hash) const;

 private:
  std::string main_commit() const;
  void make_folder(const std::filesystem::path& folder) const;

  std::string repository_;
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace sfumato::hub
