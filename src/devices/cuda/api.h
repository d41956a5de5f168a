#pragma once

#include <cstddef>

// What we use of CUDA's driver API, as it has been since 12.0. A test compares it with cuda.h.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUkern_st;
struct CUmod_st;
struct CUstream_st;

namespace sfumato::devices::cuda {

using Address = unsigned long long;

enum class Result : unsigned {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  StubLibrary = 34,
  DeviceUnavailable = 46,
  NoDevice = 100,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  JitCompilerNotFound = 221,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  NotReady = 600,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  SystemDriverMismatch = 803,
};

enum class DeviceAttribute : unsigned {
  Multiprocessors = 16,
  Integrated = 18,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  MostSharedBytes = 97,
};

enum class FunctionAttribute : unsigned { MostDynamicSharedBytes = 8 };

constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventBlockingSync = 1;
constexpr unsigned kEventDisableTiming = 2;

struct KernelNodeParameters {
  CUfunc_st* function;
  unsigned grid_x, grid_y, grid_z;
  unsigned block_x, block_y, block_z;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
  CUkern_st* kernel;
  CUctx_st* context;
};

/// Each function's symbol and parameters. They all return a Result.
#define SFUMATO_CUDA_FUNCTIONS(X)                                                                                   \
  X(cuInit, unsigned)                                                                                               \
  X(cuGetErrorName, Result, const char**)                                                                           \
  X(cuDeviceGetCount, int*)                                                                                         \
  X(cuDeviceGet, int*, int)                                                                                         \
  X(cuDeviceGetName, char*, int, int)                                                                               \
  X(cuDeviceGetAttribute, int*, DeviceAttribute, int)                                                               \
  X(cuDeviceTotalMem_v2, size_t*, int)                                                                              \
  X(cuDevicePrimaryCtxRetain, CUctx_st**, int)                                                                      \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                                              \
  X(cuCtxPushCurrent_v2, CUctx_st*)                                                                                 \
  X(cuCtxPopCurrent_v2, CUctx_st**)                                                                                 \
  X(cuMemGetInfo_v2, size_t*, size_t*)                                                                              \
  X(cuMemAlloc_v2, Address*, size_t)                                                                                \
  X(cuMemFree_v2, Address)                                                                                          \
  X(cuMemHostAlloc, void**, size_t, unsigned)                                                                       \
  X(cuMemFreeHost, void*)                                                                                           \
  X(cuMemcpyHtoDAsync_v2, Address, const void*, size_t, CUstream_st*)                                               \
  X(cuMemcpyDtoHAsync_v2, void*, Address, size_t, CUstream_st*)                                                     \
  X(cuStreamCreate, CUstream_st**, unsigned)                                                                        \
  X(cuStreamSynchronize, CUstream_st*)                                                                              \
  X(cuStreamDestroy_v2, CUstream_st*)                                                                               \
  X(cuEventCreate, CUevent_st**, unsigned)                                                                          \
  X(cuEventRecord, CUevent_st*, CUstream_st*)                                                                       \
  X(cuEventQuery, CUevent_st*)                                                                                      \
  X(cuEventSynchronize, CUevent_st*)                                                                                \
  X(cuEventElapsedTime, float*, CUevent_st*, CUevent_st*)                                                           \
  X(cuEventDestroy_v2, CUevent_st*)                                                                                 \
  X(cuModuleLoadData, CUmod_st**, const void*)                                                                      \
  X(cuModuleGetFunction, CUfunc_st**, CUmod_st*, const char*)                                                       \
  X(cuModuleUnload, CUmod_st*)                                                                                      \
  X(cuFuncSetAttribute, CUfunc_st*, FunctionAttribute, int)                                                         \
  X(cuLaunchKernel, CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream_st*, \
    void**, void**)                                                                                                 \
  X(cuLaunchHostFunc, CUstream_st*, void (*)(void*), void*)                                                         \
  X(cuGraphCreate, CUgraph_st**, unsigned)                                                                          \
  X(cuGraphAddKernelNode_v2, CUgraphNode_st**, CUgraph_st*, CUgraphNode_st* const*, size_t,                         \
    const KernelNodeParameters*)                                                                                    \
  X(cuGraphInstantiateWithFlags, CUgraphExec_st**, CUgraph_st*, unsigned long long)                                 \
  X(cuGraphExecKernelNodeSetParams_v2, CUgraphExec_st*, CUgraphNode_st*, const KernelNodeParameters*)               \
  X(cuGraphLaunch, CUgraphExec_st*, CUstream_st*)                                                                   \
  X(cuGraphExecDestroy, CUgraphExec_st*)                                                                            \
  X(cuGraphDestroy, CUgraph_st*)

}  // namespace sfumato::devices::cuda
