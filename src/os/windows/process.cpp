#include "os/process.h"

#include "os/windows/win32.h"

// It needs windows.h first.
#include <shellapi.h>

namespace sfumato::os {

int64_t process_id() { return GetCurrentProcessId(); }

std::vector<std::string> program_arguments(int count, const char* const* given) {
  int wide_count = 0;
  wchar_t** const wide = CommandLineToArgvW(GetCommandLineW(), &wide_count);
  if (wide == nullptr) return {given, given + count};
  std::vector<std::string> arguments;
  arguments.reserve(wide_count);
  for (const wchar_t* word : std::span(wide, wide_count)) arguments.push_back(narrow(word));
  LocalFree(static_cast<void*>(wide));
  return arguments;
}

}  // namespace sfumato::os
