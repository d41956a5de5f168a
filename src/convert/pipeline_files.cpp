#include "convert/pipeline_files.h"

#include <fmt/core.h>

#include "base/error.h"
#include "text/vocabulary.h"

namespace sfumato::convert {

void write_pipeline_files(const checkpoint::Checkpoint& model, Layout layout, Folder& folder) {
  const checkpoint::ModelSpec& spec = model.spec;
  ensure(!spec.needs_probe(), "a folder must say what its model predicts");
  folder.write_text("unet/config.json", unet_config(model));
  for (const std::string& name : vae_names(spec, layout)) folder.write_text(name + "/config.json", vae_config(model));

  const std::string ids = vocabulary();
  const std::string merges = fmt::format("#version: 0.2\n{}", text::merge_lines());
  for (const checkpoint::TextEncoderSpec& encoder : spec.text_encoders) {
    folder.write_text(encoder.name + "/config.json", text_encoder_config(model, encoder));
    const std::string tokenizer = tokenizer_name(encoder);
    folder.write_text(tokenizer + "/vocab.json", ids);
    folder.write_text(tokenizer + "/merges.txt", merges);
    folder.write_text(tokenizer + "/tokenizer_config.json", tokenizer_config(encoder));
    folder.write_text(tokenizer + "/special_tokens_map.json", special_tokens(encoder));
  }
  if (spec.safety_checker) {
    folder.write_text("safety_checker/config.json", safety_checker_config(model));
    folder.write_text("feature_extractor/preprocessor_config.json", feature_extractor_config(*spec.safety_checker));
  }
  folder.write_text("scheduler/scheduler_config.json", scheduler_config(spec));
  folder.write_text("model_index.json", model_index(spec, layout));
}

}  // namespace sfumato::convert
