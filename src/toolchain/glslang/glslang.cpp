#include "toolchain/glslang/glslang.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <glslang/build_info.h>

#include <array>
#include <memory>
#include <optional>

#include "base/error.h"
#include "os/library.h"

// The part of glslang's C interface that is called. It is the same in every release from 12 to 16.
#define SFUMATO_GLSLANG_FUNCTIONS(X) \
  X(initialize_process)              \
  X(shader_create)                   \
  X(shader_delete)                   \
  X(shader_preprocess)               \
  X(shader_parse)                    \
  X(shader_get_info_log)             \
  X(program_create)                  \
  X(program_delete)                  \
  X(program_add_shader)              \
  X(program_link)                    \
  X(program_get_info_log)            \
  X(program_SPIRV_generate)          \
  X(program_SPIRV_get_size)          \
  X(program_SPIRV_get)

namespace sfumato::toolchain {

/// Each starts as the linked one.
struct Glslang::Functions {
#define SFUMATO_DECLARE(name) decltype(&glslang_##name) name = glslang_##name;  // NOLINT(bugprone-macro-parentheses)
  SFUMATO_GLSLANG_FUNCTIONS(SFUMATO_DECLARE)
#undef SFUMATO_DECLARE

  bool bind(const os::Library& library) {
    bool has_all = true;
#define SFUMATO_BIND(name) has_all &= library.bind("glslang_" #name, name);
    SFUMATO_GLSLANG_FUNCTIONS(SFUMATO_BIND)
#undef SFUMATO_BIND
    return has_all;
  }
};

namespace {

/// As `glslang_get_version` fills it.
struct Version {
  int major = GLSLANG_VERSION_MAJOR;
  int minor = GLSLANG_VERSION_MINOR;
  int patch = GLSLANG_VERSION_PATCH;
  const char* flavor = nullptr;

  std::string text() const { return fmt::format("{}.{}.{}", major, minor, patch); }
};

struct Input {
  glslang_input_t known;
  /// Later releases append callbacks for `#include`, and must find them null.
  std::array<void*, 8> appended{};
};

}  // namespace

Glslang::Glslang(const Functions& functions, std::string version)
    : functions_(functions), version_(std::move(version)) {
  ensure(functions_.initialize_process() != 0, "glslang {} did not start", version_);
}

const Glslang& Glslang::linked() {
  static const Functions functions;
  static const Glslang glslang(functions, Version().text());
  return glslang;
}

const Glslang* Glslang::with_matrices() {
  if (GLSLANG_VERSION_MAJOR >= 14) return &linked();
  static const std::optional<Glslang> glslang = []() -> std::optional<Glslang> {
    static Functions functions;
    std::string problem;
    const std::optional<os::Library> library = os::Library::open_first({kNewerLibrary}, problem);
    void (*get_version)(Version*) = nullptr;
    if (!library || !functions.bind(*library) || !library->bind("glslang_get_version", get_version)) return {};
    Version version;
    get_version(&version);
    return Glslang(functions, version.text());
  }();
  return glslang ? &*glslang : nullptr;
}

std::vector<uint32_t> Glslang::compile(const std::string& source, std::string_view name) const {
  const Functions& call = functions_;
  const Input input{{.language = GLSLANG_SOURCE_GLSL,
                     .stage = GLSLANG_STAGE_COMPUTE,
                     .client = GLSLANG_CLIENT_VULKAN,
                     .client_version = GLSLANG_TARGET_VULKAN_1_1,
                     .target_language = GLSLANG_TARGET_SPV,
                     .target_language_version = GLSLANG_TARGET_SPV_1_3,
                     .code = source.c_str(),
                     .default_version = 450,
                     .default_profile = GLSLANG_NO_PROFILE,
                     .messages = GLSLANG_MSG_DEFAULT_BIT,
                     .resource = glslang_default_resource()}};
  const auto refuse = [&](const char* log) {
    fail(Fault::Internal, "glslang {} refused kernel '{}': {}", version_, name, log);
  };

  const std::unique_ptr<glslang_shader_t, decltype(call.shader_delete)> shader(call.shader_create(&input.known),
                                                                               call.shader_delete);
  if (!call.shader_preprocess(shader.get(), &input.known) || !call.shader_parse(shader.get(), &input.known)) {
    refuse(call.shader_get_info_log(shader.get()));
  }
  const std::unique_ptr<glslang_program_t, decltype(call.program_delete)> program(call.program_create(),
                                                                                  call.program_delete);
  call.program_add_shader(program.get(), shader.get());
  if (!call.program_link(program.get(), GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT)) {
    refuse(call.program_get_info_log(program.get()));
  }
  // Not optimised: every driver does that itself.
  call.program_SPIRV_generate(program.get(), GLSLANG_STAGE_COMPUTE);
  std::vector<uint32_t> words(call.program_SPIRV_get_size(program.get()));
  call.program_SPIRV_get(program.get(), words.data());
  return words;
}

}  // namespace sfumato::toolchain
