#include "package/package.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "checkpoint/family.h"
#include "checkpoint/sources.h"
#include "checkpoint/tensor_views.h"
#include "package/checksum.h"
#include "package/weights.h"

namespace sfumato::package {
namespace {

using checkpoint::Files;
using checkpoint::join;

constexpr uint64_t kMaxManifestBytes = uint64_t{1} << 20;

class Joined final : public ByteSource {
 public:
  Joined(std::string name, const StoredFile& file, std::vector<std::shared_ptr<const ByteSource>> shards)
      : name_(std::move(name)), size_(file.bytes), shard_bytes_(file.shard_bytes), shards_(std::move(shards)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return size_; }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    ensure(offset <= size_ && out.size() <= size_ - offset, "a read goes past the end of {}", name_);
    while (!out.empty()) {
      const size_t bytes = std::min<uint64_t>(out.size(), shard_bytes_ - offset % shard_bytes_);
      shards_[offset / shard_bytes_]->read(offset % shard_bytes_, out.first(bytes));
      offset += bytes;
      out = out.subspan(bytes);
    }
  }

 private:
  std::string name_;
  uint64_t size_;
  uint64_t shard_bytes_;
  std::vector<std::shared_ptr<const ByteSource>> shards_;
};

Manifest manifest_in(const Files& files, const std::string& folder) {
  if (!is_package(files, folder)) {
    fail(Fault::Input, "{} is not a package: it has no {}. Give a folder that `sfumato build` wrote.", folder,
         kManifestName);
  }
  const auto file = files.open(join(folder, kManifestName));
  if (file->size() > kMaxManifestBytes) fail_damaged(folder, fmt::format("{} is far too large", kManifestName));
  std::string text(file->size(), '\0');
  file->read(0, std::as_writable_bytes(std::span(text)));
  return read_manifest(text, folder);
}

formats::StoredTensors tensors_of(const Package& package) {
  formats::StoredTensors all;
  for (const StoredFile& file : package.manifest().weight_files) {
    all.merge(read_weights(package.open(file), package.folder()));
  }
  return all;
}

}  // namespace

bool is_package(const Files& files, const std::string& path) {
  return files.kind(path) == Files::Kind::Folder && files.kind(join(path, kManifestName)) == Files::Kind::File;
}

Package::Package(const Files& files, std::string folder)
    : files_(files), folder_(std::move(folder)), manifest_(manifest_in(files_, folder_)) {}

std::shared_ptr<const ByteSource> Package::open(const StoredFile& file) const {
  std::vector<std::shared_ptr<const ByteSource>> pieces;
  uint64_t left = file.bytes;
  for (const std::string& name : file.pieces()) {
    const std::string path = join(folder_, name);
    if (files_.kind(path) != Files::Kind::File) fail_damaged(folder_, name + " is missing");
    const uint64_t size = pieces.emplace_back(files_.open(path))->size();
    const uint64_t wanted = file.shard_bytes == 0 ? left : std::min(left, file.shard_bytes);
    if (size != wanted) fail_damaged(folder_, fmt::format("{} has {} bytes, but should have {}", name, size, wanted));
    left -= size;
  }
  if (file.shard_bytes == 0) return pieces.front();
  return std::make_shared<Joined>(join(folder_, file.name), file, std::move(pieces));
}

void Package::check(const StoredFile& file, Workers& workers) const {
  if (checksum_of(*open(file), workers) == file.checksum) return;
  fail_damaged(folder_, file.name + " does not match its checksum");
}

checkpoint::Checkpoint Package::model(const checkpoint::Overrides& overrides) const {
  using checkpoint::Evidence;
  for (const auto& [flag, part, path] : {std::tuple{"--vae", "VAE", &overrides.vae},
                                         {"--unet", "UNet", &overrides.unet},
                                         {"--text-encoder", "text encoder", &overrides.text_encoder},
                                         {"--text-encoder-2", "text encoder", &overrides.text_encoder_2}}) {
    if (path->empty()) continue;
    fail(Fault::Input,
         "{0} cannot replace the {1} inside {2}. Build a package with that {0}, or give the checkpoint itself: "
         "-m CHECKPOINT {0} {3} --package {2}.",
         flag, part, folder_, *path);
  }
  checkpoint::ModelSpec spec = manifest_.model;
  if (overrides.prediction) {
    spec.prediction = {*overrides.prediction, {Evidence::Flag, "--prediction"}};
    if (spec.native_size.reason.evidence == Evidence::ProbePending) {
      spec.native_size = {checkpoint::sd2_native_size(spec.prediction.value), spec.prediction.reason};
    }
  }
  if (overrides.preset) {
    if (overrides.preset != spec.preset.value) spec.preset_steps.reset();
    spec.preset = {*overrides.preset, {Evidence::Flag, "--preset"}};
  }
  if (overrides.preset == checkpoint::Preset::Turbo) spec.native_size = {checkpoint::kTurboSize, spec.preset.reason};
  if (overrides.zero_terminal_snr) {
    spec.noise.value.zero_terminal_snr = *overrides.zero_terminal_snr;
    spec.noise.reason = {Evidence::Flag, "--zero-terminal-snr"};
  }
  if (!overrides.safety_checker) {
    spec.safety_checker.reset();
    spec.lacks_safety_checker = false;
  }

  auto views = std::make_shared<checkpoint::TensorViews>();
  for (auto& [name, tensor] : tensors_of(*this)) {
    if (spec.safety_checker || !name.starts_with("safety_checker.")) views->add(name, {std::move(tensor), name});
  }
  checkpoint::Checkpoint model{std::move(spec), std::move(views)};
  if (!model.spec.vae.has_encoder()) {
    model.encoder_problem = fmt::format(
        "the package {} has no VAE encoder, which drawing over a picture needs. Build it again from a checkpoint that "
        "has one.",
        folder_);
  }
  return model;
}

checkpoint::Description Package::describe() const {
  return {.kind = checkpoint::Kind::Model,
          .format = "package",
          .family = manifest_.model.family,
          .parts = checkpoint::summarize_by_prefix(tensors_of(*this)),
          .spec = manifest_.model,
          .details = checkpoint::details_of(manifest_.model)};
}

void Package::check_serves(const checkpoint::ModelSpec& model, const std::string& name) const {
  if (const auto component = differing_component(manifest_.model, model)) {
    fail(Fault::Input,
         "{} ({}) has a {} of another architecture than {} ({}) was built for. Make it a package of its own with "
         "`sfumato build`.",
         name, model.family, *component, folder_, manifest_.model.family);
  }
  if (model.safety_checker && !manifest_.model.safety_checker) {
    fail(Fault::Input,
         "{} has a safety checker, and {} was built without one. Make it a package of its own with `sfumato build`, or "
         "do without the checker: --no-safety-checker.",
         name, folder_);
  }
}

}  // namespace sfumato::package
