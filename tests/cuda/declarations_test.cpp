// We declare what we use of NVIDIA's two libraries. This compares that with their own headers.

#include <gtest/gtest.h>

#include <cstddef>
#include <type_traits>

#include "devices/cuda/api.h"
#include "os/environment.h"
#include "toolchain/nvrtc/nvrtc.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>

namespace sfumato::devices::cuda {
namespace {

/// Their type as we spell it.
template <typename Theirs>
struct Ours : std::type_identity<Theirs> {};
template <>
struct Ours<CUresult> : std::type_identity<Result> {};
template <>
struct Ours<nvrtcResult> : std::type_identity<int> {};
template <>
struct Ours<CUdevice_attribute> : std::type_identity<DeviceAttribute> {};
template <>
struct Ours<CUfunction_attribute> : std::type_identity<FunctionAttribute> {};
template <>
struct Ours<const CUDA_KERNEL_NODE_PARAMS_v2*> : std::type_identity<const KernelNodeParameters*> {};
template <typename Returned, typename... Parameters>
struct Ours<Returned(Parameters...)>
    : std::type_identity<typename Ours<Returned>::type(typename Ours<Parameters>::type...)> {};

TEST(Declarations, FunctionsAreNVIDIAs) {
#define EXPECT_DRIVER(name, ...) \
  EXPECT_TRUE((std::is_same_v<Ours<decltype(name)>::type, Result(__VA_ARGS__)>)) << #name;
#define EXPECT_NVRTC(name, ...) EXPECT_TRUE((std::is_same_v<Ours<decltype(name)>::type, int(__VA_ARGS__)>)) << #name;
  SFUMATO_CUDA_FUNCTIONS(EXPECT_DRIVER)
  SFUMATO_NVRTC_FUNCTIONS(EXPECT_NVRTC)
}

struct Constant {
  Constant(auto our_value, auto their_value) : ours(static_cast<unsigned>(our_value)), theirs(their_value) {}
  size_t ours;
  size_t theirs;
};

TEST(Declarations, ConstantsAndLayoutsAreNVIDIAs) {
#define FIELD(ours, theirs) {offsetof(KernelNodeParameters, ours), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, theirs)}
  const Constant constants[] = {
      {Result::Success, CUDA_SUCCESS},
      {Result::InvalidValue, CUDA_ERROR_INVALID_VALUE},
      {Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
      {Result::NotInitialized, CUDA_ERROR_NOT_INITIALIZED},
      {Result::StubLibrary, CUDA_ERROR_STUB_LIBRARY},
      {Result::DeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE},
      {Result::NoDevice, CUDA_ERROR_NO_DEVICE},
      {Result::InvalidImage, CUDA_ERROR_INVALID_IMAGE},
      {Result::InvalidContext, CUDA_ERROR_INVALID_CONTEXT},
      {Result::NoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU},
      {Result::JitCompilerNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND},
      {Result::UnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION},
      {Result::InvalidHandle, CUDA_ERROR_INVALID_HANDLE},
      {Result::NotReady, CUDA_ERROR_NOT_READY},
      {Result::IllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS},
      {Result::LaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES},
      {Result::LaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT},
      {Result::IllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION},
      {Result::MisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS},
      {Result::SystemDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH},
      {DeviceAttribute::Multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {DeviceAttribute::Integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED},
      {DeviceAttribute::CapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {DeviceAttribute::CapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {DeviceAttribute::MostSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
      {FunctionAttribute::MostDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
      {kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
      {kEventBlockingSync, CU_EVENT_BLOCKING_SYNC},
      {kEventDisableTiming, CU_EVENT_DISABLE_TIMING},
      {toolchain::Nvrtc::kOutOfMemory, NVRTC_ERROR_OUT_OF_MEMORY},
      {toolchain::Nvrtc::kBuiltinsFailed, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE},
      {sizeof(Result), sizeof(CUresult)},
      {sizeof(KernelNodeParameters), sizeof(CUDA_KERNEL_NODE_PARAMS_v2)},
      FIELD(function, func),
      FIELD(grid_x, gridDimX),
      FIELD(grid_y, gridDimY),
      FIELD(grid_z, gridDimZ),
      FIELD(block_x, blockDimX),
      FIELD(block_y, blockDimY),
      FIELD(block_z, blockDimZ),
      FIELD(shared_bytes, sharedMemBytes),
      FIELD(parameters, kernelParams),
      FIELD(extra, extra),
      FIELD(kernel, kern),
      FIELD(context, ctx),
  };
  for (const Constant& constant : constants)
    EXPECT_EQ(constant.ours, constant.theirs) << "row " << &constant - constants;
}

}  // namespace
}  // namespace sfumato::devices::cuda
#else
TEST(Declarations, AreNVIDIAs) {
  ASSERT_NE(sfumato::os::environment_variable("CI"), "true");
  GTEST_SKIP() << "cuda.h and nvrtc.h are not installed: `scripts/setup.sh gpu` adds them";
}
#endif
