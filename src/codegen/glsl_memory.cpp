#include "codegen/glsl_memory.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "codegen/source_writer.h"

namespace sfumato::codegen {

using kernel::Scalar;

namespace {

std::string sum_of(const GlslAddress& address) {
  if (address.offset == 0) return address.base;
  return fmt::format("({} {} {})", address.base, address.offset < 0 ? '-' : '+', std::abs(address.offset));
}

}  // namespace

GlslMemory::GlslMemory(const kernel::Kernel& kernel, int memory, std::string name)
    : name_(std::move(name)), element_(kernel.memories[memory].element), unit_(narrowest_access(kernel, memory)) {
  if (!is_narrow()) return;
  bool stores_singly = false;
  for (const kernel::Instruction& store : kernel.instructions) {
    if (store.op != kernel::Op::Store || store.memory != memory) continue;
    ensure(element_ == Scalar::F16, "kernel '{}' stores bf16, which no Vulkan target can", kernel.name);
    stores_halves_ = true;
    stores_singly |= kernel[store.operands[1]].type.lanes == 1;
  }
  if (!stores_singly) unit_ = std::max(unit_, 2);
}

std::string GlslMemory::unit_type() const { return holds_single_halves() ? "float16_t" : bits_type(unit_); }

std::string GlslMemory::bits_type(int lanes) const {
  const bool is_real = element_ == Scalar::F32;
  if (words(lanes) == 1) return is_real ? "float" : is_narrow() ? "uint" : "int";
  return fmt::format("{}vec{}", is_real ? "" : is_narrow() ? "u" : "i", words(lanes));
}

std::string GlslMemory::unit_index(GlslAddress address) const {
  if (unit_ == 1) return sum_of(address);
  // An offset left outside the shift becomes part of the instruction.
  if (address.offset % unit_ != 0) address = {sum_of(address), 0};
  const int shift = std::countr_zero(static_cast<unsigned>(unit_));
  return sum_of({fmt::format("({} >> {})", address.base, shift), address.offset / unit_});
}

std::string GlslMemory::at(const GlslAddress& address, int lane) const {
  return fmt::format("{}[{}]", name_, unit_index({address.base, address.offset + lane}));
}

std::string GlslMemory::read(const GlslAddress& address, int lanes) const {
  if (lanes == unit_) return at(address, 0);
  std::string pieces;
  for (int lane = 0; lane < lanes; lane += holds_single_halves() ? 2 : unit_) {
    if (lane > 0) pieces += ", ";
    pieces += holds_single_halves()
                  ? fmt::format("packFloat2x16(f16vec2({}, {}))", at(address, lane), at(address, lane + 1))
                  : at(address, lane);
  }
  return fmt::format("{}({})", bits_type(lanes), pieces);
}

std::string GlslMemory::write(const GlslAddress& address, int lanes, std::string_view bits) const {
  if (lanes == unit_) return fmt::format("{} = {};", at(address, 0), bits);
  constexpr std::string_view kComponents = "xyzw";
  std::string text = fmt::format("{{ const {} bits = {};", bits_type(lanes), bits);
  for (int lane = 0; lane < lanes; lane += unit_) {
    std::string piece = fmt::format("bits.{}", kComponents.substr(words(lane), std::max(words(unit_), 1)));
    if (holds_single_halves()) piece = fmt::format("unpackFloat2x16({}).{}", piece, kComponents[lane % 2]);
    text += fmt::format(" {} = {};", at(address, lane), piece);
  }
  return text + " }";
}

std::string GlslMemory::load(const GlslAddress& address, int lanes) const {
  if (!is_narrow()) return read(address, lanes);
  const std::string_view widen = element_ == Scalar::F16 ? "widen_f16" : "widen_bf16";
  if (lanes > 1) return fmt::format("{}({})", widen, read(address, lanes));
  if (holds_single_halves()) return fmt::format("float({})", at(address, 0));
  return fmt::format("{}({} >> ({} & 1) * 16).x", widen, at(address, 0), sum_of(address));
}

std::string GlslMemory::store(const GlslAddress& address, int lanes, std::string_view value) const {
  if (!is_narrow()) return write(address, lanes, value);
  if (lanes == 1) return fmt::format("{} = float16_t({});", at(address, 0), value);
  return write(address, lanes, fmt::format("narrow_f16({})", value));
}

std::vector<std::string_view> GlslMemory::conversions(std::span<const GlslMemory> memories) {
  std::vector<std::string_view> functions;
  if (std::ranges::count(memories, Scalar::F16, &GlslMemory::element_) > 0) {
    functions.emplace_back("vec2 widen_f16(uint bits) { return unpackHalf2x16(bits); }");
    functions.emplace_back("vec4 widen_f16(uvec2 bits) { return vec4(widen_f16(bits.x), widen_f16(bits.y)); }");
  }
  if (std::ranges::count(memories, Scalar::BF16, &GlslMemory::element_) > 0) {
    functions.emplace_back(
        "vec2 widen_bf16(uint bits) { return uintBitsToFloat(uvec2(bits << 16, bits & ~0xffffu)); }");
    functions.emplace_back("vec4 widen_bf16(uvec2 bits) { return vec4(widen_bf16(bits.x), widen_bf16(bits.y)); }");
  }
  // packHalf2x16 need not round to nearest.
  if (std::ranges::any_of(memories, &GlslMemory::stores_halves)) {
    functions.emplace_back("uint narrow_f16(vec2 lanes) { return packFloat2x16(f16vec2(lanes)); }");
    functions.emplace_back(
        "uvec2 narrow_f16(vec4 lanes) { return uvec2(narrow_f16(lanes.xy), narrow_f16(lanes.zw)); }");
  }
  return functions;
}

}  // namespace sfumato::codegen
