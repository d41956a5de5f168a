#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "pipeline/request.h"

namespace sfumato::pipeline {

std::vector<Sampler> every_sampler();
std::vector<Schedule> every_schedule();

/// As the command line spells them: "euler-a", "trailing", "cuda".
std::string_view name_of(Sampler sampler);
std::string_view name_of(Schedule schedule);
std::string_view name_of(Rng rng);

/// As AUTOMATIC1111 writes them into images: "Euler a", "SGM Uniform", "NV".
std::string_view label_of(Sampler sampler);
std::string_view label_of(Schedule schedule);
std::string_view label_of(Rng rng);

/// Some spellings name a schedule too, as "DPM++ 2M Karras" does.
struct SamplerChoice {
  Sampler sampler = Sampler::Euler;
  std::optional<Schedule> schedule;
};

// These know the spellings of AUTOMATIC1111, ComfyUI, stable-diffusion.cpp and diffusers, and ignore letter case and
// punctuation. On any other, `find` gives nothing and `parse` fails with the list of choices.

std::optional<SamplerChoice> find_sampler(std::string_view spelling);
SamplerChoice parse_sampler(std::string_view spelling);
std::optional<Schedule> find_schedule(std::string_view spelling);
/// Nothing for "Automatic".
std::optional<Schedule> parse_schedule(std::string_view spelling);
Rng parse_rng(std::string_view spelling);

}  // namespace sfumato::pipeline
