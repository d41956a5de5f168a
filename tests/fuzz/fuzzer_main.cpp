// libFuzzer's entry points for the one target that FUZZ_TARGET names.
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "fuzz/targets.h"

using namespace sfumato;

/// If the last argument is a corpus, puts the seeds in it.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!is_directory(corpus)) return 0;
  for (int index = 0; const std::string& seed : fuzz::FUZZ_TARGET.seeds()) {
    std::ofstream(corpus / fmt::format("seed-{}", index++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // libFuzzer's own limit goes by the wall, and so by whatever else the machine is doing.
  constexpr std::clock_t kMaxSeconds = 10;
  const std::clock_t start = std::clock();
  fuzz::accepts(fuzz::FUZZ_TARGET, {reinterpret_cast<const char*>(data), size});
  ensure(std::clock() - start < kMaxSeconds * CLOCKS_PER_SEC, "one input took over {} CPU-seconds", kMaxSeconds);
  return 0;
}
