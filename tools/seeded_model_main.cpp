#include <fmt/ranges.h>

#include <charconv>
#include <cstdio>

#include "base/error.h"
#include "seeded_lora.h"
#include "seeded_model.h"

namespace {

using namespace sfumato;

[[noreturn]] void fail_with_usage() {
  fail(Fault::Input,
       "Usage: seeded_model NAME PATH [--folder | --lora KIND] [--seed N]\n"
       "Writes a model with made-up fp16 weights, as a single file or a diffusers folder, or a LoRA for it.\n"
       "NAME is one of: {}, {}.",
       fmt::join(seeded::model_names(), ", "), fmt::join(seeded::network_names(), ", "));
}

void run(const std::vector<std::string_view>& arguments) {
  if (arguments.size() < 2) fail_with_usage();
  bool as_folder = false;
  std::string_view lora;
  seeded::Options options;
  for (size_t i = 2; i < arguments.size(); ++i) {
    if (arguments[i] == "--folder") {
      as_folder = true;
    } else if (arguments[i] == "--lora" && i + 1 < arguments.size()) {
      lora = arguments[++i];
    } else if (arguments[i] == "--seed" && i + 1 < arguments.size()) {
      const std::string_view text = arguments[++i];
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), options.seed);
      if (error != std::errc() || end != text.data() + text.size()) fail_with_usage();
    } else {
      fail_with_usage();
    }
  }
  if (!lora.empty()) return seeded::write(seeded::lora(arguments[0], lora, options), arguments[1]);
  (as_folder ? seeded::write_folder : seeded::write_single_file)(arguments[0], arguments[1], options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run({argv + 1, argv + argc});
    return 0;
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return static_cast<int>(error.fault());
  }
}
