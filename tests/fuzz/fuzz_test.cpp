#include <gtest/gtest.h>

#include <algorithm>

#include "fuzz/targets.h"

namespace sfumato::fuzz {
namespace {

const std::pair<std::string, const Target*> kTargets[] = {
    {"safetensors", &safetensors}, {"pickle", &pickle},   {"gguf", &gguf},         {"prompt", &prompt},
    {"parameters", &parameters},   {"records", &records}, {"manifest", &manifest},
};

TEST(Fuzzing, StartsFromSeedsThatAreMostlyValid) {
  for (const auto& [name, target] : kTargets) {
    const std::vector<std::string> seeds = target->seeds();
    const size_t valid = std::ranges::count_if(seeds, [&](const std::string& seed) { return accepts(*target, seed); });
    EXPECT_GT(2 * valid, seeds.size()) << name;
  }
}

TEST(Fuzzing, FindingsStayMended) {
  size_t replayed = 0;
  for (const auto& [name, target] : kTargets) {
    for (const std::string& finding : fixtures("fuzz/findings/" + name)) {
      EXPECT_NO_THROW(accepts(*target, finding)) << name << ": " << testing::PrintToString(finding);
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace sfumato::fuzz
