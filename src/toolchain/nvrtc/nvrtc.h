#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

struct _nvrtcProgram;

/// What we use of nvrtc.h: each function's name and parameters. They return zero for success.
#define SFUMATO_NVRTC_FUNCTIONS(X)                                                                              \
  X(nvrtcVersion, int*, int*)                                                                                   \
  X(nvrtcGetNumSupportedArchs, int*)                                                                            \
  X(nvrtcGetSupportedArchs, int*)                                                                               \
  X(nvrtcCreateProgram, _nvrtcProgram**, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcDestroyProgram, _nvrtcProgram**)                                                                       \
  X(nvrtcCompileProgram, _nvrtcProgram*, int, const char* const*)                                               \
  X(nvrtcGetProgramLogSize, _nvrtcProgram*, size_t*)                                                            \
  X(nvrtcGetProgramLog, _nvrtcProgram*, char*)                                                                  \
  X(nvrtcGetCUBINSize, _nvrtcProgram*, size_t*)                                                                 \
  X(nvrtcGetCUBIN, _nvrtcProgram*, char*)                                                                       \
  X(nvrtcGetPTXSize, _nvrtcProgram*, size_t*)                                                                   \
  X(nvrtcGetPTX, _nvrtcProgram*, char*)

namespace sfumato::toolchain {

/// NVIDIA's compiler, set up for one kind of GPU.
class Nvrtc {
 public:
  // The two errors that are not our own mistake.
  static constexpr int kOutOfMemory = 1;
  static constexpr int kBuiltinsFailed = 7;

  struct Output {
    /// A cubin. For a GPU that is newer than this NVRTC it is PTX, with its final zero, for the driver to compile.
    std::vector<std::byte> code;
    /// With the registers that the kernel uses, and the bytes that it spills.
    std::string log;

    /// Whether a cubin keeps everything in registers.
    bool has_no_spills() const {
      return log.find(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") != std::string::npos;
    }
  };

  /// The file that SFUMATO_NVRTC names, or else the installed one that best suits the driver and sm_`level`.
  static Nvrtc find(int level);

  /// Such as "NVRTC 12.9 for sm_86".
  std::string description() const;
  /// Several threads may call this at once.
  Output compile(const std::string& name, const std::string& source) const;

 private:
  struct Functions {
#define SFUMATO_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
    SFUMATO_NVRTC_FUNCTIONS(SFUMATO_DECLARE)
#undef SFUMATO_DECLARE
  };

  static std::optional<Nvrtc> open(const std::string& candidate, int level, std::string& problem);
  std::string architecture() const;
  std::vector<std::string> options() const;
  Output compile_with(const std::vector<std::string>& words, const std::string& name, const std::string& source) const;

  Functions call_;
  std::string path_;
  int major_ = 0;
  int minor_ = 0;
  /// The newest level that it knows and the GPU can run.
  int known_level_ = 0;
  bool knows_gpu_ = false;
};

}  // namespace sfumato::toolchain
