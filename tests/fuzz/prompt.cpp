#include "text/prompt.h"

#include <cmath>

#include "adapters/tags.h"
#include "base/error.h"
#include "fuzz/targets.h"
#include "unicode/database.h"

namespace sfumato::fuzz {
namespace {

void check(const text::Subprompt& part, const text::Timeline& timeline) {
  ensure(std::abs(part.weight) <= text::kMaxWeight, "a part has the weight {}", part.weight);
  ensure(std::ssize(part.at_step) == timeline.steps, "a step has no wording");
  for (const size_t version : part.at_step) ensure(version < part.versions.size(), "a step's wording does not exist");
  for (const text::Wording& wording : part.versions) {
    ensure(!wording.sections.empty(), "a wording has no section");
    for (const text::Section& section : wording.sections) {
      for (const auto& [words, weight] : section) {
        ensure(std::abs(weight) <= text::kMaxWeight, "a phrase has the weight {}", weight);
        ensure(unicode::is_utf8(words), "a character was cut in two");
      }
    }
  }
}

/// The first byte chooses the steps, and whether this is a second pass and a negative prompt.
void parse(std::string_view input) {
  if (input.empty()) return;
  const int choice = static_cast<unsigned char>(input.front());
  const text::Timeline timeline{.steps = 1 + choice % 64, .earlier_steps = (choice & 64) != 0 ? 20 : 0};
  const text::Reader reader{unicode::database()};
  input.remove_prefix(1);
  if ((choice & 128) != 0) return check(text::parse_negative_prompt(input, timeline, reader), timeline);

  const adapters::TaggedPrompt tagged = adapters::take_tags(input);
  for (const adapters::Tag& tag : tagged.tags) {
    ensure(std::isfinite(tag.unet_scale) && std::isfinite(tag.text_scale) && tag.max_rank >= 0, "{} is out of range",
           tag.text());
  }
  for (const text::Subprompt& part : text::parse_prompt(tagged.words, timeline, reader)) check(part, timeline);
}

}  // namespace

const Target prompt{parse, [] {
                      return std::vector<std::string>{
                          "3a (red:1.3) ((fox)) [in] \\(snow\\), BREAK at (dusk",
                          "3[a:b:0.4] [c:7] [d::.5] [e|f|[g:(h:-2):3]] AND i :0.6 AND_ j",
                          "C[fog:mist:1.5] <lora:ink:0.8> <lora:a:te=1:unet=-.5:dyn=4> 灯台 ANDé é\xCC\x81"
                          "BREAK",
                          "\x83(blurry: +1. ) AND ] ) [:]",
                      };
                    }};

}  // namespace sfumato::fuzz
