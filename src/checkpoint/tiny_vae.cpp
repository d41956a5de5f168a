#include "checkpoint/tiny_vae.h"

#include <vector>

#include "base/ascii.h"
#include "base/error.h"
#include "checkpoint/family.h"
#include "checkpoint/identity.h"

namespace sfumato::checkpoint {
namespace {

using fmt::format;

constexpr int64_t kColours = 3;
constexpr size_t kMaxLevels = 7;

/// Either half is one numbered list of layers, in which those without weights have numbers too.
class LayerList {
 public:
  LayerList(PartReader& reader, std::string_view half) : reader_(reader), half_(half) {}

  void skip() { ++next_; }
  /// Whether the layer so many further on is a block.
  bool has_block(int64_t ahead) const { return reader_.has(name(ahead) + ".conv"); }
  int64_t inputs() const { return reader_.width({{name() + ".weight", 1}}); }
  int64_t outputs() const { return reader_.width({{name() + ".weight"}}); }

  void take_conv(int64_t in, int64_t out) {
    reader_.take_conv(name(), in, out);
    skip();
  }
  /// The one between two levels has no bias.
  void take_resampler(int64_t width) {
    reader_.take(name() + ".weight", {width, width, 3, 3});
    skip();
  }
  std::vector<int64_t> take_blocks(int64_t width) {
    std::vector<int64_t> widths;
    for (; has_block(0); skip()) {
      for (const int64_t conv : {0, 2, 4}) reader_.take_conv(format("{}.conv.{}", name(), conv), width, width);
      widths.push_back(width);
    }
    return widths;
  }

 private:
  std::string name(int64_t ahead = 0) const { return format("{}.layers.{}", half_, next_ + ahead); }

  PartReader& reader_;
  std::string_view half_;
  int64_t next_ = 0;
};

void read_decoder(LayerList layers, VaeSpec& spec) {
  const int64_t width = layers.outputs();
  spec.latent_channels = layers.inputs();
  layers.take_conv(spec.latent_channels, width);
  layers.skip();  // ReLU.
  spec.up = {layers.take_blocks(width)};
  while (layers.has_block(2) && spec.up.size() < kMaxLevels) {
    layers.skip();  // Upsampling.
    layers.take_resampler(width);
    spec.up.push_back(layers.take_blocks(width));
  }
  layers.take_conv(width, kColours);
}

void read_encoder(LayerList layers, VaeSpec& spec) {
  const int64_t width = layers.outputs();
  layers.take_conv(kColours, width);
  spec.down = {layers.take_blocks(width)};
  while (spec.down.size() < spec.up.size()) {
    layers.take_resampler(width);
    spec.down.push_back(layers.take_blocks(width));
  }
  layers.take_conv(width, spec.latent_channels);
}

std::string doubt_about(const std::string& path, const ModelSpec& model, std::string_view flag) {
  const std::string name = ascii_lower(path);
  const size_t at = name.rfind("taesd");
  const bool wants_xl = model.family.starts_with(name_of(Family::Sdxl));
  if (at == std::string::npos || (name.find("xl", at) != std::string::npos) == wants_xl) return "";
  return format("{}: by its name, {} is for {}, so this {} model's colours will be wrong. Use {}.", flag, path,
                wants_xl ? "SD 1.x and 2.x" : "SDXL", model.family, wants_xl ? "taesdxl" : "taesd");
}

}  // namespace

std::optional<Naming> find_tiny_vae(const formats::StoredTensors& tensors) {
  for (const char* prefix : {"", "first_stage_model.", "vae."}) {
    if (tensors.contains(format("{}decoder.layers.2.conv.0.weight", prefix))) return Naming(prefix);
  }
  Naming naming("");
  for (const std::string_view decoder : {"", "decoder.", "taesd_decoder."}) {
    if (!tensors.contains(format("{}1.weight", decoder)) || !tensors.contains(format("{}3.conv.0.weight", decoder))) {
      continue;
    }
    // The original counts the decoder's clamp as a layer.
    for (int64_t layer = 0; layer < kMaxListLength; ++layer) {
      naming.rename(format("decoder.layers.{}", layer), format("{}{}", decoder, layer + 1));
    }
    naming.rename("encoder.layers", decoder.starts_with("taesd") ? "taesd_encoder" : "encoder");
    return naming;
  }
  return std::nullopt;
}

VaeSpec read_tiny_vae(PartReader& reader, const Config& config, Verdict& verdict) {
  config.require({{"act_fn", "relu"},
                  {"upsample_fn", "nearest"},
                  {"upsampling_scaling_factor", "2"},
                  {"scaling_factor", "1"},
                  {"shift_factor", "0"}},
                 verdict);
  // It was trained on the denoiser's own latents.
  VaeSpec spec{.latent_scale = {1, {Evidence::Convention, "the tiny autoencoder's convention"}}, .is_tiny = true};
  read_decoder({reader, "decoder"}, spec);
  if (reader.has("encoder.layers")) read_encoder({reader, "encoder"}, spec);
  reader.refuse_leftovers("");
  return spec;
}

TinyVae open_tiny_vae(const Files& files, const std::string& path, const ModelSpec& model, std::string_view flag) {
  const Part part = find_vae_source(files, path);
  if (!find_tiny_vae(part.archive->tensors)) {
    fail(Fault::Input, "{}: {} is {}, not TAESD's decoder. Give a taesd_decoder file, or diffusers' folder of TAESD.",
         flag, path, describe_fragment(*part.archive));
  }

  auto tensors = std::make_shared<TensorViews>();
  Verdict verdict;
  PartReader reader("vae", part, *tensors, verdict);
  VaeSpec spec = read_tiny_vae(reader, part.config, verdict);
  if (spec.latent_channels != model.vae.latent_channels ||
      (verdict.problem().empty() && spec.factor() != model.vae.factor())) {
    fail(Fault::Input,
         "{}: {} decodes {} channels to {} times the size, but this model needs {} and {}. Give the TAESD for {}.",
         flag, path, spec.latent_channels, spec.factor(), model.vae.latent_channels, model.vae.factor(), model.family);
  }
  if (!verdict.problem().empty()) fail(Fault::Input, "{}: {}", flag, verdict.problem());
  return {std::move(spec), std::move(tensors), doubt_about(path, model, flag)};
}

}  // namespace sfumato::checkpoint
