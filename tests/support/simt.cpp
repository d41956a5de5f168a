#include "support/simt.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <memory>

// Null unless the program has the address sanitizer, which must be told of every change of stack.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, size_t size);
}

namespace sfumato::test::simt {
namespace {

#ifdef __x86_64__
/// `swapcontext` makes a system call, which would be most of the cost of a matrix instruction.
class Registers {
 public:
  void prepare(std::byte* stack, size_t bytes, void (*entry)()) {
    // Six registers to restore, `entry` to return to, and a null where its own caller's address would be.
    void** frame = reinterpret_cast<void**>(stack + bytes) - 8;
    std::fill_n(frame, 8, nullptr);
    frame[6] = reinterpret_cast<void*>(entry);
    top_ = static_cast<void*>(frame);
  }
  void switch_to(Registers& next) { swap(&top_, next.top_); }

 private:
  [[gnu::naked, gnu::noinline]] static void swap(void** /*saved_top*/, void* /*next_top*/) {
    asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
  }

  void* top_ = nullptr;
};
#else
class Registers {
 public:
  void prepare(std::byte* stack, size_t bytes, void (*entry)()) {
    getcontext(&context_);
    context_.uc_stack = {.ss_sp = stack, .ss_size = bytes};
    makecontext(&context_, entry, 0);
  }
  void switch_to(Registers& next) { swapcontext(&context_, &next.context_); }

 private:
  ucontext_t context_{};
};
#endif

struct Fiber {
  Registers registers;
  const void* stack = nullptr;
  size_t stack_bytes = 0;
  void* fake_stack = nullptr;
};

/// Where a thread waits.
struct Stop {
  enum class Kind { Exchange, Barrier, End };

  Kind kind = Kind::End;
  Exchange exchange = nullptr;

  bool operator==(const Stop&) const = default;
};

/// Each thread of a subgroup runs to its next stop and hands over to its neighbour. The last hands back to the host,
/// which sees what they have stopped for.
class Scheduler {
 public:
  Scheduler()
      : stacks_(static_cast<std::byte*>(mmap(nullptr, kMaxThreads * kStackStride, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (stacks_ == MAP_FAILED) std::abort();
    madvise(stacks_, kMaxThreads * kStackStride, MADV_NOHUGEPAGE);
  }
  ~Scheduler() { munmap(stacks_, kMaxThreads * kStackStride); }
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  static Scheduler& current() {
    thread_local const auto scheduler = std::make_unique<Scheduler>();
    return *scheduler;
  }

  const char* run(const Group& group, void (*kernel)(void*), void* context) {
    if (group.threads < 1 || group.threads > kMaxThreads) return "a group has too many threads, or none";
    group_ = group;
    kernel_ = kernel;
    context_ = context;
    problem_ = nullptr;
    for (int index = 0; index < group.threads; ++index) prepare(index);
    const int subgroups = (group.threads + group.subgroup_size - 1) / group.subgroup_size;
    do {
      for (int turn = 0; turn < subgroups && !problem_; ++turn) {
        run_to_barrier((group.backwards ? subgroups - 1 - turn : turn) * group.subgroup_size);
      }
      if (!problem_ && !agree(0, group.threads)) problem_ = "some threads ended while others waited at a barrier";
    } while (!problem_ && stops_[0].kind == Stop::Kind::Barrier);
    // Frames that never returned have left their guard zones poisoned.
    if (problem_ && __asan_unpoison_memory_region) __asan_unpoison_memory_region(stacks_, group.threads * kStackStride);
    return problem_;
  }

  int thread() const { return thread_; }

  void wait(Stop stop, void* record) {
    stops_[thread_] = stop;
    records_[thread_] = record;
    Fiber& mine = fibers_[thread_];
    if (thread_ == last_ || problem_) return hand_over(mine, host_);
    thread_ += group_.backwards ? -1 : 1;
    hand_over(mine, fibers_[thread_]);
  }

  [[noreturn]] void end(const char* problem) {
    problem_ = problem;
    wait({}, nullptr);
    std::abort();
  }

 private:
  /// An unoptimised kernel has a slot on the stack for each of its values.
  static constexpr size_t kStackBytes = size_t{1} << 20;
  /// Not a power of two, or the threads' frames would all compete for the same few lines of the cache.
  static constexpr size_t kStackStride = kStackBytes + 17 * 64;

  void prepare(int index) {
    std::byte* stack = stacks_ + index * kStackStride;
    fibers_[index].stack = stack;
    fibers_[index].stack_bytes = kStackBytes;
    fibers_[index].registers.prepare(stack, kStackBytes, [] {
      Scheduler& scheduler = current();
      scheduler.arrive(scheduler.fibers_[scheduler.thread_]);
      scheduler.kernel_(scheduler.context_);
      scheduler.end(nullptr);
    });
  }

  void run_to_barrier(int first) {
    const int lanes = std::min(group_.subgroup_size, group_.threads - first);
    while (true) {
      thread_ = group_.backwards ? first + lanes - 1 : first;
      last_ = group_.backwards ? first : first + lanes - 1;
      hand_over(host_, fibers_[thread_]);
      if (!problem_ && !agree(first, lanes)) problem_ = "the threads of a subgroup went different ways";
      if (problem_ || stops_[first].kind != Stop::Kind::Exchange) return;
      stops_[first].exchange(&records_[first], lanes);
    }
  }

  bool agree(int first, int count) const {
    return std::count(&stops_[first], &stops_[first] + count, stops_[first]) == count;
  }

  void hand_over(Fiber& from, Fiber& to) {
    previous_ = &from;
    if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(&from.fake_stack, to.stack, to.stack_bytes);
    from.registers.switch_to(to.registers);
    arrive(from);
  }

  /// This is also how the host's own stack becomes known.
  void arrive(const Fiber& at) {
    if (!__sanitizer_finish_switch_fiber) return;
    __sanitizer_finish_switch_fiber(at.fake_stack, &previous_->stack, &previous_->stack_bytes);
  }

  std::byte* stacks_;
  Fiber host_;
  Fiber* previous_ = nullptr;
  std::array<Fiber, kMaxThreads> fibers_;
  std::array<Stop, kMaxThreads> stops_;
  std::array<void*, kMaxThreads> records_{};

  Group group_;
  void (*kernel_)(void*) = nullptr;
  void* context_ = nullptr;
  const char* problem_ = nullptr;
  int thread_ = 0;
  int last_ = 0;
};

struct Shuffle {
  float given;
  int mask;
  float taken = 0;
  bool has_partner = false;
};

void shuffle(Lanes<Shuffle> lanes) {
  for (int lane = 0; lane < lanes.count; ++lane) {
    const int partner = lane ^ lanes[lane].mask;
    lanes[lane].has_partner = partner >= 0 && partner < lanes.count;
    if (lanes[lane].has_partner) lanes[lane].taken = lanes[partner].given;
  }
}

}  // namespace

const char* run(const Group& group, void (*kernel)(void*), void* context) {
  return Scheduler::current().run(group, kernel, context);
}

int thread() { return Scheduler::current().thread(); }
void barrier() { Scheduler::current().wait({Stop::Kind::Barrier}, nullptr); }
void fault(const char* why) { Scheduler::current().end(why); }
void meet(void* record, Exchange exchange) { Scheduler::current().wait({Stop::Kind::Exchange, exchange}, record); }

float shuffle_xor(float value, int mask) {
  Shuffle mine{value, mask};
  meet<shuffle>(mine);
  if (!mine.has_partner) fault("a shuffle reached outside its subgroup");
  return mine.taken;
}

}  // namespace sfumato::test::simt
