#include "toolchain/llvm/translator.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <numeric>
#include <span>

#include "base/error.h"
#include "base/shape.h"
#include "toolchain/llvm/atoms.h"

namespace sfumato::toolchain {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Scalar;
using kernel::ValueId;
using llvm::Value;

class Translator {
 public:
  Translator(const kernel::Kernel& kernel, const target::Target& target, llvm::Module& module)
      : kernel_(kernel), target_(target), ir_(module.getContext()), values_(kernel.instructions.size()) {
    llvm::Type* pointer = ir_.getPtrTy();
    auto* type = llvm::FunctionType::get(ir_.getVoidTy(), {pointer, pointer, ir_.getInt64Ty(), pointer}, false);
    function_ = llvm::Function::Create(type, llvm::Function::ExternalLinkage, "kernel", module);
    function_->addFnAttr(llvm::Attribute::NoUnwind);
    // Without these, LLVM splits 512-bit vectors in two.
    function_->addFnAttr("min-legal-vector-width", std::to_string(32 * target.lanes));
    function_->addFnAttr("prefer-vector-width", std::to_string(32 * target.lanes));
    function_->addParamAttr(kScratch, llvm::Attribute::NoAlias);
    ir_.SetInsertPoint(new_block("entry"));
    if (kernel.cpu_atom) atom_ = atom_writer(*kernel.cpu_atom, target, ir_);
  }

  uint64_t run() {
    uint64_t buffers = 0;
    uint64_t scratch_bytes = 0;
    for (const kernel::Memory& memory : kernel_.memories) {
      if (memory.space == kernel::Space::Scratch) {
        memories_.push_back(ir_.CreateConstGEP1_64(ir_.getInt8Ty(), function_->getArg(kScratch), scratch_bytes));
        scratch_bytes += round_up(memory.elements * size_of(memory.element), 64);
      } else {
        memories_.push_back(load_entry(kBuffers, ir_.getPtrTy(), buffers++));
      }
      memories_.back()->setName(memory.name);
    }
    emit(kernel_.body);
    ir_.CreateRetVoid();
    return scratch_bytes;
  }

 private:
  enum Parameter : unsigned { kBuffers, kArguments, kTask, kScratch };

  llvm::BasicBlock* new_block(const char* name) { return llvm::BasicBlock::Create(ir_.getContext(), name, function_); }

  Value* load_entry(Parameter table, llvm::Type* type, uint64_t index) {
    return ir_.CreateLoad(type, ir_.CreateConstGEP1_64(type, function_->getArg(table), index));
  }

  llvm::Type* type_of(kernel::Type type) {
    if (is_fragment(type.scalar)) return atom_->type_of(type.scalar);
    llvm::Type* scalar = nullptr;
    switch (type.scalar) {
      case Scalar::Void: return ir_.getVoidTy();
      case Scalar::Bool: scalar = ir_.getInt1Ty(); break;
      case Scalar::Index: scalar = ir_.getInt64Ty(); break;
      case Scalar::F32: scalar = ir_.getFloatTy(); break;
      case Scalar::F16:
      case Scalar::BF16: scalar = ir_.getInt16Ty(); break;
      case Scalar::I32: scalar = ir_.getInt32Ty(); break;
      case Scalar::I8:
      case Scalar::U8: scalar = ir_.getInt8Ty(); break;
      default: fail(Fault::Internal, "a CPU has no {}", name_of(type.scalar));
    }
    return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
  }

  void emit(const kernel::Block& block) {
    for (const ValueId id : block) values_[id] = emit(id, kernel_[id]);
  }

  Value* emit(ValueId id, const Instruction& instruction) {
    const auto operand = [&](int index) {
      return instruction.operands[index] == kernel::kNoValue ? nullptr : values_[instruction.operands[index]];
    };
    Value* a = operand(0);
    Value* b = operand(1);
    llvm::Type* type = type_of(instruction.type);
    const bool real = instruction.type.scalar == Scalar::F32;
    switch (instruction.op) {
      case Op::Constant:
        if (instruction.type.scalar == Scalar::Sums)
          return nullptr;  // Each variable makes its own: tiles have no move.
        return real ? llvm::ConstantFP::get(type, instruction.real) : ir_.getInt64(instruction.integer);
      case Op::Argument: return load_entry(kArguments, type, instruction.integer);
      case Op::Task: return function_->getArg(kTask);
      case Op::Iota: return iota(instruction.type.lanes);
      case Op::Add: return real ? ir_.CreateFAdd(a, b) : ir_.CreateNSWAdd(a, b);
      case Op::Subtract: return real ? ir_.CreateFSub(a, b) : ir_.CreateNSWSub(a, b);
      case Op::Multiply: return real ? ir_.CreateFMul(a, b) : ir_.CreateNSWMul(a, b);
      case Op::Divide: return real ? ir_.CreateFDiv(a, b) : ir_.CreateUDiv(a, b);
      case Op::Remainder: return ir_.CreateURem(a, b);
      case Op::Min: return ir_.CreateSelect(less(a, b), a, b);
      case Op::Max: return max(a, b);
      case Op::MultiplyAdd: return multiply_add(a, b, operand(2));
      case Op::Abs: return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, a);
      case Op::Sqrt: return ir_.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
      case Op::Exp2: return instruction.type.lanes == 16 ? exp2_with_avx512(a) : exp2(a);
      case Op::Less: return less(a, b);
      case Op::And: return ir_.CreateAnd(a, b);
      case Op::Not: return ir_.CreateNot(a);
      case Op::Select: return ir_.CreateSelect(a, b, operand(2));
      case Op::ToFloat: return ir_.CreateSIToFP(a, type);
      case Op::Splat: return ir_.CreateVectorSplat(instruction.type.lanes, a);
      case Op::Join: return weave(a, b, instruction.type.lanes / 2);
      case Op::Sum: return reduce(a, kernel_[instruction.operands[0]].type.lanes, instruction.integer == 1);
      case Op::Load: return load(instruction);
      case Op::Store: return store(instruction, b);
      case Op::Prefetch: return prefetch(address(instruction));
      case Op::LoadFragment: return atom_->load(instruction.type.scalar, address(instruction), stride(instruction));
      case Op::StoreFragment: return atom_->store(operand(2), address(instruction), stride(instruction));
      case Op::MatrixMultiplyAdd: return atom_->multiply_add(a, b, operand(2));
      case Op::Variable: {
        Value* slot = llvm::IRBuilder<>(&function_->front(), function_->front().begin()).CreateAlloca(type);
        ir_.CreateStore(a != nullptr ? a : atom_->zero(), slot);
        return slot;
      }
      case Op::Get: return ir_.CreateLoad(type, a);
      case Op::Set: return ir_.CreateStore(b, a);
      case Op::For: return loop(id, a, b);
      case Op::If: return branch(instruction.body, a);
      default: fail(Fault::Internal, "a CPU has no {}", name_of(instruction.op));
    }
  }

  // Tested at the bottom, which is the form that LLVM's back ends expect.
  Value* loop(ValueId id, Value* begin, Value* end) {
    llvm::BasicBlock* before = ir_.GetInsertBlock();
    llvm::BasicBlock* body = new_block("loop");
    llvm::BasicBlock* after = new_block("after");
    ir_.CreateCondBr(less(begin, end), body, after);
    ir_.SetInsertPoint(body);
    llvm::PHINode* counter = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    values_[id] = counter;
    emit(kernel_[id].body);
    Value* next = ir_.CreateNSWAdd(counter, ir_.getInt64(kernel_[id].integer));
    counter->addIncoming(begin, before);
    counter->addIncoming(next, ir_.GetInsertBlock());
    ir_.CreateCondBr(less(next, end), body, after);
    after->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(after);
    return nullptr;
  }

  Value* branch(const kernel::Block& body, Value* condition) {
    llvm::BasicBlock* taken = new_block("then");
    llvm::BasicBlock* after = new_block("after");
    ir_.CreateCondBr(condition, taken, after);
    ir_.SetInsertPoint(taken);
    emit(body);
    ir_.CreateBr(after);
    after->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(after);
    return nullptr;
  }

  Value* address(const Instruction& access) { return address(access, kernel_.memories[access.memory].element); }

  Value* address(const Instruction& access, Scalar counted) {
    llvm::Type* element = type_of({counted, 1});
    Value* base = ir_.CreateGEP(element, memories_[access.memory], values_[access.operands[0]]);
    return access.integer == 0 ? base : ir_.CreateConstGEP1_64(element, base, access.integer);
  }

  Value* stride(const Instruction& access) {
    return ir_.getInt64(kernel_[access.operands[1]].integer * size_of(kernel_.memories[access.memory].element));
  }

  Value* store(const Instruction& access, Value* value) {
    const Scalar element = kernel_.memories[access.memory].element;
    if (element == Scalar::BF16) value = ir_.CreateFPTrunc(value, value->getType()->getWithNewType(ir_.getBFloatTy()));
    if (is_byte(element)) value = round_to_bytes(value);
    return ir_.CreateAlignedStore(value, address(access), llvm::Align(size_of(element)));
  }

  // The sum's last place is worth 1, so its low bits are the nearest integer. A conversion would make poison of a NaN.
  Value* round_to_bytes(Value* x) {
    llvm::Type* type = x->getType();
    Value* shifted = ir_.CreateFAdd(x, llvm::ConstantFP::get(type, 0x1.8p23));
    return ir_.CreateTrunc(ir_.CreateBitCast(shifted, type->getWithNewType(ir_.getInt32Ty())),
                           type->getWithNewType(ir_.getInt8Ty()));
  }

  Value* load(const Instruction& access) {
    using kernel::Field;
    if (access.field == Field::I4) return load_nibbles(access);
    const Scalar whole = kernel_.memories[access.memory].element;
    const Scalar element = access.field == Field::I8 ? Scalar::I8 : access.field == Field::F16 ? Scalar::F16 : whole;
    llvm::Type* result = type_of(access.type);
    Value* stored = ir_.CreateAlignedLoad(type_of({element, access.type.lanes}), address(access, element),
                                          llvm::Align(size_of(element)));
    if (element == Scalar::I8) {
      return ir_.CreateSIToFP(ir_.CreateSExt(stored, result->getWithNewType(ir_.getInt32Ty())), result);
    }
    if (element == Scalar::F32) return stored;
    if (element == Scalar::I32) return ir_.CreateSExt(stored, result);
    if (element == Scalar::F16 && target_.converts_halves) {
      return ir_.CreateFPExt(ir_.CreateBitCast(stored, result->getWithNewType(ir_.getHalfTy())), result);
    }
    Value* bits = ir_.CreateZExt(stored, result->getWithNewType(ir_.getInt32Ty()));
    return ir_.CreateBitCast(element == Scalar::BF16 ? ir_.CreateShl(bits, 16) : widen_half_bits(bits, result), result);
  }

  // Each lane takes a copy of its word, and shifts its four bits to the top and back, which spreads their sign.
  Value* load_nibbles(const Instruction& access) {
    constexpr int kInWord = 8;
    const int lanes = access.type.lanes;
    const int64_t odd = access.integer & 1;
    Value* index = ir_.CreateNSWAdd(values_[access.operands[0]], ir_.getInt64(odd));
    Value* at = ir_.CreateGEP(ir_.getInt8Ty(), memories_[access.memory], ir_.CreateAShr(index, 1));
    at = ir_.CreateConstGEP1_64(ir_.getInt8Ty(), at, (access.integer - odd) / 2);

    std::vector<int> words(lanes);
    std::vector<uint32_t> shifts(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      words[lane] = lane / kInWord;
      shifts[lane] = 28 - lane % kInWord * 4;
    }
    Value* top = nullptr;
    if (lanes > kInWord) {
      top = ir_.CreateAlignedLoad(type_of({Scalar::I32, lanes / kInWord}), at, llvm::Align(1));
      top = ir_.CreateShuffleVector(top, words);
    } else {
      top = ir_.CreateAlignedLoad(ir_.getIntNTy(std::max(8, 4 * lanes)), at, llvm::Align(1));
      top = ir_.CreateZExt(top, ir_.getInt32Ty());
      if (lanes > 1) top = ir_.CreateVectorSplat(lanes, top);
    }
    Value* shift = lanes > 1
                       ? llvm::ConstantDataVector::get(ir_.getContext(), shifts)
                       : ir_.CreateSelect(ir_.CreateTrunc(index, ir_.getInt1Ty()), ir_.getInt32(24), ir_.getInt32(28));
    return ir_.CreateSIToFP(ir_.CreateAShr(ir_.CreateShl(top, shift), 28), type_of(access.type));
  }

  // Where there is no instruction for it, LLVM would call a library.
  Value* widen_half_bits(Value* half, llvm::Type* real) {
    const auto word = [&](uint64_t value) { return llvm::ConstantInt::get(half->getType(), value); };
    Value* rest = ir_.CreateAnd(half, 0x7fff);
    Value* rebias = ir_.CreateSelect(ir_.CreateICmpULT(rest, word(0x7c00)), word(112U << 23), word(224U << 23));
    Value* normal = ir_.CreateAdd(ir_.CreateShl(rest, 13), rebias);
    Value* subnormal = ir_.CreateFMul(ir_.CreateSIToFP(rest, real), llvm::ConstantFP::get(real, 0x1p-24));
    Value* magnitude =
        ir_.CreateSelect(ir_.CreateICmpULT(rest, word(0x400)), ir_.CreateBitCast(subnormal, half->getType()), normal);
    return ir_.CreateOr(magnitude, ir_.CreateShl(ir_.CreateAnd(half, 0x8000), 16));
  }

  Value* prefetch(Value* pointer) {
    // A read, of data, into the second level: the first is too small to hold what is wanted later.
    return ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                               {pointer, ir_.getInt32(0), ir_.getInt32(2), ir_.getInt32(1)});
  }

  Value* less(Value* a, Value* b) {
    return a->getType()->isFPOrFPVectorTy() ? ir_.CreateFCmpOLT(a, b) : ir_.CreateICmpSLT(a, b);
  }
  Value* max(Value* a, Value* b) { return ir_.CreateSelect(less(b, a), a, b); }
  Value* multiply_add(Value* a, Value* b, Value* c) {
    return ir_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {a->getType()}, {a, b, c});
  }

  Value* iota(int lanes) {
    if (lanes == 1) return llvm::ConstantFP::get(ir_.getFloatTy(), 0);
    std::vector<float> steps(lanes);
    std::iota(steps.begin(), steps.end(), 0.0F);
    return llvm::ConstantDataVector::get(ir_.getContext(), steps);
  }

  Value* weave(Value* a, Value* b, int lanes) {
    std::vector<int> chosen(2 * lanes);
    for (int lane = 0; lane < 2 * lanes; ++lane) chosen[lane] = lane / 2 + lane % 2 * lanes;
    return ir_.CreateShuffleVector(a, b, chosen);
  }

  Value* reduce(Value* vector, int lanes, bool to_largest) {
    const auto part = [&](int first, int count) {
      std::vector<int> chosen(count);
      std::iota(chosen.begin(), chosen.end(), first);
      return ir_.CreateShuffleVector(vector, chosen);
    };
    for (int half = lanes / 2; half > 0; half /= 2) {
      Value* lower = part(0, half);
      Value* upper = part(half, half);
      vector = to_largest ? max(lower, upper) : ir_.CreateFAdd(lower, upper);
    }
    return lanes == 1 ? vector : ir_.CreateExtractElement(vector, uint64_t{0});
  }

  // 2^n times a minimax polynomial for 2^f, where n is the nearest integer. Adding kRounder leaves n + 127 in the low
  // bits, which a shift makes the exponent of a float.
  Value* exp2(Value* x) {
    constexpr double kRounder = 0x1.8p23 + 127;
    constexpr std::array kSeries{0.0013264727F, 0.009671513F, 0.055507336F, 0.24022242F, 0.693147F, 1.0F};
    llvm::Type* type = x->getType();
    const auto real = [&](double value) { return llvm::ConstantFP::get(type, value); };
    x = max(real(-127), x);
    Value* shifted = ir_.CreateFAdd(x, real(kRounder));
    Value* fraction = ir_.CreateFSub(x, ir_.CreateFSub(shifted, real(kRounder)));
    Value* series = polynomial(kSeries, fraction);
    Value* power = ir_.CreateShl(ir_.CreateBitCast(shifted, type->getWithNewType(ir_.getInt32Ty())), 23);
    return ir_.CreateFMul(series, ir_.CreateBitCast(power, type));
  }

  // The same in seven instructions for eleven: one finds x - floor(x), and one scales by 2^floor(x).
  Value* exp2_with_avx512(Value* x) {
    constexpr std::array kSeries{0.0018671445F, 0.009017F, 0.055799935F, 0.24016444F, 0.6931513F, 1.0F};
    constexpr int kRoundDownQuietly = 9;
    constexpr int kUsualRounding = 4;
    const auto call = [&](llvm::Intrinsic::ID id, Value* a, Value* b) {
      return ir_.CreateIntrinsic(id, {}, {a, b, x, ir_.getInt16(0xffff), ir_.getInt32(kUsualRounding)});
    };
    Value* fraction = call(llvm::Intrinsic::x86_avx512_mask_reduce_ps_512, x, ir_.getInt32(kRoundDownQuietly));
    return call(llvm::Intrinsic::x86_avx512_mask_scalef_ps_512, polynomial(kSeries, fraction), x);
  }

  /// From the highest power down.
  Value* polynomial(std::span<const float> coefficients, Value* x) {
    Value* result = llvm::ConstantFP::get(x->getType(), coefficients[0]);
    for (const float coefficient : coefficients.subspan(1)) {
      result = multiply_add(result, x, llvm::ConstantFP::get(x->getType(), coefficient));
    }
    return result;
  }

  const kernel::Kernel& kernel_;
  const target::Target& target_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_ = nullptr;
  std::unique_ptr<AtomWriter> atom_;
  std::vector<Value*> memories_;
  std::vector<Value*> values_;
};

}  // namespace

uint64_t translate(const kernel::Kernel& kernel, const target::Target& target, llvm::Module& module) {
  return Translator(kernel, target, module).run();
}

}  // namespace sfumato::toolchain
