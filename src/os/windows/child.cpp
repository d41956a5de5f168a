#include "os/child.h"

#include <csignal>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "os/system.h"
#include "os/windows/win32.h"

namespace sfumato::os {
namespace {

/// As CommandLineToArgvW reads it: backslashes are doubled only before a quote.
std::wstring as_one_word(std::wstring_view word) {
  std::wstring text = L"\"";
  size_t backslashes = 0;
  for (const wchar_t letter : word) {
    if (letter == L'"') text.append(backslashes + 1, L'\\');
    backslashes = letter == L'\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, L'\\') + L'"';
}

std::wstring environment_with(const std::string& variable) {
  std::wstring block = widen(variable) + L'\0';
  wchar_t* const ours = GetEnvironmentStringsW();
  for (const wchar_t* entry = ours; *entry != L'\0'; entry += std::wstring_view(entry).size() + 1) {
    block.append(entry) += L'\0';
  }
  FreeEnvironmentStringsW(ours);
  return block;
}

/// Its processes are killed when this one ends, and show no dialog if they crash.
HANDLE family() {
  static const HANDLE job = [] {
    const HANDLE made = CreateJobObjectW(nullptr, nullptr);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    SetInformationJobObject(made, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return made;
  }();
  return job;
}

}  // namespace

Child::Child(std::span<const char* const> arguments, const std::string& variable) {
  std::wstring line;
  for (const char* word : arguments) line += (line.empty() ? L"" : L" ") + as_one_word(widen(word));
  std::wstring environment = environment_with(variable);
  STARTUPINFOW start{.cb = sizeof start,
                     .dwFlags = STARTF_USESTDHANDLES,
                     .hStdInput = GetStdHandle(STD_INPUT_HANDLE),
                     .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                     .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
  PROCESS_INFORMATION started{};
  if (!CreateProcessW(own_program().c_str(), line.data(), nullptr, nullptr, TRUE,
                      CREATE_UNICODE_ENVIRONMENT | CREATE_SUSPENDED, environment.data(), nullptr, &start, &started)) {
    fail(Fault::Environment, "cannot start a second process: {}.", std::system_category().message(GetLastError()));
  }
  AssignProcessToJobObject(family(), started.hProcess);
  ResumeThread(started.hThread);
  CloseHandle(started.hThread);
  id_ = reinterpret_cast<intptr_t>(started.hProcess);
}

Child::~Child() {
  if (id_ == 0) return;
  kill();
  WaitForSingleObject(handle_of(id_), INFINITE);
  CloseHandle(handle_of(id_));
}

std::optional<int> Child::poll() {
  if (WaitForSingleObject(handle_of(id_), 50) == WAIT_TIMEOUT) return std::nullopt;
  DWORD status = 0;
  GetExitCodeProcess(handle_of(id_), &status);
  CloseHandle(handle_of(std::exchange(id_, 0)));
  // A crash leaves the code of its exception.
  return status > 255 ? 128 + SIGSEGV : static_cast<int>(status);
}

// Only the console interrupts a process here, and it tells all that share it.
void Child::interrupt() const {}

void Child::kill() const {
  constexpr UINT kKilled = 128 + 9;
  if (id_ != 0) TerminateProcess(handle_of(id_), kKilled);
}

// The parent's job sees to it.
void end_with_parent() {}

}  // namespace sfumato::os
