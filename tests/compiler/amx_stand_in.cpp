#include "compiler/amx_stand_in.h"

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "devices/cpu/cpu_device.h"
#include "toolchain/cpu_toolchain.h"

namespace sfumato::test {
namespace {

#if defined(__x86_64__)

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "AMX would fault: %s\n", rule);
  std::abort();
}

/// An instruction with a three-byte VEX prefix.
struct Instruction {
  explicit Instruction(const mcontext_t& machine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* code = reinterpret_cast<const uint8_t*>(machine.gregs[REG_RIP]);
    require(code[0] == 0xc4 && (code[1] & 0x1f) == 2, "this is none of its instructions");
    const auto value_of = [&](int low_bits, int inverted_high_bit) {
      constexpr std::array kRegisters{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
      return machine.gregs[kRegisters[(low_bits & 7) + ((code[1] & inverted_high_bit) != 0 ? 0 : 8)]];
    };
    form = code[3] << 2 | (code[2] & 3);
    tiles = {code[4] >> 3 & 7, code[4] & 7, ~code[2] >> 3 & 7};
    const int mode = code[4] >> 6;
    if (mode == 3) return;

    const bool has_index = (code[4] & 7) == 4;
    const uint8_t base = has_index ? code[length++] : code[4];
    require(mode != 0 || (base & 7) != 5, "the stand-in needs a base register");
    if (has_index && ((base >> 3 & 7) != 4 || (code[1] & 0x40) == 0)) stride = value_of(base >> 3, 0x40) << (base >> 6);
    int32_t displacement = mode == 1 ? std::bit_cast<int8_t>(code[length]) : 0;
    if (mode == 2) std::memcpy(&displacement, code + length, sizeof displacement);
    length += mode * mode;
    memory = reinterpret_cast<uint8_t*>(value_of(base, 0x20) + displacement);  // NOLINT(performance-no-int-to-ptr)
  }

  /// The opcode, then two bits for the prefix that it implies.
  int form = 0;
  int length = 5;
  std::array<int, 3> tiles{};
  uint8_t* memory = nullptr;
  int64_t stride = 0;
};

constexpr int kSide = 16;
/// Each word is a float, or two bf16.
using Tile = std::array<std::array<uint32_t, kSide>, kSide>;

struct TileUnit {
  void run(const Instruction& instruction) {
    enum Form : uint16_t {
      kConfigureOrRelease = 0x49 << 2,
      kZero = 0x49 << 2 | 3,
      kStore = 0x4b << 2 | 2,
      kLoad = 0x4b << 2 | 3,
      kMultiply = 0x5c << 2 | 2
    };
    if (instruction.form == kConfigureOrRelease) return configure(instruction.memory);
    Tile& first = tile(instruction.tiles[0]);
    const auto for_rows = [&](auto move) {
      for (int row = 0; row < kSide; ++row) move(first[row].data(), instruction.memory + row * instruction.stride);
    };
    switch (instruction.form) {
      case kZero: return first.fill({});
      case kLoad: return for_rows([](void* row, void* memory) { std::memcpy(row, memory, sizeof(Tile) / kSide); });
      case kStore: return for_rows([](void* row, void* memory) { std::memcpy(memory, row, sizeof(Tile) / kSide); });
      case kMultiply: return multiply(first, tile(instruction.tiles[1]), tile(instruction.tiles[2]));
      default: require(false, "the stand-in lacks this instruction");
    }
  }

  void configure(const uint8_t* given) {
    tiles = {};
    configuration = {};
    if (given == nullptr) return;
    std::copy_n(given, configuration.size(), configuration.begin());
    const auto is_zero = [&](int from, int to) { return std::count(given + from, given + to, 0) == to - from; };
    require(given[0] == 1 && is_zero(1, 16) && is_zero(32, 48) && is_zero(56, 64), "the configuration is not valid");
  }

  Tile& tile(int number) {
    require(configuration[16 + 2 * number] == 4 * kSide && configuration[48 + number] == kSide,
            "a tile is not configured as 16 rows of 64 bytes");
    return tiles[number];
  }

  static void multiply(Tile& sums, const Tile& left, const Tile& right) {
    require(&sums != &left && &sums != &right && &left != &right, "a product names a tile twice");
    const auto real = [](uint32_t bits) { return std::bit_cast<float>(bits); };
    for (int row = 0; row < kSide; ++row) {
      for (int k = 0; k < kSide; ++k) {
        for (int column = 0; column < kSide; ++column) {
          const uint32_t a = left[row][k];
          const uint32_t b = right[k][column];
          const float products = real(a << 16) * real(b << 16) + real(a & 0xffff0000) * real(b & 0xffff0000);
          sums[row][column] = std::bit_cast<uint32_t>(real(sums[row][column]) + products);
        }
      }
    }
  }

  std::array<uint8_t, 64> configuration{};
  std::array<Tile, 8> tiles{};
};

void trap_tiles() {
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int /*signal*/, siginfo_t* /*cause*/, void* context) {
    thread_local TileUnit unit;
    mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
    const Instruction instruction(machine);
    unit.run(instruction);
    machine.gregs[REG_RIP] += instruction.length;
  };
  sigaction(SIGILL, &action, nullptr);
}

#else

void trap_tiles() {}

#endif

}  // namespace

Backend amx_stand_in_backend() {
  target::Target target = target::find_preset("cpu:x86-64-v4-amx").value();
  if (devices::cpu_supports(target)) return native_backend(target.name);
  trap_tiles();
  // A device would refuse to open as a target that its processor lacks.
  Backend backend = native_backend("cpu:x86-64-v4-bf16");
  const_cast<target::Target&>(backend.device->target()) = target;
  backend.toolchain = toolchain::open_cpu_toolchain(target, *backend.workers, {});
  return backend;
}

}  // namespace sfumato::test
