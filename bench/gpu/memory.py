"""How much of the GPU's memory other processes take, as the driver counts it."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")


def watch_memory(work: Callable[[], Result], library: str) -> tuple[Result, int]:
    """The result of `work`, and the most bytes by which the first GPU's free memory fell meanwhile."""
    driver = ctypes.CDLL(library)
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()

    def call(name: str, *arguments: object) -> None:
        if error := driver[name](*arguments):
            raise OSError(f"{name} gave CUDA error {error}")

    def free_bytes() -> int:
        call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    try:
        before = least = free_bytes()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(work)
            # The decoder's buffers may last only tens of milliseconds.
            while wait([running], timeout=0.002).not_done:
                least = min(least, free_bytes())
        return running.result(), before - least
    finally:
        call("cuCtxPopCurrent_v2", ctypes.byref(context))
        call("cuDevicePrimaryCtxRelease_v2", 0)
