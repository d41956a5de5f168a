#include "metal/driver/shaders.h"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

#include "metal/driver/invocation.h"
#include "metal/driver/mac.h"
#include "support/simt_library.h"

namespace sfumato::test::mac {
namespace {

/// Does for Metal's compiler what no header can: it reads the attributes, and lays out threadgroup arrays.
class FrontEnd {
 public:
  explicit FrontEnd(const std::string& source) {
    if (source.find("#include <metal_stdlib>\n") == std::string::npos) reject("metal_stdlib is not included");
    shader.uses_matrices = source.find("simdgroup_") != std::string::npos;
    std::istringstream lines(source);
    for (std::string line; std::getline(lines, line); ++line_number_) code_ += translate(std::move(line)) + '\n';
  }

  /// C++ that defines a function `entry`.
  std::string code(const std::string& entry) const {
    return fmt::format(R"(namespace {{ namespace in_{0} {{
#line 1 "program_source"
{1}}}}}
extern "C" void {0}(void* given) {{
  shim::invocation = static_cast<shim::Invocation*>(given);
  in_{0}::{2}({3});
}}
)",
                       entry, code_, shader.name, arguments_);
  }

  Shader shader;

 private:
  void reject(std::string_view why) {
    shader.diagnostics += fmt::format("program_source:{}: error: {}\n", line_number_, why);
  }

  std::string translate(std::string line) {
    std::array<char, 64> type{};
    std::array<char, 64> name{};
    int count = 0;
    if (std::sscanf(line.c_str(), " threadgroup __attribute__((aligned(16))) %63s %63[^[][%d];", type.data(),
                    name.data(), &count) == 3) {
      return threadgroup_array(type.data(), name.data(), count);
    }
    const size_t open = line.find("[[");
    const size_t close = line.find("]]", open);
    if (close == std::string::npos) return line;
    const std::string attribute = line.substr(open + 2, close - open - 2);
    line.erase(open, close + 2 - open);
    if (std::sscanf(attribute.c_str(), "kernel, max_total_threads_per_threadgroup(%d)", &count) == 1 &&
        std::sscanf(line.c_str(), " void %63[^(]", name.data()) == 1) {
      shader.max_threads = count;
      shader.name = name.data();
    } else {
      arguments_ += (arguments_.empty() ? "" : ", ") + argument_for(attribute);
    }
    return line;
  }

  std::string threadgroup_array(std::string_view type, std::string_view name, int count) {
    if (count < 1) reject("an array is empty");
    const uint64_t offset = shader.threadgroup_bytes;
    shader.threadgroup_bytes += (count * (type == "half" || type == "ushort" ? 2 : 4) + 15) / 16 * 16;
    return fmt::format("threadgroup {0}* const {1} = shim::threadgroup_array<{0}>({2});", type, name, offset);
  }

  std::string argument_for(const std::string& attribute) {
    if (attribute == "threadgroup_position_in_grid") return "shim::triple(shim::invocation->position)";
    if (attribute == "threadgroups_per_grid") return "shim::triple(shim::invocation->grid)";
    if (attribute == "thread_index_in_threadgroup") return "shim::thread_index()";
    int slot = 0;
    if (std::sscanf(attribute.c_str(), "buffer(%d)", &slot) != 1) reject("unknown attribute " + attribute);
    if (slot >= kBufferSlots || std::erase(shader.buffer_slots, slot) > 0)
      reject(attribute + " is taken, or out of range");
    shader.buffer_slots.push_back(slot);
    return fmt::format("shim::Buffer{{shim::invocation->buffers[{}]}}", slot);
  }

  int line_number_ = 1;
  std::string code_;
  std::string arguments_;
};

std::mutex shaders_mutex;
std::map<std::string, std::shared_ptr<Shader>> shaders;
/// By the names of their entries in `waiting_code`.
std::map<std::string, std::shared_ptr<Shader>> waiting;
std::string waiting_code;

}  // namespace

std::shared_ptr<const Shader> shader_for(const std::string& source) {
  const std::scoped_lock lock(shaders_mutex);
  std::shared_ptr<Shader>& shader = shaders[source];
  if (shader) return shader;
  const FrontEnd front_end(source);
  shader = std::make_shared<Shader>(front_end.shader);
  if (shader->diagnostics.empty()) {
    const std::string entry = fmt::format("shader{}", shaders.size());
    waiting[entry] = shader;
    waiting_code += front_end.code(entry);
  }
  return shader;
}

void compile_shaders(const char* optimisation) {
  const std::scoped_lock lock(shaders_mutex);
  if (waiting.empty()) return;
  // C's casts would cross address spaces, and reinterpret a vector's bits where Metal converts its values.
  const simt::Library library(
      "#include <metal_stdlib>\n" + std::exchange(waiting_code, {}),
      {optimisation, "-nostdinc", "-I", SFUMATO_SHIM_FOLDER, "-Werror", "-Wold-style-cast", "-Wdouble-promotion",
       "-Wno-psabi", "-flax-vector-conversions=none", "-ffp-contract=off"});
  for (const auto& [entry, shader] : std::exchange(waiting, {})) {
    shader->entry = reinterpret_cast<void (*)(void*)>(library.find(entry));
    if (shader->entry == nullptr) shader->diagnostics = library.diagnostics();
  }
}

void expect_kernel(const std::string& source) { shader_for(source); }

std::string diagnose(const std::vector<std::string>& sources) {
  compile_shaders();
  for (const std::string& source : sources) shader_for(source);
  compile_shaders("-O0");
  for (const std::string& source : sources) {
    if (const auto shader = shader_for(source); !shader->diagnostics.empty()) return shader->diagnostics;
  }
  return {};
}

}  // namespace sfumato::test::mac
