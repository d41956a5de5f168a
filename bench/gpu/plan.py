"""What is measured: for real, and in a rehearsal without a GPU."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    """A seeded model at one size."""

    name: str
    size: int
    most_gibibytes: int
    # With which it must keep to that limit, which also covers the driver's own memory.
    memory_flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    models: tuple[Model, ...]
    steps: int
    # As tests/cuda/heavy_ops.h describes them.
    ops: tuple[str, ...]
    runs_of_each_op: int
    # Of tests/oracle/pictures/cases.json.
    pictures: tuple[str, ...]
    verified_size: int
    is_rehearsal: bool

    def judge(self, holds: bool) -> bool | None:
        """Times and sizes mean nothing in a rehearsal."""
        return None if self.is_rehearsal else holds

    @property
    def torch_device(self) -> str:
        return "cpu" if self.is_rehearsal else "cuda"


REAL = Plan(
    models=(Model("sd15", 512, 3), Model("sdxl", 1024, 7, ("--max-memory", "6G"))),
    steps=20,
    ops=(
        # A guided step of SD 1.5 at 512x512.
        "conv 2 64 320 320",
        "conv 2 32 640 640",
        "conv 2 16 1280 1280",
        "conv 2 8 2560 1280",
        "linear 8192 320 960",
        "linear 2048 2560 640",
        "linear 512 1280 1280",
        "geglu 8192 320 1280",
        "attention 2 4096 4096 8 40",
        "attention 2 4096 77 8 40",
        "attention 2 1024 1024 8 80",
        "attention 2 256 256 8 160",
        # SDXL at 1024x1024.
        "linear 2048 1280 3840",
        "linear 2048 5120 1280",
        "geglu 2048 1280 5120",
        "attention 2 4096 4096 10 64",
        # The VAE at 512x512.
        "conv 1 128 512 512",
        "conv 1 512 128 128",
        "attention 1 4096 4096 1 512",
    ),
    runs_of_each_op=21,
    pictures=("sd1", "sd2-v", "sdxl"),
    verified_size=256,
    is_rehearsal=False,
)

REHEARSAL = Plan(
    models=(Model("small-sd1", 32, 3), Model("small-sdxl", 32, 7, ("--max-memory", "6G"))),
    steps=3,
    ops=("conv 2 8 32 32", "linear 64 32 96", "geglu 64 32 64", "attention 2 64 77 2 40"),
    runs_of_each_op=3,
    pictures=("sd1",),
    verified_size=32,
    is_rehearsal=True,
)
