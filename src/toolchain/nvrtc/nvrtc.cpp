#include "toolchain/nvrtc/nvrtc.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "os/cuda_libraries.h"
#include "os/environment.h"

namespace sfumato::toolchain {
namespace {

constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 13;

/// A driver runs cubins from any CUDA of its own major version or an older one. With no driver the kernels are for
/// another machine, and the oldest suits the most.
std::vector<int> suitable_majors(std::optional<int> driver_major) {
  if (!driver_major) return {kOldestMajor, kNewestMajor};
  if (*driver_major >= kNewestMajor) return {kNewestMajor, kOldestMajor};
  return {kOldestMajor};
}

std::string how_to_install(int major) {
  return fmt::format(
      "Install it with `pip install {}` or `conda install -c conda-forge cuda-nvrtc={}`, or set SFUMATO_NVRTC to the "
      "path of {}.",
      major == kOldestMajor ? "nvidia-cuda-nvrtc-cu12" : fmt::format("'nvidia-cuda-nvrtc=={}.*'", major), major,
      os::nvrtc_name(major));
}

}  // namespace

std::optional<Nvrtc> Nvrtc::open(const std::string& candidate, int level, std::string& problem) {
  const std::optional<os::Library> library = os::open_nvrtc(candidate, problem);
  if (!library) return std::nullopt;
  Nvrtc nvrtc;
  nvrtc.path_ = candidate;
  Functions& call = nvrtc.call_;
  bool complete = true;
#define SFUMATO_BIND(name, ...) complete = library->bind(#name, call.name) && complete;
  SFUMATO_NVRTC_FUNCTIONS(SFUMATO_BIND)
#undef SFUMATO_BIND
  int count = 0;
  if (!complete || call.nvrtcVersion(&nvrtc.major_, &nvrtc.minor_) != 0 || nvrtc.major_ < kOldestMajor ||
      call.nvrtcGetNumSupportedArchs(&count) != 0) {
    problem = fmt::format("{} is not NVRTC {} or later", candidate, kOldestMajor);
    return std::nullopt;
  }
  std::vector<int> levels(count);
  call.nvrtcGetSupportedArchs(levels.data());
  for (const int known : levels) {
    if (known <= level) nvrtc.known_level_ = std::max(nvrtc.known_level_, known);
  }
  nvrtc.knows_gpu_ = nvrtc.known_level_ == level;
  if (nvrtc.known_level_ > 0) return nvrtc;
  problem = fmt::format("{} no longer compiles for sm_{}", candidate, level);
  return std::nullopt;
}

Nvrtc Nvrtc::find(int level) {
  std::optional<int> driver_major = os::cuda_driver_version();
  if (driver_major) *driver_major /= 1000;
  const std::vector<int> majors = suitable_majors(driver_major);
  std::string problem;

  if (const std::optional<std::string> named = os::environment_variable("SFUMATO_NVRTC")) {
    const std::optional<Nvrtc> nvrtc = open(*named, level, problem);
    if (nvrtc && nvrtc->major_ <= driver_major.value_or(nvrtc->major_)) return *nvrtc;
    if (nvrtc) problem = fmt::format("it is NVRTC {}, and the driver runs only CUDA {}", nvrtc->major_, *driver_major);
    fail(Fault::Environment, "SFUMATO_NVRTC names {}, but {}. Unset it, or set it to the path of {}.", *named,
         problem.empty() ? "there is no such file" : problem, os::nvrtc_name(majors.front()));
  }

  std::optional<Nvrtc> too_old;
  for (const int major : majors) {
    for (const std::string& candidate : os::nvrtc_candidates(major)) {
      const std::optional<Nvrtc> nvrtc = open(candidate, level, problem);
      if (nvrtc && nvrtc->knows_gpu_) return *nvrtc;
      if (!too_old) too_old = nvrtc;
    }
  }
  if (too_old) return *too_old;
  fail(Fault::Environment, "NVIDIA's kernel compiler, NVRTC {}, {}. {}",
       majors.size() == 1 ? "12 for this driver" : "12 or 13",
       problem.empty() ? "is not installed" : fmt::format("cannot be loaded ({})", problem),
       how_to_install(majors.front()));
}

std::string Nvrtc::architecture() const { return fmt::format("{}_{}", knows_gpu_ ? "sm" : "compute", known_level_); }

std::string Nvrtc::description() const { return fmt::format("NVRTC {}.{} for {}", major_, minor_, architecture()); }

std::vector<std::string> Nvrtc::options() const {
  // The kernel IR says where a product and a sum may be fused.
  std::vector<std::string> all{"--gpu-architecture=" + architecture(),
                               "--std=c++17",
                               "--fmad=false",
                               "--ftz=true",
                               "--disable-warnings",
                               "--ptxas-options=-v"};
  const std::pair version{major_, minor_};
  if (version >= std::pair{12, 4}) all.emplace_back("--minimal");
  // We have a cache, and NVRTC's would start the driver.
  if (version >= std::pair{12, 9}) all.emplace_back("--no-cache");
  return all;
}

Nvrtc::Output Nvrtc::compile(const std::string& name, const std::string& source) const {
  std::vector<std::string> words = options();
  Output output = compile_with(words, name, source);
  if (!knows_gpu_ || output.has_no_spills()) return output;
  // Left to itself ptxas chooses well how many registers to use, but may spill a few to fit in one more block.
  words.emplace_back("--ptxas-options=--minnctapersm=1");
  return compile_with(words, name, source);
}

Nvrtc::Output Nvrtc::compile_with(const std::vector<std::string>& words, const std::string& name,
                                  const std::string& source) const {
  Output output;
  const auto check = [&](int result) {
    if (result == kOutOfMemory)
      fail(Fault::Environment, "NVRTC ran out of memory. Close other programs, or lower --threads.");
    if (result == kBuiltinsFailed) {
      fail(Fault::Environment, "{} cannot find its other half, libnvrtc-builtins.so.{}.{}. {}", path_, major_, minor_,
           how_to_install(major_));
    }
    ensure(result == 0, "{} failed on kernel '{}' with error {}: {}", description(), name, result, output.log);
  };

  _nvrtcProgram* program = nullptr;
  check(call_.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<_nvrtcProgram*, int (*)(_nvrtcProgram**)> owner(&program, call_.nvrtcDestroyProgram);
  std::vector<const char*> pointers(words.size());
  std::ranges::transform(words, pointers.begin(), &std::string::c_str);
  const int result = call_.nvrtcCompileProgram(program, static_cast<int>(pointers.size()), pointers.data());

  size_t size = 0;
  if (call_.nvrtcGetProgramLogSize(program, &size) == 0 && size > 0) {
    output.log.resize(size);
    call_.nvrtcGetProgramLog(program, output.log.data());
    std::erase(output.log, '\0');
  }
  check(result);
  check((knows_gpu_ ? call_.nvrtcGetCUBINSize : call_.nvrtcGetPTXSize)(program, &size));
  output.code.resize(size);
  check((knows_gpu_ ? call_.nvrtcGetCUBIN : call_.nvrtcGetPTX)(program, reinterpret_cast<char*>(output.code.data())));
  return output;
}

}  // namespace sfumato::toolchain
