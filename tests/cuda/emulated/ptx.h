#pragma once

// PTX's instructions, written from the manual ("Parallel Thread Execution ISA") and from nothing in the compiler. Each
// function has its instruction's name, and its operands in order. Emulated kernels include this, so it includes
// nothing.
namespace sfumato::test::ptx {

using b16 = unsigned short;
using b32 = unsigned;

struct Block {
  unsigned index;
  unsigned threads;
  unsigned shared_bytes;
  /// Whether so many bytes of global memory are allocated.
  bool (*is_allocated)(const void* start, unsigned long bytes);
};

/// Returns null, or what the block did that a GPU does not allow.
[[nodiscard]] const char* run(const Block& block, void (*kernel)(void*), void* parameters);

unsigned block_index();
void* shared_memory();
b32 shared_address(const void* generic);
/// Faults unless the bytes exist and are aligned to their count.
void* checked(const void* start, unsigned long bytes);

void ex2_approx_ftz_f32(float& d, float a);
void sqrt_approx_ftz_f32(float& d, float a);
void rcp_approx_ftz_f32(float& d, float a);
void min_NaN_f32(float& d, float a, float b);
void max_NaN_f32(float& d, float a, float b);

void cvt_f32_f16(float& d, b16 a);
void cvt_rn_f16_f32(b16& d, float a);
void cvt_rn_f16x2_f32(b32& d, float a, float b);
void cvt_rn_bf16x2_f32(b32& d, float a, float b);

void cp_async_ca_shared_global(b32 destination, const void* source, int size, int source_size);
void cp_async_cg_shared_global_L2_128B(b32 destination, const void* source, int size, int source_size);
void cp_async_commit_group();
void cp_async_wait_group(int pending);

void ldmatrix_sync_aligned_m8n8_x2_shared_b16(b32& r0, b32& r1, b32 p);
void ldmatrix_sync_aligned_m8n8_x2_trans_shared_b16(b32& r0, b32& r1, b32 p);
void ldmatrix_sync_aligned_m8n8_x4_shared_b16(b32& r0, b32& r1, b32& r2, b32& r3, b32 p);
void ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16(b32& r0, b32& r1, b32& r2, b32& r3, b32 p);

void mma_sync_aligned_m16n8k8_row_col_f32_f16_f16_f32(float& d0, float& d1, float& d2, float& d3, b32 a0, b32 a1,
                                                      b32 b0, float c0, float c1, float c2, float c3);
void mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(float& d0, float& d1, float& d2, float& d3, b32 a0, b32 a1,
                                                       b32 a2, b32 a3, b32 b0, b32 b1, float c0, float c1, float c2,
                                                       float c3);
void mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32(float& d0, float& d1, float& d2, float& d3, b32 a0, b32 a1,
                                                         b32 a2, b32 a3, b32 b0, b32 b1, float c0, float c1, float c2,
                                                         float c3);

}  // namespace sfumato::test::ptx
