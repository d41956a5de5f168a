#include "cuda/emulated/emulator.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "support/simt_library.h"

namespace sfumato::test {
namespace {

constexpr size_t kNone = std::string::npos;

/// `asm("a.b {%0, %1}, [%2];" : "=r"(x), "=r"(y) : "r"(z))` becomes `ptx::a_b((x), (y), (z))`.
class AsmStatement {
 public:
  /// `text` starts at the opening parenthesis.
  explicit AsmStatement(std::string_view text) : text_(text) {
    while (text_.at(at_) != ':') {
      if (text_[at_] == '"') {
        instruction_ += enclosed('"');
      } else {
        ++at_;
      }
    }
    while (text_.at(at_) != ')') {
      if (text_[at_] == '(') {
        operands_.push_back(enclosed(')'));
      } else {
        ++at_;
      }
    }
  }

  size_t length() const { return at_ + 1; }

  std::string call() const {
    const size_t name_end = instruction_.find_first_of(" ;");
    std::string name = instruction_.substr(0, name_end);
    if (const size_t colons = name.find("::"); colons != kNone) name.replace(colons, 2, ".");
    std::ranges::replace(name, '.', '_');
    std::string arguments;
    for (size_t at = name_end; instruction_.at(at) != ';'; ++at) {
      if (instruction_[at] == '%') {
        size_t digits = 0;
        arguments += fmt::format("({})", operands_.at(std::stoi(instruction_.substr(at + 1), &digits)));
        at += digits;
      } else if (std::string_view("{}[]").find(instruction_[at]) == kNone) {
        arguments += instruction_[at];
      }
    }
    return fmt::format("ptx::{}({})", name, arguments);
  }

 private:
  std::string_view enclosed(char closing) {
    const size_t start = at_ + 1;
    at_ = text_.find(closing, start) + 1;
    return text_.substr(start, at_ - 1 - start);
  }

  std::string_view text_;
  size_t at_ = 1;
  std::string instruction_;
  std::vector<std::string_view> operands_;
};

/// Replaces the text from `opening` to `closing`, if it is there, and returns what was between them.
std::string cut(std::string& source, std::string_view opening, std::string_view closing, std::string_view replacement) {
  const size_t start = source.find(opening);
  if (start == kNone) return {};
  const size_t end = source.find(closing, start);
  std::string between = source.substr(start + opening.size(), end - start - opening.size());
  source.replace(start, end + closing.size() - start, replacement);
  return between;
}

std::string as_cpp(std::string source, size_t number) {
  for (const std::string_view keyword : {" asm(", " asm volatile("}) {
    for (size_t at = source.find(keyword); at != kNone; at = source.find(keyword, at)) {
      const AsmStatement statement(std::string_view(source).substr(at + keyword.size() - 1));
      source.replace(at + 1, keyword.size() - 2 + statement.length(), statement.call());
    }
  }
  cut(source, "extern __shared__ uint4 shared[]", ";", "uint4* const shared = (uint4*)ptx::shared_memory();");
  const std::string bound = cut(source, "extern \"C\" __global__ void __launch_bounds__(", ")", "void");
  return fmt::format("namespace kernel{0} {{\n{1}\nextern \"C\" const auto entry{0} = entry_of<run>(run, {2});\n}}\n",
                     number, source, bound.substr(0, bound.find(',')));
}

std::mutex mutex;
/// Null until it is compiled.
std::map<std::string, const KernelEntry*> kernels;

void compile_announced() {
  std::string text = "#include \"cuda/emulated/cuda_language.h\"\n";
  std::vector<const KernelEntry**> wanted;
  for (auto& [source, entry] : kernels) {
    if (entry != nullptr) continue;
    text += as_cpp(source, wanted.size());
    wanted.push_back(&entry);
  }
  // Most kernels run too briefly to repay optimising them.
  const simt::Library library(text, {"-O0", "-w", "-ffp-contract=off", "-fno-asynchronous-unwind-tables",
                                     "-Wl,-Bsymbolic", SFUMATO_TEST_DRIVER});
  if (!library.diagnostics().empty()) throw std::runtime_error(library.diagnostics());
  for (size_t number = 0; number < wanted.size(); ++number) {
    *wanted[number] = static_cast<const KernelEntry*>(library.find(fmt::format("entry{}", number)));
  }
}

}  // namespace

void announce_kernel(const std::string& source) {
  const std::scoped_lock lock(mutex);
  kernels.try_emplace(source);
}

const KernelEntry& emulated_kernel(const std::string& source) {
  const std::scoped_lock lock(mutex);
  const KernelEntry*& entry = kernels[source];
  if (entry == nullptr) compile_announced();
  return *entry;
}

}  // namespace sfumato::test
