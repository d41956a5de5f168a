#include "cuda/emulated/ptx.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <vector>

#include "support/simt.h"

namespace sfumato::test::ptx {
namespace {

constexpr int kWarp = 32;
/// Shared addresses need not start at zero, and on recent GPUs they do not.
constexpr b32 kSharedStart = 1024;
/// NaN in every floating type.
constexpr int kUndefined = 0xff;

struct Copy {
  void* destination;
  const void* source;
  int size;
  int source_size;
  int group;
};

struct Copies {
  std::vector<Copy> pending;
  int committed_groups = 0;
};

// The test driver runs one block at a time.
Block current;
alignas(16) std::array<std::byte, 227 << 10> shared;
std::array<Copies, simt::kMaxThreads> copies;

void* in_shared(b32 address, unsigned bytes) {
  if (address < kSharedStart || address - kSharedStart + uint64_t{bytes} > current.shared_bytes) {
    simt::fault("an access is outside the block's shared memory");
  }
  if (address % bytes != 0) simt::fault("an access to shared memory is misaligned");
  return &shared[address - kSharedStart];
}

float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value; }

/// Off by up to `ulps`, as the manual allows, so that no tolerance rests on this machine's exact functions.
float approximately(double exact, int ulps) {
  const float rounded = flushed(static_cast<float>(exact));
  if (!std::isnormal(rounded) || rounded == exact) return rounded;
  const auto bits = std::bit_cast<b32>(rounded);
  // The floats on either side of the exact value are both within one.
  const int toward_exact = std::abs(exact) > std::abs(rounded) ? 1 : -1;
  const int steps = static_cast<int>((bits * 2654435761U >> 16) % (2 * ulps)) - (ulps - 1);
  return std::bit_cast<float>(bits + toward_exact * steps);
}

b16 to_f16(float a) { return std::bit_cast<b16>(static_cast<_Float16>(a)); }
b16 to_bf16(float a) {
  const auto bits = std::bit_cast<b32>(a);
  return std::isnan(a) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

const std::vector<float> kHalves = [] {
  std::vector<float> all(1 << 16);
  for (size_t bits = 0; bits < all.size(); ++bits) all[bits] = std::bit_cast<_Float16>(static_cast<b16>(bits));
  return all;
}();
float from_f16(b16 a) { return kHalves[a]; }
float from_bf16(b16 a) { return std::bit_cast<float>(b32{a} << 16); }

template <int kCount>
struct MatrixLoad {
  const b16* row;
  std::array<b32, kCount> r;
};

// Threads 8m to 8m + 7 give the rows of matrix m. Each four threads receive a row, or with `.trans` a column.
template <int kCount, bool kTransposes>
void distribute(simt::Lanes<MatrixLoad<kCount>> warp) {
  for (int matrix = 0; matrix < kCount; ++matrix) {
    const auto element = [&](int row, int column) -> b32 {
      return kTransposes ? warp[8 * matrix + column].row[row] : warp[8 * matrix + row].row[column];
    };
    for (int lane = 0; lane < kWarp; ++lane) {
      warp[lane].r[matrix] = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

void require_whole_warps() {
  if (current.threads % kWarp != 0) simt::fault("a warp-wide instruction needs all 32 threads");
}

// On sm_75 even the addresses that go unused must be valid.
template <int kCount, bool kTransposes>
auto ldmatrix(b32 p) {
  require_whole_warps();
  MatrixLoad<kCount> mine{static_cast<const b16*>(in_shared(p, 16))};
  simt::meet<distribute<kCount, kTransposes>>(mine);
  return std::tuple_cat(mine.r);
}

template <int kDepth>
struct Product {
  std::array<b32, kDepth / 4> a;
  std::array<b32, kDepth / 8> b;
  std::array<float, 4> c;
};

// "Matrix Fragments for mma.m16n8k16 with floating point type". Those for m16n8k8 are the first half of them.
template <int kDepth, float (*kWiden)(b16)>
void multiply(simt::Lanes<Product<kDepth>> warp) {
  const auto element = [](const auto& registers, int i) { return kWiden(registers[i / 2] >> i % 2 * 16); };
  std::array<std::array<float, kDepth>, 16> a;
  std::array<std::array<float, 8>, kDepth> b;
  for (int lane = 0; lane < kWarp; ++lane) {
    const int group = lane >> 2;
    const int in_group = lane % 4;
    for (int i = 0; i < kDepth / 2; ++i) {
      const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
      a[row][in_group * 2 + (i & 1) + (i < 4 ? 0 : 8)] = element(warp[lane].a, i);
    }
    for (int i = 0; i < kDepth / 4; ++i) b[in_group * 2 + (i & 1) + (i < 2 ? 0 : 8)][group] = element(warp[lane].b, i);
  }
  std::array<std::array<float, 8>, 16> product{};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < kDepth; ++k) {
      for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < kWarp; ++lane) {
    for (int i = 0; i < 4; ++i) warp[lane].c[i] += product[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)];
  }
}

template <int kDepth, float (*kWiden)(b16)>
auto mma(Product<kDepth> mine) {
  require_whole_warps();
  simt::meet<multiply<kDepth, kWiden>>(mine);
  return std::tuple_cat(mine.c);
}

}  // namespace

const char* run(const Block& block, void (*kernel)(void*), void* parameters) {
  current = block;
  std::memset(shared.data(), kUndefined, block.shared_bytes);
  for (unsigned thread = 0; thread < block.threads; ++thread) copies[thread].pending.clear();
  return simt::run({static_cast<int>(block.threads), kWarp, block.index % 2 == 1}, kernel, parameters);
}

unsigned block_index() { return current.index; }
void* shared_memory() { return shared.data(); }
b32 shared_address(const void* generic) {
  return kSharedStart + (static_cast<const std::byte*>(generic) - shared.data());
}

void* checked(const void* start, unsigned long bytes) {
  if (start >= shared.begin() && start < shared.end()) return in_shared(shared_address(start), bytes);
  if (!current.is_allocated(start, bytes)) simt::fault("an access is outside all allocated memory");
  if (reinterpret_cast<uintptr_t>(start) % bytes != 0) simt::fault("an access to global memory is misaligned");
  return const_cast<void*>(start);
}

void ex2_approx_ftz_f32(float& d, float a) { d = approximately(std::exp2(double{flushed(a)}), 2); }
void sqrt_approx_ftz_f32(float& d, float a) { d = approximately(std::sqrt(double{flushed(a)}), 1); }
void rcp_approx_ftz_f32(float& d, float a) { d = approximately(1.0 / flushed(a), 1); }
void min_NaN_f32(float& d, float a, float b) { d = std::isunordered(a, b) ? NAN : std::min(a, b); }
void max_NaN_f32(float& d, float a, float b) { d = std::isunordered(a, b) ? NAN : std::max(a, b); }

void cvt_f32_f16(float& d, b16 a) { d = from_f16(a); }
void cvt_rn_f16_f32(b16& d, float a) { d = to_f16(a); }
// The first operand goes in the upper half.
void cvt_rn_f16x2_f32(b32& d, float a, float b) { d = b32{to_f16(a)} << 16 | to_f16(b); }
void cvt_rn_bf16x2_f32(b32& d, float a, float b) { d = b32{to_bf16(a)} << 16 | to_bf16(b); }

// A copy may land at any time until it is waited for. So its place is spoilt at once, and filled at the last moment.
void cp_async_ca_shared_global(b32 destination, const void* source, int size, int source_size) {
  if ((size != 4 && size != 8 && size != 16) || source_size > size) simt::fault("cp.async has a wrong size");
  void* place = std::memset(in_shared(destination, size), kUndefined, size);
  Copies& mine = copies[simt::thread()];
  mine.pending.push_back(
      {place, source_size > 0 ? checked(source, size) : nullptr, size, source_size, mine.committed_groups});
}

void cp_async_cg_shared_global_L2_128B(b32 destination, const void* source, int size, int source_size) {
  if (size != 16) simt::fault("cp.async.cg copies only 16 bytes");
  cp_async_ca_shared_global(destination, source, size, source_size);
}

void cp_async_commit_group() { ++copies[simt::thread()].committed_groups; }

void cp_async_wait_group(int pending) {
  Copies& mine = copies[simt::thread()];
  const auto later = std::ranges::lower_bound(mine.pending, mine.committed_groups - pending, {}, &Copy::group);
  std::for_each(mine.pending.begin(), later, [](const Copy& copy) {
    std::memset(copy.destination, 0, copy.size);
    if (copy.source) std::memcpy(copy.destination, copy.source, copy.source_size);
  });
  mine.pending.erase(mine.pending.begin(), later);
}

void ldmatrix_sync_aligned_m8n8_x2_shared_b16(b32& r0, b32& r1, b32 p) { std::tie(r0, r1) = ldmatrix<2, false>(p); }
void ldmatrix_sync_aligned_m8n8_x2_trans_shared_b16(b32& r0, b32& r1, b32 p) {
  std::tie(r0, r1) = ldmatrix<2, true>(p);
}
void ldmatrix_sync_aligned_m8n8_x4_shared_b16(b32& r0, b32& r1, b32& r2, b32& r3, b32 p) {
  std::tie(r0, r1, r2, r3) = ldmatrix<4, false>(p);
}
void ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16(b32& r0, b32& r1, b32& r2, b32& r3, b32 p) {
  std::tie(r0, r1, r2, r3) = ldmatrix<4, true>(p);
}

void mma_sync_aligned_m16n8k8_row_col_f32_f16_f16_f32(float& d0, float& d1, float& d2, float& d3, b32 a0, b32 a1,
                                                      b32 b0, float c0, float c1, float c2, float c3) {
  std::tie(d0, d1, d2, d3) = mma<8, from_f16>({{a0, a1}, {b0}, {c0, c1, c2, c3}});
}
void mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(float& d0, float& d1, float& d2, float& d3, b32 a0, b32 a1,
                                                       b32 a2, b32 a3, b32 b0, b32 b1, float c0, float c1, float c2,
                                                       float c3) {
  std::tie(d0, d1, d2, d3) = mma<16, from_f16>({{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}});
}
void mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32(float& d0, float& d1, float& d2, float& d3, b32 a0, b32 a1,
                                                         b32 a2, b32 a3, b32 b0, b32 b1, float c0, float c1, float c2,
                                                         float c3) {
  std::tie(d0, d1, d2, d3) = mma<16, from_bf16>({{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}});
}

}  // namespace sfumato::test::ptx
