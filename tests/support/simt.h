#pragma once

// Runs a GPU's group of threads on the calling thread, as fibers. It knows no shading language. Emulated kernels
// include this file, so it includes nothing: a standard header would take longer to compile than they do.
namespace sfumato::test::simt {

constexpr int kMaxThreads = 1024;

struct Group {
  int threads = 1;
  /// Subgroups are runs of this many adjacent threads. The last may be shorter.
  int subgroup_size = 32;
  /// A thread runs until it must wait, and a subgroup until a barrier, so a missing barrier gives a wrong result in
  /// one order or the other. This starts with the last thread instead of the first.
  bool backwards = false;
};

/// Calls `kernel(context)` in each thread. Returns null, or why it stopped early: `fault` was called, or the threads
/// did not all come to the same barrier or exchange. No exception may leave a kernel.
[[nodiscard]] const char* run(const Group& group, void (*kernel)(void*), void* context);

// The rest is for the kernel to call.

int thread();
void barrier();
/// Ends the whole group, without unwinding its threads. `why` must outlive the run.
[[noreturn]] void fault(const char* why);

using Exchange = void (*)(void* const* records, int lanes);
/// Waits for the whole subgroup, and then `exchange` runs once on everyone's records, in the order of their lanes.
/// It runs outside any thread, so it may call none of these functions.
void meet(void* record, Exchange exchange);

/// The records of a subgroup.
template <typename Record>
struct Lanes {
  Record& operator[](int lane) const { return *static_cast<Record*>(records[lane]); }

  void* const* records;
  int count;
};

/// `meet`, with types: `meet<shuffle>(mine)` calls `void shuffle(Lanes<Record>)`.
template <auto kExchange, typename Record>
void meet(Record& mine) {
  meet(&mine, [](void* const* records, int lanes) { kExchange(Lanes<Record>{records, lanes}); });
}

/// The `value` of thread number `thread() ^ mask`.
float shuffle_xor(float value, int mask);

}  // namespace sfumato::test::simt
