// Runs recorded launches on AArch64, in place in the file that is its argument. The file is 64-bit words: its size,
// where scratch is, and where the launches are; each launch is its code's offset, first task, end task, buffer count,
// argument count, buffer offsets and arguments. A zero ends them.

namespace {

using Word = long;
using Kernel = void(char* const* buffers, const Word* arguments, Word task, char* scratch);

Word system_call(Word number, Word a, Word b = 0, Word c = 0, Word d = 0, Word e = 0) {
  register Word x8 asm("x8") = number;
  register Word x0 asm("x0") = a;
  register Word x1 asm("x1") = b;
  register Word x2 asm("x2") = c;
  register Word x3 asm("x3") = d;
  register Word x4 asm("x4") = e;
  register Word x5 asm("x5") = 0;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

constexpr Word kOpenAt = 56, kRead = 63, kExit = 93, kMap = 222;
constexpr Word kHere = -100, kReadWrite = 2;
constexpr Word kReadAndWrite = 3, kReadAndExecute = 5, kShared = 1, kPrivate = 2;

}  // namespace

extern "C" void run(const Word* stack) {
  const Word file = system_call(kOpenAt, kHere, stack[2], kReadWrite);
  Word header[3];
  if (system_call(kRead, file, reinterpret_cast<Word>(header), sizeof header) != sizeof header) system_call(kExit, 1);
  char* data = reinterpret_cast<char*>(system_call(kMap, 0, header[0], kReadAndWrite, kShared, file));
  char* code = reinterpret_cast<char*>(system_call(kMap, 0, header[0], kReadAndExecute, kPrivate, file));
  for (const Word* launch = reinterpret_cast<Word*>(data + header[2]); launch[0] != 0;
       launch += 5 + launch[3] + launch[4]) {
    char* buffers[32];
    for (Word index = 0; index < launch[3]; ++index) buffers[index] = data + launch[5 + index];
    for (Word task = launch[1]; task < launch[2]; ++task) {
      reinterpret_cast<Kernel*>(code + launch[0])(buffers, launch + 5 + launch[3], task, data + header[1]);
    }
  }
  system_call(kExit, 0);
}

asm(".globl _start\n_start: mov x0, sp\nb run");
