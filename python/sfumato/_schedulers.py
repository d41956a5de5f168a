"""diffusers' schedulers, as names for Sfumato's samplers and schedules."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self

from sfumato import _checks
from sfumato.errors import InputError

_PREDICTIONS = {"epsilon": "eps", "v_prediction": "v"}
_SPACINGS = ("leading", "trailing", "linspace")
_CHOICES = ("algorithm_type", "prediction_type", "rescale_betas_zero_snr", "timestep_spacing")
_CHOICES_OF_SIGMAS = ("use_karras_sigmas", "use_exponential_sigmas")
# Settings that Sfumato has in only these ways.
_FIXED: dict[str, tuple[object, ...]] = {
    "algorithm_type": ("dpmsolver++", "sde-dpmsolver++"),
    "final_sigmas_type": ("zero",),
    "interpolation_type": ("linear",),
    "prediction_type": tuple(_PREDICTIONS),
    "solver_order": (2,),
    "solver_type": ("midpoint", "bh2"),
    "thresholding": (False,),
    "timestep_spacing": _SPACINGS,
    "use_beta_sigmas": (False,),
    "use_flow_sigmas": (False,),
    "use_lu_lambdas": (False,),
}


class Scheduler:
    """A choice of sampler and schedule. This class itself leaves both to the model, unless `sampler` names one.

    `config` has only what was chosen. The rest, with the betas and all else about training, comes from the model.
    """

    _spaces_sigmas: ClassVar[bool] = True
    _usual_spacing: ClassVar[str] = "linspace"

    def __init__(self, sampler: str | None = None, **config: Any) -> None:
        _checks.refuse_others(config, (*_CHOICES, *_CHOICES_OF_SIGMAS, *_FIXED), {})
        for name, allowed in _FIXED.items():
            if config.get(name) not in (None, *allowed):
                choices = " or ".join(map(repr, allowed))
                raise InputError(f"Sfumato does not support a scheduler with {name}={config[name]!r}. Use {choices}.")
        self._sampler = _checks.text("sampler", sampler)
        self._config = config

    @classmethod
    def from_config(cls, config: Mapping[str, Any], **changes: Any) -> Self:
        """As in diffusers, what `config` has and this class does not take is dropped."""
        unstated = config.get("_use_default_values", ())
        taken = (*_CHOICES, *_CHOICES_OF_SIGMAS, *_FIXED)
        return cls(**{name: config[name] for name in taken if name in config and name not in unstated} | changes)

    @property
    def config(self) -> Mapping[str, Any]:
        return MappingProxyType(self._config)

    @property
    def sampler(self) -> str:
        """As the `sampler` argument takes it. Empty for the model's own."""
        # The library knows diffusers' classes by name.
        return self._sampler or next((kind.__name__ for kind in type(self).__mro__ if kind in _CLASSES.values()), "")

    @property
    def schedule(self) -> str:
        """Likewise."""
        if self._spaces_sigmas:
            for name in ("karras", "exponential"):
                if self._config.get(f"use_{name}_sigmas"):
                    return name
        declines_sigmas = any(name in self._config for name in _CHOICES_OF_SIGMAS)
        return str(self._config.get("timestep_spacing") or (self._usual_spacing if declines_sigmas else ""))

    def model_options(self) -> dict[str, Any]:
        """What diffusers tells a scheduler, and Sfumato the model."""
        options: dict[str, Any] = {}
        if prediction := self._config.get("prediction_type"):
            options["prediction"] = _PREDICTIONS[prediction]
        if self._config.get("rescale_betas_zero_snr"):
            options["zero_terminal_snr"] = True
        return options

    def __repr__(self) -> str:
        settings = ({"sampler": self._sampler} if self._sampler else {}) | self._config
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in settings.items())})"


class DPMSolverMultistepScheduler(Scheduler):
    @property
    def sampler(self) -> str:
        return "dpm++2m-sde" if self._config.get("algorithm_type") == "sde-dpmsolver++" else super().sampler


class DPMSolverSDEScheduler(Scheduler): ...


class EulerDiscreteScheduler(Scheduler): ...


class HeunDiscreteScheduler(Scheduler): ...


class LMSDiscreteScheduler(Scheduler): ...


class UniPCMultistepScheduler(Scheduler): ...


class EulerAncestralDiscreteScheduler(Scheduler):
    _spaces_sigmas = False


class DDIMScheduler(Scheduler):
    _spaces_sigmas = False
    _usual_spacing = "leading"


class PNDMScheduler(Scheduler):
    _spaces_sigmas = False
    _usual_spacing = "leading"


class _ForDistilledModels(Scheduler):
    @property
    def schedule(self) -> str:
        """They have timesteps of their own, whatever the config's spacing."""
        return ""


class LCMScheduler(_ForDistilledModels): ...


class TCDScheduler(_ForDistilledModels): ...


_CLASSES = {
    kind.__name__: kind
    for kind in (*Scheduler.__subclasses__(), *_ForDistilledModels.__subclasses__())
    if kind is not _ForDistilledModels
}


def adopt(given: object) -> Scheduler:
    """One of ours, a sampler's name, None for the model's own, or one of diffusers' own."""
    if isinstance(given, Scheduler):
        return given
    if given is None or isinstance(given, str):
        return Scheduler(given)
    name, config = type(given).__name__, getattr(given, "config", None)
    if name not in _CLASSES or not isinstance(config, Mapping):
        raise InputError(
            f"Sfumato has no scheduler like {name}. Give a sampler's name, or one of {', '.join(_CLASSES)}."
        )
    return _CLASSES[name].from_config(config)
