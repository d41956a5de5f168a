#include "checkpoint/upscaler.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "checkpoint/identity.h"
#include "checkpoint/part_reader.h"
#include "formats/tensor_file.h"

namespace sfumato::checkpoint {
namespace {

using fmt::format;
using formats::StoredTensors;

constexpr std::string_view kEsrgan = "ESRGAN";
constexpr int64_t kColours = 3;
constexpr int64_t kMaxDoublings = 3;
/// In each block, and in each of those.
constexpr int64_t kDenseBlocks = 3;
constexpr int64_t kDenseLayers = 5;

/// What each of the three programs that write these files calls the first dense layer's filter.
constexpr std::string_view kRealEsrganMark = "body.0.rdb1.conv1.weight";
constexpr std::string_view kBsrganMark = "RRDB_trunk.0.RDB1.conv1.weight";
constexpr std::string_view kOldMark = "model.1.sub.0.RDB1.conv1.0.weight";

struct Architecture {
  /// The end of a tensor's name.
  std::string_view mark;
  std::string_view name;
};

// Where one has another's mark too, it comes first.
constexpr std::array kArchitectures = std::to_array<Architecture>({
    {"RDB1.conv1x1.weight", "ESRGAN+"},
    {kRealEsrganMark, kEsrgan},
    {kBsrganMark, kEsrgan},
    {kOldMark, kEsrgan},
    {"relative_position_index_SA", "HAT"},
    {"layers.0.residual_group.blocks.0.norm1.weight", "SwinIR"},
    {"before_RG.1.weight", "DAT"},
    {"block_1.c1_r.sk.weight", "SPAN"},
    {"m_tail.0.weight", "SCUNet"},
    {"residual_layer.0.layer.0.fn.0.weight", "OmniSR"},
    {"feats.1.refine.weight", "PLKSR"},
    {"stylegan_decoder.style_mlp.1.weight", "GFPGAN"},
    {"body.1.weight", "SRVGGNetCompact"},
});

/// What comes before `mark` in a tensor's name. Training leaves two copies of the weights, and the averaged one is
/// best.
std::optional<std::string> prefix_of(const StoredTensors& tensors, std::string_view mark) {
  if (tensors.contains(format("params_ema.{}", mark))) return "params_ema.";
  const std::string ending = format(".{}", mark);
  for (const auto& [name, tensor] : tensors) {
    if (name == mark || name.ends_with(ending)) return name.substr(0, name.size() - mark.size());
  }
  return std::nullopt;
}

void spell_blocks(Naming& naming, int64_t blocks, std::string_view trunk, std::string_view ending) {
  for (int64_t block = 0; block < blocks; ++block) {
    naming.rename(format("body.{}", block), format("{}.{}", trunk, block));
    for (int64_t dense = 1; dense <= kDenseBlocks; ++dense) {
      for (int64_t layer = 1; layer <= kDenseLayers; ++layer) {
        naming.rename(format("body.{}.rdb{}.conv{}", block, dense, layer),
                      format("{}.{}.RDB{}.conv{}{}", trunk, block, dense, layer, ending));
      }
    }
  }
}

/// How many modules there are from `list.0<suffix>` on.
int64_t length_of(const StoredTensors& tensors, const std::string& list, std::string_view suffix) {
  int64_t length = 0;
  while (length < kMaxListLength && has_prefix(tensors, format("{}.{}{}.", list, length, suffix))) ++length;
  return length;
}

Naming bsrgan_naming(const StoredTensors& tensors, const std::string& prefix) {
  Naming naming(prefix);
  spell_blocks(naming, length_of(tensors, prefix + "RRDB_trunk", ""), "RRDB_trunk", "");
  naming.rename("conv_body", "trunk_conv");
  for (int64_t up = 1; up <= kMaxDoublings; ++up) naming.rename(format("conv_up{}", up), format("upconv{}", up));
  naming.rename("conv_hr", "HRconv");
  return naming;
}

/// The first release numbers its layers straight through: three for each doubling, and three at the end.
Naming old_naming(const StoredTensors& tensors, const std::string& prefix) {
  Naming naming(prefix);
  const int64_t blocks = length_of(tensors, prefix + "model.1.sub", ".RDB1");
  naming.rename("conv_first", "model.0");
  spell_blocks(naming, blocks, "model.1.sub", ".0");
  naming.rename("conv_body", format("model.1.sub.{}", blocks));
  int64_t doublings = 0;
  while (has_prefix(tensors, format("{}model.{}.", prefix, 3 * doublings + 3))) {
    ++doublings;
    naming.rename(format("conv_up{}", doublings), format("model.{}", 3 * doublings));
  }
  naming.rename("conv_hr", format("model.{}", 3 * doublings + 2));
  naming.rename("conv_last", format("model.{}", 3 * doublings + 4));
  return naming;
}

Naming esrgan_naming(const StoredTensors& tensors) {
  if (const auto prefix = prefix_of(tensors, kOldMark)) return old_naming(tensors, *prefix);
  if (const auto prefix = prefix_of(tensors, kBsrganMark)) return bsrgan_naming(tensors, *prefix);
  return Naming(prefix_of(tensors, kRealEsrganMark).value_or(""));
}

void take_dense_block(PartReader& reader, const std::string& block, int64_t width, int64_t growth) {
  for (int64_t layer = 1; layer <= kDenseLayers; ++layer) {
    reader.take_conv(format("{}.conv{}", block, layer), width + (layer - 1) * growth,
                     layer < kDenseLayers ? growth : width);
  }
}

UpscalerSpec read_esrgan(PartReader& reader, const std::string& file, Verdict& verdict) {
  UpscalerSpec spec{.blocks = reader.count("body")};
  while (spec.doublings < kMaxDoublings && reader.has(format("conv_up{}", spec.doublings + 1))) ++spec.doublings;
  const int64_t in = reader.width({{"conv_first.weight", 1}});
  const int64_t out = reader.width({{"conv_last.weight"}});
  while (kColours * spec.cell * spec.cell < in && spec.cell < spec.enlarged_cell()) spec.cell *= 2;
  if (in > 0 && out > 0 && (in != kColours * spec.cell * spec.cell || out != kColours)) {
    verdict.refuse("{} is an ESRGAN from {} channels to {}. Use one that is for RGB pictures.", file, in, out);
  }

  const int64_t width = reader.width({{"conv_first.weight"}, {"conv_body.weight"}, {"conv_hr.weight"}});
  const int64_t growth =
      reader.width({{"body.0.rdb1.conv1.weight"}, {"body.0.rdb1.conv2.weight"}, {"body.0.rdb1.conv3.weight"}});
  reader.take_conv("conv_first", in, width);
  for (int64_t block = 0; block < spec.blocks; ++block) {
    for (int64_t dense = 1; dense <= kDenseBlocks; ++dense) {
      take_dense_block(reader, format("body.{}.rdb{}", block, dense), width, growth);
    }
  }
  reader.take_conv("conv_body", width, width);
  for (int64_t up = 1; up <= spec.doublings; ++up) reader.take_conv(format("conv_up{}", up), width, width);
  reader.take_conv("conv_hr", width, width);
  reader.take_conv("conv_last", width, kColours);
  reader.refuse_leftovers("");
  return spec;
}

Upscaler read_upscaler(const std::shared_ptr<const formats::Archive>& archive, Verdict& verdict) {
  const std::string_view architecture = upscaler_architecture(archive->tensors);
  if (architecture != kEsrgan) {
    verdict.refuse(
        "{} is {}. Use an ESRGAN or Real-ESRGAN file of the RRDB kind, such as RealESRGAN_x4plus.pth.", archive->name,
        architecture.empty() ? format("{}, not an upscaler", describe_fragment(*archive))
                             : format("a network of the architecture {}, which is not supported yet", architecture));
    return {};
  }
  auto tensors = std::make_shared<TensorViews>();
  const Part part{archive, esrgan_naming(archive->tensors)};
  PartReader reader("upscaler", part, *tensors, verdict);
  return {read_esrgan(reader, archive->name, verdict), tensors};
}

}  // namespace

std::string_view upscaler_architecture(const StoredTensors& tensors) {
  const auto found = std::ranges::find_if(
      kArchitectures, [&](const Architecture& each) { return prefix_of(tensors, each.mark).has_value(); });
  return found == kArchitectures.end() ? "" : found->name;
}

Upscaler open_upscaler(const Files& files, const std::string& path) {
  if (files.kind(path) != Files::Kind::File) {
    fail(Fault::Input, "--upscaler: {} is not a file. Give latent, lanczos, or the path of an ESRGAN file.", path);
  }
  Verdict verdict;
  Upscaler upscaler =
      read_upscaler(std::make_shared<formats::Archive>(formats::read_tensor_file(files.open(path))), verdict);
  if (!verdict.problem().empty()) fail(Fault::Input, "--upscaler: {}", verdict.problem());
  return upscaler;
}

std::vector<Detail> upscaler_details(const std::shared_ptr<const formats::Archive>& archive) {
  Verdict verdict;
  const UpscalerSpec spec = read_upscaler(archive, verdict).spec;
  const Detail architecture{"architecture", std::string(upscaler_architecture(archive->tensors))};
  if (!verdict.problem().empty()) return {architecture, {"unusable", verdict.problem()}};
  return {architecture, {"scale", std::to_string(spec.scale())}, {"blocks", std::to_string(spec.blocks)}};
}

}  // namespace sfumato::checkpoint
