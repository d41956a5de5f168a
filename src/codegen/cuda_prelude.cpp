#include "codegen/cuda_prelude.h"

#include <string_view>

#include "base/error.h"

namespace sfumato::codegen {
namespace {

constexpr std::string_view kBasics = R"(#define INLINE __device__ __forceinline__

struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };
struct bool2 { bool x, y; };
struct bool4 { bool x, y, z, w; };

template <typename T> INLINE T read(const void* from) { return *reinterpret_cast<const T*>(from); }
template <typename T> INLINE void write(void* to, T value) { *reinterpret_cast<T*>(to) = value; }

INLINE float fast_exp2(float a) { float d; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(d) : "f"(a)); return d; }
INLINE float fast_sqrt(float a) { float d; asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(d) : "f"(a)); return d; }
INLINE float reciprocal(float a) { float d; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(d) : "f"(a)); return d; }

INLINE float widen(f16 a) { float d; asm("cvt.f32.f16 %0, %1;" : "=f"(d) : "h"(a.bits)); return d; }
INLINE float widen(bf16 a) { return __uint_as_float((unsigned)a.bits << 16); }
template <typename Half> INLINE float low(unsigned pair) { return widen(Half{(unsigned short)pair}); }
template <typename Half> INLINE float high(unsigned pair) { return widen(Half{(unsigned short)(pair >> 16)}); }
template <typename Half> INLINE unsigned narrow(float low, float high);
)";

constexpr std::string_view kTuring = R"(
INLINE float least(float a, float b) { return a < b ? a : b; }
INLINE float greatest(float a, float b) { return a > b ? a : b; }

INLINE unsigned to_f16(float a) { unsigned short d; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(d) : "f"(a)); return d; }
template <> INLINE unsigned narrow<f16>(float low, float high) { return to_f16(low) | to_f16(high) << 16; }

template <typename Bytes> INLINE void copy(void* to, const void* from, bool wanted) {
  Bytes bytes{};
  if (wanted) bytes = read<Bytes>(from);
  write(to, bytes);
}
)";

constexpr std::string_view kFromAmpere = R"(
INLINE float least(float a, float b) {
  float d;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(d) : "f"(a), "f"(b));
  return d;
}
INLINE float greatest(float a, float b) {
  float d;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(d) : "f"(a), "f"(b));
  return d;
}

template <> INLINE unsigned narrow<f16>(float low, float high) {
  unsigned d;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(d) : "f"(high), "f"(low));
  return d;
}
template <> INLINE unsigned narrow<bf16>(float low, float high) {
  unsigned d;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(d) : "f"(high), "f"(low));
  return d;
}

// Only a copy of 16 bytes can pass the first cache by.
template <int kBytes> INLINE void copy(unsigned to, const void* from, bool wanted) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
               : : "r"(to), "l"(from), "n"(kBytes), "r"(wanted ? kBytes : 0) : "memory");
}
template <> INLINE void copy<16>(unsigned to, const void* from, bool wanted) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               : : "r"(to), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}
INLINE void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }
template <int kPending> INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kPending) : "memory");
}
)";

constexpr std::string_view kLoadsAndStores = R"(
INLINE int load1(const int* from) { return read<int>(from); }
INLINE float load1(const float* from) { return read<float>(from); }
INLINE float2 load2(const float* from) { return read<float2>(from); }
INLINE float4 load4(const float* from) { return read<float4>(from); }
template <typename Half> INLINE float load1(const Half* from) { return widen(read<Half>(from)); }
template <typename Half> INLINE float2 load2(const Half* from) {
  const unsigned pair = read<unsigned>(from);
  return {low<Half>(pair), high<Half>(pair)};
}
template <typename Half> INLINE float4 load4(const Half* from) {
  const uint2 pairs = read<uint2>(from);
  return {low<Half>(pairs.x), high<Half>(pairs.x), low<Half>(pairs.y), high<Half>(pairs.y)};
}

INLINE void store(float* to, float a) { write(to, a); }
INLINE void store(float* to, float2 a) { write(to, a); }
INLINE void store(float* to, float4 a) { write(to, a); }
template <typename Half> INLINE void store(Half* to, float a) { write(to, (unsigned short)narrow<Half>(a, 0.0f)); }
template <typename Half> INLINE void store(Half* to, float2 a) { write(to, narrow<Half>(a.x, a.y)); }
template <typename Half> INLINE void store(Half* to, float4 a) {
  write(to, uint2{narrow<Half>(a.x, a.y), narrow<Half>(a.z, a.w)});
}
)";

constexpr std::string_view kFragments = R"(
using Left = uint4;
using Right = uint2;
using Sums = float4;

// Each reads 8 x 8 matrices, whose lines start where the warp's threads say, in their order.
INLINE uint2 load_matrices2(unsigned line) {
  uint2 d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(d.x), "=r"(d.y) : "r"(line) : "memory");
  return d;
}
INLINE uint4 load_matrices4(unsigned line) {
  uint4 d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w) : "r"(line) : "memory");
  return d;
}
INLINE uint2 load_turned2(unsigned line) {
  uint2 d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(d.x), "=r"(d.y) : "r"(line) : "memory");
  return d;
}
INLINE uint4 load_turned4(unsigned line) {
  uint4 d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w) : "r"(line) : "memory");
  return d;
}

template <typename Half> INLINE Left pack(Sums a, Sums b) {
  return {narrow<Half>(a.x, a.y), narrow<Half>(a.z, a.w), narrow<Half>(b.x, b.y), narrow<Half>(b.z, b.w)};
}
)";

constexpr std::string_view kTuringProduct = R"(
INLINE Sums mma8(unsigned upper, unsigned lower, unsigned b, Sums c) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w) : "r"(upper), "r"(lower), "r"(b));
  return c;
}
INLINE Sums mma(Left a, Right b, Sums c) { return mma8(a.z, a.w, b.y, mma8(a.x, a.y, b.x, c)); }
)";

/// A format, of the factors' type.
constexpr std::string_view kProduct = R"(
INLINE Sums mma(Left a, Right b, Sums c) {{
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.{0}.{0}.f32 "
               "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
               : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return c;
}}
)";

}  // namespace

std::string cuda_prelude(int level, const std::optional<MatrixAtom>& atom) {
  const bool is_turing = level < kAmpere;
  std::string text = fmt::format("{}{}{}", kBasics, is_turing ? kTuring : kFromAmpere, kLoadsAndStores);
  if (!atom) return text;
  const bool is_f16 = atom->factors == DType::F16;
  ensure(*atom == MatrixAtom{16, 8, 16, atom->factors, 32, true} && (is_f16 || !is_turing), "sm_{} has no such atom",
         level);
  text += kFragments;
  return text + (is_turing ? std::string(kTuringProduct) : fmt::format(kProduct, is_f16 ? "f16" : "bf16"));
}

}  // namespace sfumato::codegen
