#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "cuda/emulated/emulator.h"
#include "cuda/emulated/test_driver.h"
#include "toolchain/nvrtc/nvrtc.h"

using sfumato::test::test_driver::machine;

struct _nvrtcProgram {
  std::string source;
  /// Such as "sm_86" or "compute_86".
  std::string architecture;

  std::string image() const { return architecture + "\n" + source; }
};

namespace {

constexpr int kInvalidOption = 5;
constexpr char kLog[] = "ptxas . 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";

int give_size(const _nvrtcProgram* program, size_t* size) {
  *size = program->image().size() + 1;
  return 0;
}

int give_image(const _nvrtcProgram* program, char* image) {
  std::memcpy(image, program->image().c_str(), program->image().size() + 1);
  return 0;
}

}  // namespace

extern "C" {

#define SFUMATO_DECLARE(name, ...) int name(__VA_ARGS__);
SFUMATO_NVRTC_FUNCTIONS(SFUMATO_DECLARE)

int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = static_cast<int>(machine().levels_known_to_nvrtc.size());
  return 0;
}

int nvrtcGetSupportedArchs(int* levels) {
  std::ranges::copy(machine().levels_known_to_nvrtc, levels);
  return 0;
}

int nvrtcCreateProgram(_nvrtcProgram** program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  *program = new _nvrtcProgram{source};
  return 0;
}

int nvrtcDestroyProgram(_nvrtcProgram** program) {
  delete *program;
  return 0;
}

int nvrtcCompileProgram(_nvrtcProgram* program, int count, const char* const* options) {
  constexpr std::string_view kFlag = "--gpu-architecture=";
  for (int index = 0; index < count; ++index) {
    if (std::string_view(options[index]).starts_with(kFlag)) program->architecture = options[index] + kFlag.size();
  }
  const int level = std::stoi(program->architecture.substr(program->architecture.find('_') + 1));
  if (std::ranges::count(machine().levels_known_to_nvrtc, level) == 0) return kInvalidOption;
  sfumato::test::announce_kernel(program->source);
  return 0;
}

int nvrtcGetProgramLogSize(_nvrtcProgram*, size_t* size) {
  *size = sizeof kLog;
  return 0;
}

int nvrtcGetProgramLog(_nvrtcProgram*, char* log) {
  std::memcpy(log, kLog, sizeof kLog);
  return 0;
}

// There is no cubin for a virtual architecture.
int nvrtcGetCUBINSize(_nvrtcProgram* program, size_t* size) {
  *size = 0;
  return program->architecture.starts_with("sm_") ? give_size(program, size) : 0;
}
int nvrtcGetCUBIN(_nvrtcProgram* program, char* image) {
  return program->architecture.starts_with("sm_") ? give_image(program, image) : 0;
}
int nvrtcGetPTXSize(_nvrtcProgram* program, size_t* size) { return give_size(program, size); }
int nvrtcGetPTX(_nvrtcProgram* program, char* image) { return give_image(program, image); }
}
