"""Stable Diffusion, compiled for this machine, with diffusers' calls and no PyTorch.

pipe = sfumato.Pipeline.from_pretrained("demo")
pipe("a happy yellow star on a black background", seed=1).images[0].save("star.png")
"""

try:
    from sfumato._native import version as _version
except ModuleNotFoundError as error:
    raise ImportError("this is Sfumato's source, which is not built. Install it with pip, and import that.") from error
except ImportError as error:
    raise ImportError(
        f"Sfumato needs a library of the system that cannot be loaded: {error}. The packages to install are listed in "
        f"{__path__[0]}/share/doc/sfumato/python.md."
    ) from error

from sfumato._arguments import Arguments, Hires, Refiner
from sfumato._command import command
from sfumato._images import Image
from sfumato._listener import Progress
from sfumato._loading import Options
from sfumato._networks import Lora
from sfumato._pipeline import Output, Pipeline
from sfumato._schedulers import (
    DDIMScheduler,
    DPMSolverMultistepScheduler,
    DPMSolverSDEScheduler,
    EulerAncestralDiscreteScheduler,
    EulerDiscreteScheduler,
    HeunDiscreteScheduler,
    LCMScheduler,
    LMSDiscreteScheduler,
    PNDMScheduler,
    Scheduler,
    TCDScheduler,
    UniPCMultistepScheduler,
)
from sfumato.errors import Cancelled, Error, InputError, InternalError, ResourceError, SfumatoWarning

__version__ = _version()
__all__ = [
    "Arguments", "Cancelled", "DDIMScheduler", "DPMSolverMultistepScheduler", "DPMSolverSDEScheduler", "Error",
    "EulerAncestralDiscreteScheduler", "EulerDiscreteScheduler", "HeunDiscreteScheduler", "Hires", "Image",
    "InputError", "InternalError", "LCMScheduler", "LMSDiscreteScheduler", "Lora", "Options", "Output", "PNDMScheduler",
    "Pipeline", "Progress", "Refiner", "ResourceError", "Scheduler", "SfumatoWarning", "TCDScheduler",
    "UniPCMultistepScheduler", "command",
]  # fmt: skip
