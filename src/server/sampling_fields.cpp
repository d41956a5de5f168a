#include "server/sampling_fields.h"

namespace sfumato::server {

void read_sampling(const Field& body, api::Request& request) {
  request.prompt = body["prompt"].text().value_or("");
  // Clients send an empty one for none, and AUTOMATIC1111 too gives SDXL zeros for it.
  request.negative_prompt = body["negative_prompt"].word();
  const std::optional<uint64_t> seed = body["seed"].seed();
  request.seed = seed ? *seed : api::pick_seed();
  request.steps = body["steps"].integer();
  request.guidance = body["cfg_scale"].number();

  const Field named = body["sampler_name"];
  if (const auto name = (named.is_off() ? body["sampler_index"] : named).word()) {
    const pipeline::SamplerChoice choice = api::parse_sampler(*name);
    request.sampler = choice.sampler;
    request.schedule = choice.schedule;
  }
  if (const auto schedule = api::parse_schedule(body["scheduler"].word().value_or("automatic"))) {
    request.schedule = schedule;
  }
}

int64_t read_count(const Field& field, int64_t most) {
  const int64_t count = field.integer().value_or(1);
  if (count >= 1 && count <= most) return count;
  fail(Fault::Input, "{} {} is out of range. Give a value from 1 to {}.", field.name(), count, most);
}

}  // namespace sfumato::server
