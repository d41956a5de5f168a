// Debian's libc++ for WebAssembly is built with a stack protector that its C library does not provide.
unsigned long __stack_chk_guard = 0x5f0a70ffUL;

void __stack_chk_fail(void) { __builtin_trap(); }
