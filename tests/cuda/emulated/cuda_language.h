#pragma once

// What CUDA C++ adds to C++, as far as our kernels use it. It comes before the kernels in each file that is emulated.

#include "cuda/emulated/kernel_entry.h"
#include "cuda/emulated/ptx.h"
#include "support/simt.h"

namespace ptx = sfumato::test::ptx;
namespace simt = sfumato::test::simt;

struct alignas(8) float2 {
  float x, y;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct uint1 {
  unsigned x;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

#define __device__
#define __global__
#define __forceinline__ inline
#define threadIdx (uint1{static_cast<unsigned>(simt::thread())})
#define blockIdx (uint1{ptx::block_index()})
#define __syncthreads simt::barrier
#define __cvta_generic_to_shared ptx::shared_address
#define __uint_as_float(bits) __builtin_bit_cast(float, bits)
#define fabsf __builtin_fabsf
#define fmaf __builtin_fmaf

inline float __shfl_xor_sync(unsigned members, float value, int mask) {
  if (members != ~0U) simt::fault("a shuffle leaves threads out");
  return simt::shuffle_xor(value, mask);
}

template <typename Pointer>
Pointer checked_cast(const void* start) {
  return static_cast<Pointer>(ptx::checked(start, sizeof(*Pointer{})));
}
// Every load and store goes through one.
#define reinterpret_cast checked_cast

template <auto kKernel, typename... Parameters>
constexpr sfumato::test::KernelEntry entry_of(void (*)(Parameters...), unsigned most_threads) {
  struct Call {
    // Braces evaluate in order.
    Call(Parameters... parameters) { kKernel(parameters...); }
  };
  const auto call = [](void* list) {
    void** next = static_cast<void**>(list);
    Call{*static_cast<Parameters*>(*next++)...};
  };
  return {call, most_threads, sizeof...(Parameters), {sizeof(Parameters)...}};
}
