#include "convert/output.h"

namespace sfumato::convert {
namespace {

void fill(os::AtomicFile& file, const Produce& produce, Meter& meter) {
  produce([&](std::span<const std::byte> piece) {
    file.write(piece);
    meter.add(piece.size());
  });
}

}  // namespace

void write_file(const std::filesystem::path& path, const Produce& produce, Meter& meter) {
  os::AtomicFile file(path);
  fill(file, produce, meter);
  file.commit();
}

void Folder::write(const std::string& name, const Produce& produce) {
  fill(*files_.emplace_back(staging_.add_file(name)), produce, meter_);
}

void Folder::write_text(const std::string& name, std::string_view text) {
  write(name, [&](const formats::Sink& sink) { sink(std::as_bytes(std::span(text))); });
}

void Folder::finish() {
  for (const auto& file : files_) {
    file->flush();
    meter_.add(0);
  }
  for (const auto& file : files_) file->commit();
}

}  // namespace sfumato::convert
