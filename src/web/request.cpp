#include "web/request.h"

#include "base/error.h"
#include "pipeline/names.h"

namespace sfumato::web {

pipeline::Request read_request(Fields fields) {
  pipeline::Request request{.prompt = fields.text("prompt").value_or(""),
                            .negative_prompt = fields.text("negativePrompt"),
                            .width = fields.integer("width"),
                            .height = fields.integer("height"),
                            .steps = fields.integer("steps"),
                            .guidance = fields.number("guidance"),
                            .clip_skip = fields.integer("clipSkip")};
  if (const auto name = fields.text("sampler")) {
    const pipeline::SamplerChoice choice = pipeline::parse_sampler(*name);
    request.sampler = choice.sampler;
    request.schedule = choice.schedule;
  }
  if (const auto name = fields.text("schedule")) request.schedule = pipeline::parse_schedule(*name);
  if (const auto name = fields.text("rng")) request.rng = pipeline::parse_rng(*name);
  const int64_t seed = fields.integer("seed").value_or(0);
  if (seed < 0) fail(Fault::Input, "seed {} is negative. Give 0 or more, or leave it out for a random one.", seed);
  request.seed = seed;
  for (const std::string& lora : fields.objects("loras")) {
    request.loras.push_back({.path = fields.text(lora + ".path").value_or(""),
                             .scale = fields.number(lora + ".scale").value_or(1),
                             .text_scale = fields.number(lora + ".textScale")});
  }
  fields.check_all_taken();
  return request;
}

}  // namespace sfumato::web
