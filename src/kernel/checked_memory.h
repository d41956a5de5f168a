#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "kernel/kernel.h"

namespace sfumato::kernel {

/// Who touches memory, and when. Time moves on at each barrier and each new task, so two accesses at one time are
/// unordered unless one thread makes both.
struct Accessor {
  /// A subgroup's fragment, or more than one reader.
  static constexpr int kSeveralThreads = -1;

  int64_t task = 0;
  int64_t task_start = 0;
  int64_t time = 0;
  int thread = 0;
};

/// One of a kernel's memories, as the interpreter sees it. Each access returns what is wrong with it, if anything.
class CheckedMemory {
 public:
  /// `buffer` is ignored unless the memory is a buffer of the launch.
  CheckedMemory(const Memory& memory, std::span<std::byte> buffer);

  std::string read(const Accessor& by, int64_t first, int count);
  std::string write(const Accessor& by, int64_t first, int count);
  /// What was just written is not there until it `arrive`s.
  void delay(int64_t first, int count);
  void arrive(int64_t time, int64_t first, int count);

  /// Of an access that was found right.
  std::span<std::byte> bytes(int64_t first, int count) const { return bytes_.subspan(first * size_, count * size_); }

 private:
  struct Mark {
    int64_t time = -1;
    int thread = 0;
    int64_t task = 0;

    bool is_unordered_with(const Accessor& other) const {
      return time == other.time && (thread != other.thread || thread == Accessor::kSeveralThreads);
    }
  };

  std::string check_bounds(int64_t first, int count) const;

  Space space_;
  int64_t size_;
  std::vector<std::byte> own_;
  std::span<std::byte> bytes_;
  std::vector<Mark> writes_;
  std::vector<Mark> reads_;
};

}  // namespace sfumato::kernel
