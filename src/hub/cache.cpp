#include "hub/cache.h"

#include <span>

#include "base/byte_count.h"
#include "base/error.h"
#include "os/file.h"

namespace sfumato::hub {
namespace {

namespace fs = std::filesystem;

/// Follows links. Nothing unless there is a file at the end of them.
std::optional<uint64_t> size_of(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? std::nullopt : std::optional(size);
}

std::string folder_name(std::string repository) {
  return "models--" + repository.replace(repository.find('/'), 1, "--");
}

}  // namespace

Cache::Cache(const fs::path& root, std::string repository)
    : repository_(std::move(repository)),
      folder_(root / folder_name(repository_)),
      locks_(root / ".locks" / folder_name(repository_)) {}

std::string Cache::main_commit() const {
  const auto bytes = os::try_read_file(folder_ / "refs" / "main");
  if (!bytes) return {};
  const std::string text(reinterpret_cast<const char*>(bytes->data()), bytes->size());
  return text.substr(0, text.find_first_of("\r\n"));
}

std::optional<Listing> Cache::list() const {
  Listing listing{.commit = main_commit()};
  if (!is_hash(listing.commit)) return std::nullopt;
  const fs::path folder = snapshot(listing.commit);
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (const auto size = size_of(*entry))
      listing.files[entry->path().lexically_relative(folder).generic_string()] = {*size};
  }
  return listing;
}

void Cache::set_main(const std::string& commit) const {
  if (main_commit() == commit) return;
  make_folder(folder_ / "refs");
  // huggingface_hub would take a newline for part of the commit.
  os::write_atomically(folder_ / "refs" / "main", std::as_bytes(std::span(commit)));
}

bool Cache::in_snapshot(const std::string& commit, const std::string& path, const RemoteFile& file) const {
  return size_of(snapshot(commit) / path) == file.size;
}

bool Cache::has_blob(const RemoteFile& file) const { return size_of(blob(file.hash)) == file.size; }

uint64_t Cache::partial_bytes(const RemoteFile& file) const {
  const uint64_t bytes = size_of(partial(file.hash)).value_or(0);
  return bytes <= file.size ? bytes : 0;
}

void Cache::prepare(uint64_t bytes) const {
  make_folder(folder_ / "blobs");
  make_folder(locks_);
  std::error_code unknown;
  const fs::space_info space = fs::space(folder_ / "blobs", unknown);
  // Some network file systems report no size at all.
  if (unknown || space.capacity == 0 || space.available >= bytes) return;
  fail(Fault::Environment,
       "{} needs {} in {}, which has {} free. Free some space, or set HF_HUB_CACHE to another disk.", repository_,
       format_bytes(bytes), folder_.parent_path().string(), format_bytes(space.available));
}

void Cache::link(const std::string& commit, const std::string& path, const std::string& hash) const {
  const fs::path entry = snapshot(commit) / path;
  make_folder(entry.parent_path());
  std::error_code error;
  fs::remove(entry, error);
  fs::create_symlink(blob(hash).lexically_relative(entry.parent_path()), entry, error);
  if (error) fs::rename(blob(hash), entry, error);
  if (error)
    fail(Fault::Environment, "cannot write {}: {}. Check the disk and try again.", entry.string(), error.message());
}

void Cache::make_folder(const fs::path& folder) const {
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error) return;
  fail(Fault::Environment, "cannot make {} for {}: {}. Set HF_HUB_CACHE to a folder that you can write to.",
       folder.string(), repository_, error.message());
}

}  // namespace sfumato::hub
