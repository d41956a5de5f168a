#include "api/build.h"

#include <fmt/ranges.h>

#include <chrono>
#include <set>

#include "api/back_ends.h"
#include "api/cancellable_workers.h"
#include "api/device_choice.h"
#include "api/devices.h"
#include "api/engine.h"
#include "api/model_files.h"
#include "api/runner_files.h"
#include "api/site.h"
#include "api/tuning_records.h"
#include "base/error.h"
#include "compiler/peak.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/thread_pool.h"
#include "package/checksum.h"
#include "package/kernels.h"
#include "package/weights.h"
#include "pipeline/ahead_of_time.h"
#include "selftest/cases.h"

namespace sfumato::api {
namespace {

namespace fs = std::filesystem;
using package::Manifest;

/// Nothing of the user's may be lost with the folder, such as a picture that was saved in it.
void check_replaceable(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return;
  if (!fs::is_directory(folder, ignored) || fs::equivalent(folder, ".", ignored)) {
    fail(Fault::Input, "--output {} is {}. Name a new folder for the package.", folder.string(),
         fs::is_directory(folder, ignored) ? "the current folder" : "a file");
  }
  std::set<std::string> ours;
  std::optional<package::Package> old;
  try {
    if (auto found = package_at((folder / "").string())) old.emplace(std::move(*found));
  } catch (const Error&) {
    fail(Fault::Input, "--output {} holds a package that cannot be read. Delete it, or name a new folder.",
         folder.string());
  }
  if (old) {
    const Manifest& manifest = old->manifest();
    ours = {package::kManifestName, manifest.kernel_file.name};
    for (const package::StoredFile& file : manifest.weight_files) {
      for (std::string& piece : file.pieces()) ours.insert(std::move(piece));
    }
    ours.insert(manifest.other_files.begin(), manifest.other_files.end());
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (ours.contains(name)) {
      // A site has a package in a subfolder for each further model.
      if (entry.is_directory()) check_replaceable(entry.path());
      continue;
    }
    fail(Fault::Input, "--output {} holds {}, which is no part of a package. Move that away, or name a new folder.",
         folder.string(), name);
  }
}

target::Target target_to_build(const DeviceOptions& options, Workers& workers, const Listener& listener,
                               const Facilities& facilities) {
  const std::string_view back_end = back_end_of(options.target);
  const bool is_its_device = options.device == "auto" || back_end_of(options.device) == back_end;
  if (const auto preset = target::find_preset(options.target); preset && is_its_device) return *preset;
  if (options.target.empty() || options.target == "cpu" || options.device != "auto") {
    return choose_device(options, {}, workers, listener, facilities)->target();
  }
  fail(Fault::Input, "--target '{}' is not one that Sfumato has. Use {}; or --device, to build for one that is here.",
       options.target, fmt::join(target_names(), ", "));
}

std::optional<DType> weights_to_hold(const Options& found, const checkpoint::Checkpoint& model, Precision precision,
                                     const Listener& listener) {
  if (found.weights) return found.weights;
  if (package::has_quantised_weights(model)) {
    const std::optional<package::Package> source = package_at(found.model);
    return source ? source->manifest().weights : std::nullopt;
  }
  if (precision == Precision::Half) return DType::F16;
  if (const std::optional<DType> stored = package::sole_weight_type(model)) return stored;
  listener.tell(Message::Kind::Note,
                "The model's weights are of several types, so the package holds them all as f32. "
                "--weights f16 would take half the memory.");
  return DType::F32;
}

/// The model's, and those that the self-test and `bench` run.
std::vector<kernel::Kernel> kernels_for(const checkpoint::Checkpoint& model, const Manifest& manifest,
                                        const Dump& dump) {
  const target::Target& target = manifest.target;
  compiler::Options options{.weights = manifest.weights, .dump = dump, .precision = manifest.precision};
  const auto records = std::make_shared<tune::Records>(target.name, std::nullopt);
  records->read(manifest.tuning_records);
  tune::follow(records, target, options);
  std::vector<kernel::Kernel> kernels = pipeline::every_kernel(model, target, options);
  kernels.push_back(compiler::peak_kernel(target, manifest.precision));
  if (!target.is_gpu()) return kernels;
  const selftest::Cases cases(target, manifest.precision, manifest.weights, /*for_every_size=*/true);
  for (const compiler::Compilation& compilation : cases.compilations) {
    kernels.insert(kernels.end(), compilation.kernels.begin(), compilation.kernels.end());
  }
  return kernels;
}

class Writer {
 public:
  Writer(fs::path folder, const Listener& listener) : folder_(std::move(folder)), listener_(listener) {
    // If this fails, the first write says why.
    std::error_code ignored;
    fs::create_directory(folder_, ignored);
  }

  package::StoredFile write(const std::string& name, const std::function<void(const formats::Sink&)>& produce,
                            uint64_t shard_bytes = 0) const {
    package::StoredFile stored{.name = name, .shard_bytes = shard_bytes};
    package::Checksum checksum;
    std::optional<os::AtomicFile> piece;
    produce([&](std::span<const std::byte> bytes) {
      listener_.check_cancelled();
      checksum.add(bytes);
      while (!bytes.empty()) {
        const uint64_t room = shard_bytes == 0 ? bytes.size() : shard_bytes - stored.bytes % shard_bytes;
        const auto part = bytes.first(std::min<uint64_t>(room, bytes.size()));
        const bool begins_piece = !piece || (shard_bytes != 0 && room == shard_bytes);
        stored.bytes += part.size();
        if (begins_piece && piece) piece->commit();
        if (begins_piece) piece.emplace(folder_ / stored.pieces().back());
        piece->write(part);
        bytes = bytes.subspan(part.size());
      }
    });
    if (piece) piece->commit();
    stored.checksum = std::move(checksum).finish();
    return stored;
  }

  void write_text(const std::string& name, const std::string& text) const {
    os::write_atomically(folder_ / name, std::as_bytes(std::span(text)));
  }

  /// Keeps its permissions.
  std::string copy(const fs::path& from) const {
    const auto source = os::open_file(from);
    std::vector<std::byte> bytes(source->size());
    source->read(0, bytes);
    os::write_atomically(folder_ / from.filename(), bytes);
    std::error_code no_permissions;
    fs::permissions(folder_ / from.filename(), fs::status(from).permissions(), no_permissions);
    return from.filename().string();
  }

 private:
  fs::path folder_;
  const Listener& listener_;
};

/// A few at a time, so that progress can be shown.
std::vector<kernel::Binary> compile(std::span<const kernel::Kernel> kernels, kernel::Toolchain& toolchain,
                                    const Workers& workers, const Listener& listener) {
  const size_t round = 16 * static_cast<size_t>(workers.count());
  std::vector<kernel::Binary> binaries;
  while (binaries.size() < kernels.size()) {
    const std::span rest = kernels.subspan(binaries.size());
    for (kernel::Binary& binary : toolchain.build(rest.first(std::min(round, rest.size())))) {
      binaries.push_back(std::move(binary));
    }
    if (listener.progress) listener.progress({.fraction = static_cast<double>(binaries.size()) / kernels.size()});
  }
  return binaries;
}

/// The page's files, if the target has a page and it is installed.
std::vector<fs::path> page_for(const target::Target& target, bool has_more_models, const Listener& listener) {
  if (target.architecture != target::Architecture::WebGpu) return {};
  std::vector<fs::path> page = page_files();
  if (!page.empty()) return page;
  constexpr std::string_view kFix = "Run `make web` in its source folder, or install its Debian package";
  if (has_more_models) fail(Fault::Environment, "this Sfumato has no web page, so it cannot make a site. {}.", kFix);
  listener.tell(Message::Kind::Warning,
                fmt::format("this Sfumato has no web page, so the package will not be a site. {}.", kFix));
  return {};
}

/// Writes a model's kernels and weights, and adds them to its manifest.
void write_contents(const checkpoint::Checkpoint& model, Manifest& manifest, const Writer& writer,
                    const std::function<std::vector<kernel::Binary>(std::span<const kernel::Kernel>)>& compile_all,
                    Workers& workers, const Dump& dump, const Listener& listener) {
  if (listener.progress) listener.progress({});
  const std::vector<kernel::Kernel> kernels = kernels_for(model, manifest, dump);
  const std::vector<kernel::Binary> binaries = compile_all(kernels);

  listener.tell(Message::Kind::Note, fmt::format("Writing the weights of {}...", manifest.model_name));
  manifest.kernel_file =
      writer.write("kernels.safetensors", [&](const auto& sink) { package::write_kernels(kernels, binaries, sink); });
  manifest.weight_files = {writer.write(
      "weights.safetensors", [&](const auto& sink) { package::write_weights(model, manifest, workers, sink); },
      manifest.target.architecture == target::Architecture::WebGpu ? kShardBytes : 0)};
}

}  // namespace

Built build_package(const Options& options, const fs::path& folder, const Listener& listener,
                    const Facilities& facilities, std::span<const std::string> more_models) {
  const auto start = std::chrono::steady_clock::now();
  if (!facilities.open_compiler) fail(Fault::Input, "this program has no compiler. Build packages with `sfumato`.");
  os::ThreadPool pool(thread_count(options.device));
  CancellableWorkers workers(pool, listener);

  // Whatever can be refused is, before a download.
  Manifest manifest{.made_by = std::string(version()),
                    .target = target_to_build(device_options_for(options), workers, listener, facilities)};
  if (!more_models.empty() && manifest.target.architecture != target::Architecture::WebGpu) {
    listener.tell(Message::Kind::Warning, "--model repeats only for a site (--target webgpu), so the last one counts.");
    Options last = options;
    last.model = more_models.back();
    return build_package(last, folder, listener, facilities);
  }
  manifest.precision = precision_for(manifest.target, options.precision);
  warn_if_lacking(manifest.target, options.precision, listener);
  manifest.binary_version = package::binary_version(manifest.target);
  const Dump dump = dump_into(options.dump, listener);
  const auto toolchain = facilities.open_compiler(manifest.target, workers, {.cache = kernel_cache(), .dump = dump});
  const std::vector<fs::path> runner = runner_files(manifest.target, listener);
  const std::vector<fs::path> page = page_for(manifest.target, !more_models.empty(), listener);
  check_replaceable(folder);
  os::AtomicFolder staging(folder);

  if (options.use_tuning) {
    manifest.tuning_records = read_tuning_records(manifest.target.name, std::nullopt, listener).winners();
  }

  // All are opened first, so that a fault in the last is not found minutes later.
  std::vector<checkpoint::Checkpoint> models;
  std::vector<Manifest> manifests(1 + more_models.size(), manifest);
  for (Manifest& each : manifests) {
    Options named = options;
    if (!models.empty()) named.model = more_models[models.size() - 1];
    const Options found = facilities.locate(named, listener);
    each.model = models.emplace_back(open_model(found, workers)).spec;
    each.model_name = model_name(named.model, found.model);
    each.weights = weights_to_hold(found, models.back(), each.precision, listener);
    each.version = package::format_for(each.weights);
  }

  const Writer root(staging.contents(), listener);
  std::vector<std::string>& other_files = manifests.front().other_files;
  for (const auto* files : {&runner, &page}) {
    for (const fs::path& file : *files) other_files.push_back(root.copy(file));
  }
  if (!page.empty()) other_files.emplace_back(kSiteManifestName);
  for (size_t index = 1; index < models.size(); ++index) other_files.push_back(subfolder_for(index));

  const auto compile_all = [&](auto kernels) { return compile(kernels, *toolchain, workers, listener); };
  for (size_t index = 0; index < models.size(); ++index) {
    const Writer writer(staging.contents() / subfolder_for(index), listener);
    write_contents(models[index], manifests[index], writer, compile_all, workers, dump, listener);
    writer.write_text(package::kManifestName, package::write_manifest(manifests[index]));
  }
  if (!page.empty()) root.write_text(kSiteManifestName, site_manifest(staging.contents(), manifests, listener));

  // Again, since that may have taken minutes.
  check_replaceable(folder);
  staging.commit();
  return {folder,
          std::move(manifests.front()),
          toolchain->counts().compiled,
          toolchain->counts().cached,
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
          !page.empty()};
}

}  // namespace sfumato::api
