#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/ascii.h"
#include "formats/json.h"
#include "pipeline/names.h"
#include "pipeline/record.h"
#include "pipeline/upscaler_names.h"

namespace sfumato::pipeline {
namespace {

using Choices = std::initializer_list<std::string_view>;

template <typename Integer>
std::optional<Integer> whole_number(std::string_view text) {
  Integer value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// Settings that are crossed off as they are understood. Names and choices are in any letter case.
class Line {
 public:
  explicit Line(formats::NamedValues values) : values_(std::move(values)) {}

  bool has(std::string_view name) { return find(name) != values_.end(); }
  const formats::NamedValues& rest() const { return values_; }

  /// `read` gives an optional, and nothing for a value that it cannot use.
  template <typename Read>
  auto take(std::string_view name, const Read& read) {
    const auto found = find(name);
    decltype(read(found->second)) value;
    if (found != values_.end()) value = read(found->second);
    if (value) values_.erase(found);
    return value;
  }

  std::string text(std::string_view name) {
    return take(name, [](const std::string& text) { return std::optional(text); }).value_or("");
  }

  Source source(const std::string& name) { return {text(name), text(name + " hash")}; }

  std::optional<double> number(std::string_view name, double least, double most) {
    return take(name, [&](std::string_view text) {
      const std::optional<double> value = formats::parse_number(text);
      return value >= least && value <= most ? value : std::nullopt;
    });
  }

  std::optional<int64_t> integer(std::string_view name, int64_t least, int64_t most) {
    return take(name, [&](std::string_view text) {
      const std::optional<int64_t> value = whole_number<int64_t>(text);
      return value >= least && value <= most ? value : std::nullopt;
    });
  }

  std::optional<std::array<int64_t, 2>> size(std::string_view name, int64_t least) {
    return take(name, [&](std::string_view text) -> std::optional<std::array<int64_t, 2>> {
      const size_t cross = text.find('x');
      if (cross == std::string_view::npos) return std::nullopt;
      const std::array sides{whole_number<int64_t>(text.substr(0, cross)).value_or(-1),
                             whole_number<int64_t>(text.substr(cross + 1)).value_or(-1)};
      const auto [shorter, longer] = std::ranges::minmax(sides);
      return shorter >= least && longer > 0 && longer <= kMaxImageSide ? std::optional(sides) : std::nullopt;
    });
  }

  /// Which of these, all in lower case, it is. Empty if none.
  std::string choice(std::string_view name, Choices choices) {
    const auto among_choices = [&](const std::string& text) {
      return std::ranges::count(choices, ascii_lower(text)) > 0 ? std::optional(ascii_lower(text)) : std::nullopt;
    };
    return take(name, among_choices).value_or("");
  }

  /// For those that say nothing about the pixels.
  void pass_over(Choices names) {
    for (const std::string_view name : names) text(name);
  }

 private:
  formats::NamedValues::iterator find(std::string_view name) {
    const std::string wanted = ascii_lower(std::string(name));
    return std::ranges::find_if(values_, [&](const auto& value) { return ascii_lower(value.first) == wanted; });
  }

  formats::NamedValues values_;
};

class Reader {
 public:
  explicit Reader(const formats::Parameters& parameters) : line_(parameters.settings) {
    request_.prompt = parameters.prompt;
    if (!parameters.negative_prompt.empty()) request_.negative_prompt = parameters.negative_prompt;
  }

  Record read() && {
    constexpr std::string_view kOurs = "Sfumato ";
    if (const std::string version = line_.text("Version"); version.starts_with(kOurs)) {
      provenance_.version = version.substr(kOurs.size());
    }
    read_model();
    read_prompt_settings();
    read_sampler();
    read_sampling();
    read_hires();
    read_init_image();
    for (int index = 0; index < kMaxControls; ++index) read_control(fmt::format("ControlNet {}", index));
    read_refiner();

    line_.pass_over({"VAE hash", "Lora hashes", "Hashes", "Batch size", "Batch pos", "User", "Created Date",
                     "Civitai resources", "Civitai metadata", "Template", "Negative Template", "Styles"});
    line_.choice("Emphasis", {"original"});
    line_.choice("Masked content", {"original"});
    line_.choice("Conditional mask weight", {"1", "1.0"});
    line_.choice("Noise multiplier", {"1", "1.0"});
    record_.unhonoured.insert(record_.unhonoured.begin(), line_.rest().begin(), line_.rest().end());
    return std::move(record_);
  }

 private:
  bool is_ours() const { return !provenance_.version.empty(); }

  /// AUTOMATIC1111 puts a hash after some: "canny [d14c016b]".
  std::string file_name(const std::string& written) const {
    return !is_ours() && written.ends_with(']') ? written.substr(0, written.rfind(" [")) : written;
  }

  void read_model() {
    provenance_.fingerprints = formats::parse_named_values(line_.text("Fingerprints"));
    provenance_.model = line_.text("Model");
    if (line_.has("Model hash")) provenance_.model_hash = line_.text("Model hash");
    if (line_.has("VAE")) provenance_.vae = line_.text("VAE");
    provenance_.unet = line_.text("UNet");
    provenance_.text_encoder = line_.text("Text encoder");
    provenance_.text_encoder_2 = line_.text("Text encoder 2");
    if (const std::string prediction = line_.choice("Prediction", {"eps", "v"}); !prediction.empty()) {
      provenance_.prediction = prediction == "v" ? checkpoint::Prediction::Velocity : checkpoint::Prediction::Epsilon;
    }
    provenance_.zero_terminal_snr =
        line_.choice("Noise Schedule", {"zero terminal snr", "default"}).starts_with("zero");
    provenance_.precision = line_.choice("Precision", {"f32", "bf16", "int8"});
    provenance_.weights = line_.choice("Weights", {"f32", "f16", "bf16", "q8", "q4"});
    if (line_.choice("VAE Decoder", {"taesd", "full"}) == "taesd") {
      provenance_.tiny_vae = line_.has("TAESD") ? line_.text("TAESD") : "TAESD";
    }
  }

  void read_prompt_settings() {
    constexpr int64_t kDeepestEncoder = 32;
    request_.clip_skip = line_.integer("Clip skip", 1, kDeepestEncoder);
    if (!line_.choice("Empty negative prompt", {"true"}).empty() && !request_.negative_prompt)
      request_.negative_prompt = "";
    const std::string syntax = line_.choice("Prompt syntax", {"literal", "a1111"});
    request_.literal_prompt = syntax == "literal";
    record_.predates_prompt_syntax = syntax.empty() && is_ours();
    for (const auto& [name, hash] : formats::parse_named_values(line_.text("TI hashes")))
      record_.embeddings.push_back(name);
    for (int index = 0; line_.has(fmt::format("Embedding {}", index)); ++index) {
      record_.embeddings.push_back(line_.text(fmt::format("Embedding {}", index)));
    }
    record_.lora_tags = line_.text("Loras");
  }

  void read_sampler() {
    if (const auto choice = line_.take("Sampler", find_sampler)) {
      request_.sampler = choice->sampler;
      request_.schedule = choice->schedule;
    }
    const Sampler sampler = request_.sampler.value_or(Sampler::DpmPlusPlus2M);
    const auto if_it_suits = [&](std::optional<Schedule> schedule) {
      return schedule && (is_evenly_timed(*schedule) || !has_fixed_stride(sampler)) ? schedule : std::nullopt;
    };
    request_.schedule = if_it_suits(request_.schedule);
    line_.choice("Schedule type", {"automatic"});
    const auto stated =
        line_.take("Schedule type", [&](std::string_view text) { return if_it_suits(find_schedule(text)); });
    if (stated) request_.schedule = stated;
    // AUTOMATIC1111 names any other than these, which are not our defaults.
    if (!request_.schedule && request_.sampler && !is_for_distilled_models(sampler)) {
      request_.schedule = has_fixed_stride(sampler) ? Schedule::Leading : Schedule::Linspace;
    }
    request_.eta = line_.number(sampler == Sampler::Ddim ? "Eta DDIM" : "Eta", 0, 1);
  }

  void read_sampling() {
    request_.steps = line_.integer("Steps", 1, kMaxSteps);
    request_.guidance = line_.number("CFG scale", 0, kMaxGuidance);
    request_.guidance_rescale = line_.number(line_.has("CFG Rescale") ? "CFG Rescale" : "CFG Rescale phi", 0, 1);
    if (const auto size = line_.size("Size", 1)) {
      request_.width = size->front();
      request_.height = size->back();
    }
    record_.seed = line_.take("Seed", whole_number<uint64_t>);
    request_.seed = record_.seed.value_or(0);
    request_.rng = line_.choice("RNG", {"cpu", "gpu", "nv", "cuda"}) == "cpu" ? Rng::Cpu : Rng::Cuda;
  }

  void read_hires() {
    if (!line_.has("Hires upscale") && !line_.has("Hires resize")) return;
    Hires& hires = request_.hires.emplace();
    hires.scale = line_.number("Hires upscale", 1, kMaxHiresScale).value_or(hires.scale);
    if (const auto size = line_.size("Hires resize", 0)) {
      if (size->front() > 0) hires.width = size->front();
      if (size->back() > 0) hires.height = size->back();
    }
    hires.steps = line_.integer("Hires steps", 1, kMaxSteps);
    const char* strength = line_.has("Hires strength") ? "Hires strength" : "Denoising strength";
    hires.strength = line_.number(strength, 0, 1).value_or(hires.strength);
    if (const std::string name = line_.text("Hires upscaler"); !name.empty() && !choose_upscaler(name, hires)) {
      // The nearest there is, until the network is found.
      hires.upscaler = Hires::Upscaler::Lanczos;
      provenance_.upscaler = name;
    }
  }

  void read_init_image() {
    request_.strength = line_.number("Denoising strength", 0, 1);
    provenance_.init_image = line_.source("Init image");
    if (!std::ranges::any_of(Choices{"Mask", "Mask mode", "Mask blur", "Inpaint area"},
                             [&](std::string_view name) { return line_.has(name); })) {
      return;
    }
    provenance_.mask = line_.source("Mask");
    Mask& mask = request_.mask.emplace();
    mask.invert = line_.choice("Mask mode", {"inpaint masked", "inpaint not masked"}) == "inpaint not masked";
    mask.blur = line_.number("Mask blur", 0, kMaxMaskBlur).value_or(0);
    mask.only_masked = line_.choice("Inpaint area", {"whole picture", "only masked"}) == "only masked";
    mask.padding = line_.integer("Masked area padding", 0, kMaxImageSide).value_or(mask.padding);
  }

  void read_control(const std::string& name) {
    constexpr double kSteepestEdge = 2040;
    if (!line_.has(name)) return;
    Line unit(formats::parse_named_values(line_.text(name)));
    Control& control = request_.controls.emplace_back();
    provenance_.controls.push_back({file_name(unit.text("Model")), unit.source("Image")});
    control.strength = unit.number("Weight", 0, kMaxControlStrength).value_or(control.strength);
    control.start = unit.number("Guidance Start", 0, 1).value_or(control.start);
    control.end = unit.number("Guidance End", control.start, 1).value_or(control.end);
    if (unit.choice("Module", {"none", "canny"}) == "canny") {
      Canny& canny = control.canny.emplace();
      canny.low = unit.number("Threshold A", 0, kSteepestEdge).value_or(canny.low);
      canny.high = unit.number("Threshold B", 0, kSteepestEdge).value_or(canny.high);
    }
    unit.pass_over({"Low Vram", "Save Detected Map", "Pixel Perfect", "Processor Res", "Threshold A", "Threshold B"});
    unit.choice("Control Mode", {"balanced"});
    unit.choice("Resize Mode", {"just resize"});
    unit.choice("Hr Option", {"both"});
    for (const auto& [setting, value] : unit.rest())
      record_.unhonoured.emplace_back(fmt::format("{} {}", name, setting), value);
  }

  void read_refiner() {
    if (!line_.has("Refiner")) return;
    provenance_.refiner = file_name(line_.text("Refiner"));
    Refiner& refiner = request_.refiner.emplace();
    refiner.strength = line_.number("Refiner strength", 0, 1);
    if (!refiner.strength) refiner.switch_at = line_.number("Refiner switch at", 0, 1);
  }

  Line line_;
  Record record_;
  Request& request_ = record_.request;
  Provenance& provenance_ = record_.provenance;
};

}  // namespace

Record read_record(const formats::Parameters& parameters) { return Reader(parameters).read(); }

}  // namespace sfumato::pipeline
