#pragma once

#include <cstdint>

namespace sfumato::devices {

/// Flushes subnormal floats to zero on this thread while it lives. A softmax makes many, and some processors take a
/// hundred times as long over each.
class FlushSubnormals {
 public:
  FlushSubnormals() : saved_(read()) { write(saved_ | kFlush); }
  ~FlushSubnormals() { write(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
#ifdef __x86_64__
  static constexpr uint64_t kFlush = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero.
  static uint64_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#else
  static constexpr uint64_t kFlush = 1 << 24;  // FPCR's FZ.
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

  uint64_t saved_;
};

}  // namespace sfumato::devices
