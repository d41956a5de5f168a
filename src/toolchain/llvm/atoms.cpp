#include "toolchain/llvm/atoms.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace sfumato::toolchain {
namespace {

using kernel::Scalar;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

/// One row of sums in a vector, to each lane of which an instruction adds two products: AVX-512's `vdpbf16ps`, or
/// Arm's `bfdot`.
class DotProducts final : public AtomWriter {
 public:
  DotProducts(const MatrixAtom& atom, bool is_x86, llvm::IRBuilder<>& ir)
      : lanes_(atom.columns), is_x86_(is_x86), ir_(ir) {}

  llvm::Type* type_of(Scalar fragment) override {
    return fragment == Scalar::Sums ? llvm::FixedVectorType::get(ir_.getFloatTy(), lanes_)
                                    : llvm::FixedVectorType::get(ir_.getBFloatTy(), 2 * lanes_);
  }
  Value* zero() override { return llvm::ConstantFP::get(type_of(Scalar::Sums), 0); }

  Value* load(Scalar fragment, Value* address, Value* /*stride*/) override {
    if (fragment != Scalar::Left) return ir_.CreateAlignedLoad(type_of(fragment), address, kPair);
    Value* pair = ir_.CreateAlignedLoad(ir_.getFloatTy(), address, kPair);
    return ir_.CreateBitCast(ir_.CreateVectorSplat(lanes_, pair), type_of(fragment));
  }
  Value* store(Value* sums, Value* address, Value* /*stride*/) override {
    return ir_.CreateAlignedStore(sums, address, kPair);
  }
  Value* multiply_add(Value* left, Value* right, Value* sums) override {
    const intrinsic::ID id =
        is_x86_ ? intrinsic::ID{intrinsic::x86_avx512bf16_dpbf16ps_512} : intrinsic::ID{intrinsic::aarch64_neon_bfdot};
    return ir_.CreateIntrinsic(sums->getType(), id, {sums, right, left});
  }

 private:
  static constexpr llvm::Align kPair = llvm::Align::Constant<4>();

  int lanes_;
  bool is_x86_;
  llvm::IRBuilder<>& ir_;
};

/// One row of 32-bit sums in a vector, to each lane of which four products of bytes are added: by VNNI's `vpdpbusd`,
/// by Arm's `sdot`, or by four of AVX2's instructions.
class ByteProducts final : public AtomWriter {
 public:
  ByteProducts(const MatrixAtom& atom, bool is_x86, llvm::IRBuilder<>& ir) : atom_(atom), is_x86_(is_x86), ir_(ir) {}

  llvm::Type* type_of(Scalar /*fragment*/) override { return vector_of(32); }
  Value* zero() override { return llvm::ConstantInt::get(vector_of(32), 0); }

  Value* load(Scalar fragment, Value* address, Value* /*stride*/) override {
    if (fragment == Scalar::Right) return ir_.CreateAlignedLoad(vector_of(32), address, kLane);
    return ir_.CreateVectorSplat(atom_.columns, ir_.CreateAlignedLoad(ir_.getInt32Ty(), address, kLane));
  }
  Value* store(Value* sums, Value* address, Value* /*stride*/) override {
    Value* reals = ir_.CreateSIToFP(sums, sums->getType()->getWithNewType(ir_.getFloatTy()));
    return ir_.CreateAlignedStore(reals, address, kLane);
  }
  Value* multiply_add(Value* left, Value* right, Value* sums) override {
    if (atom_.factors == DType::U8) {
      const bool is_wide = atom_.columns == 16;
      return ir_.CreateIntrinsic(is_wide ? intrinsic::x86_avx512_vpdpbusd_512 : intrinsic::x86_avx512_vpdpbusd_256, {},
                                 {sums, left, right});
    }
    left = ir_.CreateBitCast(left, vector_of(8));
    right = ir_.CreateBitCast(right, vector_of(8));
    if (!is_x86_) return ir_.CreateIntrinsic(sums->getType(), intrinsic::aarch64_neon_sdot, {sums, right, left});
    // AVX2 multiplies unsigned by signed, and saturates pairs at 16 bits. With its sign moved across, a pair fits.
    Value* sizes = ir_.CreateBinaryIntrinsic(intrinsic::abs, left, ir_.getFalse());
    Value* flipped = ir_.CreateIntrinsic(intrinsic::x86_avx2_psign_b, {}, {right, left});
    Value* pairs = ir_.CreateIntrinsic(intrinsic::x86_avx2_pmadd_ub_sw, {}, {sizes, flipped});
    Value* ones = llvm::ConstantInt::get(vector_of(16), 1);
    return ir_.CreateAdd(sums, ir_.CreateIntrinsic(intrinsic::x86_avx2_pmadd_wd, {}, {pairs, ones}));
  }

 private:
  static constexpr llvm::Align kLane = llvm::Align::Constant<4>();

  llvm::Type* vector_of(int bits) { return llvm::FixedVectorType::get(ir_.getIntNTy(bits), atom_.columns * 32 / bits); }

  MatrixAtom atom_;
  bool is_x86_;
  llvm::IRBuilder<>& ir_;
};

/// Intel's AMX. Every fragment is a tile of one shape. LLVM allocates the tiles, configures them as a kernel starts,
/// and releases them as it ends.
class Tiles final : public AtomWriter {
 public:
  Tiles(const MatrixAtom& atom, llvm::IRBuilder<>& ir)
      : rows_(ir.getInt16(atom.rows)), row_bytes_(ir.getInt16(atom.columns * sizeof(float))), ir_(ir) {}

  llvm::Type* type_of(Scalar /*fragment*/) override { return llvm::Type::getX86_AMXTy(ir_.getContext()); }
  Value* zero() override { return ir_.CreateIntrinsic(intrinsic::x86_tilezero_internal, {}, {rows_, row_bytes_}); }

  Value* load(Scalar /*fragment*/, Value* address, Value* stride) override {
    return ir_.CreateIntrinsic(intrinsic::x86_tileloadd64_internal, {}, {rows_, row_bytes_, address, stride});
  }
  Value* store(Value* sums, Value* address, Value* stride) override {
    return ir_.CreateIntrinsic(intrinsic::x86_tilestored64_internal, {}, {rows_, row_bytes_, address, stride, sums});
  }
  Value* multiply_add(Value* left, Value* right, Value* sums) override {
    return ir_.CreateIntrinsic(intrinsic::x86_tdpbf16ps_internal, {},
                               {rows_, row_bytes_, row_bytes_, sums, left, right});
  }

 private:
  Value* rows_;
  Value* row_bytes_;
  llvm::IRBuilder<>& ir_;
};

}  // namespace

std::unique_ptr<AtomWriter> atom_writer(const MatrixAtom& atom, const target::Target& target, llvm::IRBuilder<>& ir) {
  if (atom.rows > 1) return std::make_unique<Tiles>(atom, ir);
  const bool is_x86 = target.architecture == target::Architecture::X86_64;
  if (atom.is_integer()) return std::make_unique<ByteProducts>(atom, is_x86, ir);
  return std::make_unique<DotProducts>(atom, is_x86, ir);
}

}  // namespace sfumato::toolchain
