#include "api/repeat.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "adapters/folder.h"
#include "adapters/tags.h"
#include "api/gather.h"
#include "base/ascii.h"
#include "base/error.h"
#include "formats/json.h"
#include "image/file.h"
#include "os/file.h"

namespace sfumato::api {

Original read_original(const std::filesystem::path& path, const Listener& listener) {
  const std::string text = ascii_lower(path.extension().string()) == ".txt"
                               ? read_text(path, listener)
                               : image::read_picture(*os::open_file(path), image::Pixels::Skip).parameters.value_or("");
  const formats::Parameters parameters = formats::parse_parameters(text);
  // A JSON comment, as other tools write, also has colons and commas.
  if (std::ranges::count(parameters.settings, "Steps", &formats::NamedValues::value_type::first) == 0) {
    fail(
        Fault::Input,
        "--from {} has no parameters text, as Sfumato and AUTOMATIC1111 write. ComfyUI's workflows are not read. "
        "Editors and web sites remove the text, so use the original file. To draw over this picture, use --init-image.",
        path.string());
  }
  return {path, pipeline::read_record(parameters)};
}

void adopt_settings(const Original& original, Options& options, Request& request) {
  const pipeline::Provenance& provenance = original.record.provenance;
  request = original.record.request;
  if (!provenance.upscaler.empty()) request.hires->upscaler = pipeline::Hires::Upscaler::Network;
  options.overrides.prediction = provenance.prediction;
  if (provenance.zero_terminal_snr) options.overrides.zero_terminal_snr = true;
  for (const Precision precision : {Precision::Single, Precision::BrainFloat, Precision::Integer}) {
    if (provenance.precision == flag_value(precision)) options.precision = precision;
  }
  for (const DType type : {DType::F32, DType::F16, DType::BF16, DType::Q8, DType::Q4}) {
    if (provenance.weights == name_of(type)) options.weights = type;
  }
}

pipeline::Lora lora_as_in(const Original& original, const std::string& path) {
  const pipeline::Record& record = original.record;
  for (const adapters::Tag& tag :
       adapters::take_tags(record.request.literal_prompt ? record.lora_tags : record.request.prompt).tags) {
    if (adapters::answers_to(path, tag.name)) return {path, tag.unet_scale, tag.text_scale};
  }
  return {path};
}

std::vector<std::string> adopt_files(const Original& original, const Search& search, Options& options, Request& request,
                                     PictureFiles& pictures, const Listener& listener) {
  const std::vector<std::string> missing = gather_files(original, search, options, request, pictures, listener);
  std::vector<std::string> unhonoured;
  for (const auto& [name, value] : original.record.unhonoured) unhonoured.push_back(shown_setting(name, value));
  const bool lacks_model = options.model.empty() && options.overrides.unet.empty();
  const bool is_refused =
      lacks_model || (!missing.empty() && !original.record.provenance.version.empty() && !search.skip_missing);
  if (!is_refused) unhonoured.insert(unhonoured.end(), missing.begin(), missing.end());
  for (const std::string& setting : unhonoured) {
    listener.tell(Message::Kind::Warning, fmt::format("cannot honour {}", setting));
  }
  if (is_refused) {
    fail(Fault::Input, "{} was made with files that were not found: {}. Or name their folder with --model-dir{}.",
         original.path.string(), fmt::join(missing, ", "),
         lacks_model ? "" : ", or draw without them with --skip-missing");
  }
  return unhonoured;
}

void check_same_model(const Original& original, const std::optional<std::string>& hash, const Listener& listener) {
  const std::optional<std::string>& theirs = original.record.provenance.model_hash;
  // Early versions of AUTOMATIC1111 wrote a shorter hash, of a part of the file.
  if (!hash || !theirs || theirs->size() != hash->size() || *theirs == *hash) return;
  listener.tell(Message::Kind::Warning,
                fmt::format("{} was made with another model: its hash is {}, and this one's is {}.",
                            original.path.string(), formats::json_string(*theirs), formats::json_string(*hash)));
}

}  // namespace sfumato::api
