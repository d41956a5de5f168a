#include "checkpoint/description.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "checkpoint/controlnet.h"
#include "checkpoint/embedding.h"
#include "checkpoint/reading.h"
#include "checkpoint/upscaler.h"
#include "formats/quantised.h"

namespace sfumato::checkpoint {
namespace {

/// Adds up tensors by part, with the usual parts first.
class Tally {
 public:
  Tally() {
    for (const char* part : {"unet", "transformer", kTextEncoderNames[0], kTextEncoderNames[1], "vae", "ema"}) {
      totals_for(part);
    }
  }

  void add(std::string_view part, const TensorInfo& tensor) {
    Totals& totals = totals_for(part);
    const auto parameters = static_cast<int64_t>(formats::byte_count(tensor) / size_of(tensor.dtype));
    totals.summary.tensors += 1;
    totals.summary.parameters += parameters;
    totals.summary.bytes += formats::stored_bytes(tensor);
    totals.by_type[{tensor.dtype, tensor.blocks}] += parameters;
  }

  std::vector<PartSummary> finish() && {
    std::vector<PartSummary> parts;
    for (Totals& totals : totals_) {
      if (totals.summary.tensors == 0) continue;
      std::vector<Type> types;
      types.reserve(totals.by_type.size());
      for (const auto& [type, parameters] : totals.by_type) types.push_back(type);
      std::ranges::sort(types, {}, [&](const Type& type) { return std::pair(-totals.by_type[type], type); });
      PartSummary& part = parts.emplace_back(std::move(totals.summary));
      for (const auto& [dtype, blocks] : types) {
        if (std::ranges::count(part.dtypes, dtype) == 0) part.dtypes.push_back(dtype);
        part.stored_types.push_back(ascii_lower(std::string(blocks ? layout_of(*blocks).name : name_of(dtype))));
      }
    }
    return parts;
  }

 private:
  using Type = std::pair<DType, std::optional<BlockType>>;
  struct Totals {
    PartSummary summary;
    std::map<Type, int64_t> by_type;
  };

  Totals& totals_for(std::string_view part) {
    const auto found = std::ranges::find_if(totals_, [&](const Totals& totals) { return totals.summary.name == part; });
    return found != totals_.end() ? *found : totals_.emplace_back(Totals{{.name = std::string(part)}});
  }

  std::vector<Totals> totals_;
};

std::string_view part_in_single_file(const Reading& reading, std::string_view tensor) {
  if (reading.identity.kind != Kind::Model) return name_of(reading.identity.kind);
  const Sources& sources = reading.sources;
  const auto holds = [&](const Part& part) {
    return part.found() && part.archive == sources.main && tensor.starts_with(part.naming->prefix());
  };
  if (tensor.starts_with("model_ema.")) return "ema";
  // The second's prefix may start with the first's.
  if (holds(sources.text_encoders[1])) return kTextEncoderNames[1];
  if (holds(sources.text_encoders[0])) return kTextEncoderNames[0];
  if (holds(sources.vae)) return "vae";
  if (sources.unet.found()) return holds(sources.unet) ? "unet" : "other";
  return tensor.starts_with("text_encoders.") ? kTextEncoderNames[0] : "transformer";
}

std::vector<PartSummary> summarize(const Reading& reading) {
  Tally tally;
  const auto add = [&](std::string_view part, std::string_view name, const formats::StoredTensor& tensor) {
    tally.add(name.ends_with("position_ids") ? "other" : part, tensor.info);
  };
  for (const auto& [part, archive] : reading.sources.subfolders) {
    for (const auto& [name, tensor] : archive->tensors) add(part, name, tensor);
  }
  if (!reading.sources.is_pipeline_folder) {
    for (const auto& [name, tensor] : reading.sources.main->tensors)
      add(part_in_single_file(reading, name), name, tensor);
  }
  return std::move(tally).finish();
}

void describe_controlnet(const Sources& sources, Description& description) {
  const ControlNetReading reading = read_controlnet_in(sources, "controlnet");
  if (reading.spec) {
    description.family = name_of(reading.family);
    description.details.push_back({"residuals", std::to_string(reading.spec->copy.skip_widths().size() + 1)});
  }
  if (!reading.verdict.problem().empty()) description.details.push_back({"cannot_control", reading.verdict.problem()});
}

/// A line for each kind of file of which there is more to say.
void add_details(const Reading& reading, Description& description) {
  if (reading.spec) description.details = details_of(*reading.spec);
  if (description.kind == Kind::ControlNet) describe_controlnet(reading.sources, description);
  if (description.kind == Kind::Upscaler) description.details = upscaler_details(reading.sources.main);
  if (description.kind == Kind::Embedding) description.details = details_of_embedding(*reading.sources.main);
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::array kNames{"model",     "lora",    "controlnet", "vae",           "text-encoder",
                              "embedding", "unknown", "upscaler",   "safety-checker"};
  return kNames[static_cast<size_t>(kind)];
}

std::vector<PartSummary> summarize_by_prefix(const formats::StoredTensors& tensors) {
  Tally tally;
  for (const auto& [name, tensor] : tensors) tally.add(name.substr(0, name.find('.')), tensor.info);
  return std::move(tally).finish();
}

std::vector<Detail> details_of(const ModelSpec& spec) {
  std::vector<Detail> details;
  const auto add_if = [&](bool holds, const char* name, std::string value) {
    if (holds) details.push_back({name, std::move(value)});
  };
  add_if(spec.unet.inpaints(), "inpainting", "yes: the UNet takes a mask");
  add_if(spec.unet.guidance_features > 0, "guidance", "an input of the UNet, so there is no negative pass");
  add_if(spec.unet.takes_aesthetic_score, "refiner", "yes: give it to --refiner, or draw over a picture");
  add_if(spec.preset_steps.has_value(), "preset_steps",
         fmt::format("{}, from the model's name", spec.preset_steps.value_or(0)));
  add_if(spec.noise.value.zero_terminal_snr, "zero_terminal_snr", "yes, from " + spec.noise.reason.source);
  add_if(!spec.vae.up.empty() && !spec.vae.has_encoder(), "vae_encoder", "none that works: text to image only");
  add_if(spec.vae.is_tiny, "tiny_vae", "yes: the VAE is TAESD");
  add_if(spec.safety_checker.has_value(), "safety_checker", "yes: --no-safety-checker turns it off");
  add_if(spec.lacks_safety_checker, "safety_checker", "named, but its weights are missing");
  return details;
}

Description describe(const Files& files, const std::string& path, const Overrides& overrides) {
  const Reading reading = read_model(files, path, overrides);
  const bool is_file = reading.sources.main && files.kind(path) != Files::Kind::Folder;
  Description description{.kind = reading.identity.kind,
                          .format = std::string(is_file ? reading.sources.main->format : "diffusers"),
                          .family = reading.identity.label,
                          .parts = summarize(reading),
                          .metadata = reading.sources.main ? reading.sources.main->metadata : formats::Metadata(),
                          .spec = reading.spec,
                          .problem = reading.verdict.problem()};
  add_details(reading, description);
  return description;
}

}  // namespace sfumato::checkpoint
