#pragma once

#include <string>
#include <utility>

#include "codegen/gpu_binary.h"
#include "toolchain/translator.h"

namespace sfumato::toolchain {

/// For a device that compiles source text itself, so that a binary is just that text.
class TextTranslator final : public Translator {
 public:
  using Print = std::string (*)(const kernel::Kernel&);

  TextTranslator(std::string language, std::string extension, Print print)
      : language_(std::move(language)), extension_(std::move(extension)), print_(print) {}

  std::string identity() const override { return language_; }
  std::string extension() const override { return extension_; }
  std::string source(const kernel::Kernel& kernel) const override { return print_(kernel); }
  kernel::Binary compile(const kernel::Kernel& kernel) const override {
    const std::string text = source(kernel);
    return codegen::gpu_binary(kernel, std::as_bytes(std::span(text)));
  }

 private:
  std::string language_;
  std::string extension_;
  Print print_;
};

}  // namespace sfumato::toolchain
