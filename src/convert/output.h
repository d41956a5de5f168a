#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "convert/meter.h"
#include "formats/safetensors.h"
#include "os/file.h"
#include "os/folder.h"

namespace sfumato::convert {

/// Hands a file's bytes to the sink, in pieces of a few megabytes at most.
using Produce = std::function<void(const formats::Sink&)>;

/// Writes a file whole or not at all.
void write_file(const std::filesystem::path& path, const Produce& produce, Meter& meter);

/// A folder that appears whole or not at all. Its files have no names until all are written, so a kill leaves neither
/// a model nor its gigabytes behind.
class Folder {
 public:
  Folder(const std::filesystem::path& path, Meter& meter) : staging_(path), meter_(meter) {}

  Meter& meter() { return meter_; }
  /// `name` may start with a subfolder, as in "unet/config.json".
  void write(const std::string& name, const Produce& produce);
  void write_text(const std::string& name, std::string_view text);

  /// Waits for the disk, and names the files in the order that they were written.
  void finish();
  /// Then takes the place of any folder of that name.
  void commit() { staging_.commit(); }

 private:
  os::AtomicFolder staging_;
  Meter& meter_;
  std::vector<std::unique_ptr<os::AtomicFile>> files_;
};

}  // namespace sfumato::convert
