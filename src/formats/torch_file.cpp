#include "formats/torch_file.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "formats/damage.h"
#include "formats/torch_objects.h"
#include "formats/zip.h"

namespace sfumato::formats {
namespace {

[[noreturn]] void lacks(const ByteSource& file, std::string_view storage) {
  damaged(file, "it lacks the storage {}", json_string(storage));
}

/// One folder of any name holds data.pkl, and each storage as data/KEY.
std::optional<Archive> read_zipped(const std::shared_ptr<const ByteSource>& file) {
  constexpr std::string_view kPickle = "data.pkl";
  const ZipDirectory members = read_zip_directory(*file);
  const auto folder_of = [](const std::string& name) { return name.substr(0, name.find('/') + 1); };
  const auto pickled = std::ranges::find_if(
      members, [&](const auto& member) { return member.first.substr(folder_of(member.first).size()) == kPickle; });
  if (pickled == members.end()) return std::nullopt;
  const std::string folder = folder_of(pickled->first);

  if (const auto order = members.find(folder + "byteorder"); order != members.end()) {
    if (ByteReader reader(*file, locate(*file, *order)); reader.left() == 3 && reader.text(3) == "big") {
      fail(Fault::Input, "{} was saved on a big-endian machine, which is not supported. Use its .safetensors version.",
           file->name());
    }
  }

  ByteReader reader(*file, locate(*file, *pickled));
  return read_torch_objects(file, Pickle(reader), [&](const TorchStorage& storage) {
    const auto member = members.find(fmt::format("{}data/{}", folder, storage.key));
    if (member == members.end()) lacks(*file, storage.key);
    return locate(*file, *member);
  });
}

/// Five pickles: a magic number, a version, facts about the machine, the object and a list of storages. Then comes each
/// storage in that order, after its number of elements.
Archive read_legacy(const std::shared_ptr<const ByteSource>& file) {
  constexpr uint64_t kCountBytes = 8;
  ByteReader reader(*file, {0, file->size()});
  for (int preamble = 0; preamble < 3; ++preamble) static_cast<void>(Pickle(reader));
  const Pickle pickle(reader);
  const Pickle keys(reader);

  std::map<std::string_view, TorchStorage> storages;
  for (const Pickle::Value& value : pickle.values()) {
    if (const std::optional<TorchStorage> storage = as_storage(pickle, value)) storages.emplace(storage->key, *storage);
  }
  std::map<std::string_view, ByteRange> ranges;
  uint64_t end = reader.position();
  for (const Pickle::Id id : keys.root().items) {
    const std::string& key = keys[id].text;
    const auto storage = storages.find(key);
    if (storage == storages.end() || end > kMaxElements) damaged(*file, "its list of storages is not its tensors'");
    ranges[key] = {end + kCountBytes, storage->second.bytes()};
    end += kCountBytes + storage->second.bytes();
  }
  if (end > file->size()) truncated(*file, "", end);

  return read_torch_objects(file, pickle, [&](const TorchStorage& storage) {
    const auto range = ranges.find(storage.key);
    if (range == ranges.end()) lacks(*file, storage.key);
    ByteReader count(*file, {range->second.offset - kCountBytes, kCountBytes});
    if (count.integer(kCountBytes) != storages.at(storage.key).elements) {
      damaged(*file, "the storage {} is not where it should be", json_string(storage.key));
    }
    return range->second;
  });
}

}  // namespace

std::optional<Archive> read_torch_file(const std::shared_ptr<const ByteSource>& file) {
  constexpr std::string_view kLegacyMagic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
  ByteReader reader(*file, {0, std::min<uint64_t>(file->size(), 32)});
  const std::string start = reader.text(reader.left());
  // The length of a safetensors header can spell any four bytes, but a brace follows it.
  if (start.starts_with("PK\x03\x04") && start.find('{') != 8) return read_zipped(file);
  if (start.starts_with('\x80') && start.find(kLegacyMagic) != std::string::npos) return read_legacy(file);
  return std::nullopt;
}

}  // namespace sfumato::formats
