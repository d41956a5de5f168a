#include "api/inspect.h"

#include <fmt/ranges.h>

#include <set>

#include "adapters/description.h"
#include "adapters/family.h"
#include "adapters/folder.h"
#include "api/host_files.h"
#include "api/model_files.h"
#include "base/error.h"
#include "formats/safetensors.h"
#include "image/file.h"

namespace sfumato::api {
namespace {

std::string head_counts(const checkpoint::UNetSpec& unet) {
  std::set<int64_t> counts;
  const auto add = [&](const checkpoint::UNetLevel& level) {
    for (const checkpoint::UNetLayer& layer : level) {
      if (layer.depth > 0) counts.insert(layer.heads);
    }
  };
  for (const checkpoint::UNetLevel& level : unet.down) add(level);
  add(unet.middle);
  return fmt::format("{}", fmt::join(counts, ", "));
}

void add_adapter(const HostFiles& files, const std::string& path, Description& description) {
  try {
    const adapters::Adapter adapter = adapters::open_adapter(files, path);
    description.family = adapters::family_of(adapter);
    description.details = adapters::details_of(adapter);
  } catch (const Error& error) {
    if (error.fault() != Fault::Input) throw;
    description.problem = error.what();
  }
}

}  // namespace

std::variant<Description, ImageDescription> inspect(const std::string& name, const Listener& listener,
                                                    const Facilities& facilities) {
  const std::string path = facilities.locate({.model = name}, listener).model;
  if (const auto package = package_at(path)) return package->describe();
  const HostFiles files;
  if (files.kind(path) == HostFiles::Kind::File) {
    if (const auto file = files.open(path); image::format_of(*file)) {
      const image::Picture picture = image::read_picture(*file, image::Pixels::Skip);
      return ImageDescription{static_cast<int>(picture.image.width), static_cast<int>(picture.image.height),
                              picture.parameters, name_of(picture.format)};
    }
  }
  const std::string described = adapters::file_in(files, path).value_or(path);
  Description description = checkpoint::describe(files, described);
  if (description.kind == checkpoint::Kind::Lora) add_adapter(files, described, description);
  return description;
}

std::optional<PackageDescription> inspect_package(const std::string& name) {
  const std::optional<package::Package> package = package_at(name);
  if (!package) return std::nullopt;
  const size_t kernels = formats::read_safetensors(package->open(package->manifest().kernel_file)).tensors.size();
  return PackageDescription{package->manifest(), package->describe(), static_cast<int>(kernels)};
}

std::vector<KnownFact> facts_of(const checkpoint::ModelSpec& spec) {
  std::vector<KnownFact> facts;
  const auto add = [&](std::string name, const auto& value, const checkpoint::Reason& reason) {
    facts.push_back({std::move(name), fmt::format("{}", value), reason});
  };
  add("prediction", name_of(spec.prediction.value), spec.prediction.reason);
  add("native_size", spec.native_size.value, spec.native_size.reason);
  if (spec.preset.value != Preset::None) add("preset", name_of(spec.preset.value), spec.preset.reason);
  add("unet_heads", head_counts(spec.unet), spec.unet.heads_reason);
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) {
    add(encoder.name + "_heads", encoder.heads.value, encoder.heads.reason);
    add(encoder.name + "_activation", name_of(encoder.activation.value), encoder.activation.reason);
  }
  if (!spec.vae.up.empty()) add("latent_scale", spec.vae.latent_scale.value, spec.vae.latent_scale.reason);
  if (spec.scheduler)
    add("scheduler", spec.scheduler->class_name, {checkpoint::Evidence::Config, spec.scheduler->file});
  return facts;
}

}  // namespace sfumato::api
