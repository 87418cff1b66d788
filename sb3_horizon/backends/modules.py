"""What torch keeps private about modules."""

from collections.abc import Sequence
from itertools import chain
from operator import is_
from typing import Any

import torch as th
from torch import nn
from torch.nn.modules import module as module_globals
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from sb3_horizon.backends.optimizer import adam_state, is_plain_adam

KNOWN_PACKAGES = ("torch", "stable_baselines3", "sb3_contrib", "sb3_horizon")
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
GLOBAL_HOOKS = [getattr(module_globals, f"_global{name}") for name in HOOKS]
GLOBAL_HOOKS += [_global_optimizer_pre_hooks, _global_optimizer_post_hooks]


def is_users(code: object) -> bool:
    """Whether a function, or an object's class, comes from outside the libraries whose behaviour is known."""
    return str(getattr(code, "__module__", "")).partition(".")[0] not in KNOWN_PACKAGES


def uncompiled(module: Any) -> Any:
    """The module inside what ``torch.compile`` gave, or the module itself."""
    return getattr(module, "_orig_mod", module)


@th.no_grad()
def soft_update(target: nn.Module, online: nn.Module, tau: float) -> None:
    """Move the target's weights a share ``tau`` of the way to the online ones, and copy all statistics."""
    th._foreach_lerp_(list(target.parameters()), list(online.parameters()), tau)
    for follower, leader in zip(target.modules(), online.modules(), strict=True):
        for name, statistic in leader._buffers.items():
            if statistic is not None and name not in leader._non_persistent_buffers_set:  # those are constants
                follower._buffers[name].copy_(statistic)  # type: ignore[union-attr]


class Snapshot:
    """All that a trace takes for granted about some modules, optimisers and other callables.

    Asking whether it still holds takes microseconds, so that a callback may hook, freeze or swap a layer at any time.
    """

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts
        modules = [module for part in parts if isinstance(part, nn.Module) for module in part.modules()]
        self.optimizers = [part for part in parts if isinstance(part, th.optim.Optimizer)]
        others = [part for part in parts if not isinstance(part, nn.Module | th.optim.Optimizer)]
        self.users_code = [each for each in (*modules, *others) if is_users(each) or "forward" in _attributes(each)]
        self.trained = [each for part in self.optimizers for group in part.param_groups for each in group["params"]]
        states = [
            adam_state(optimizer, parameter)
            for optimizer in filter(is_plain_adam, self.optimizers)
            for group in optimizer.param_groups
            for parameter in group["params"]
            if parameter.requires_grad
        ]
        stores = [*(getattr(module, name) for module in modules for name in ("_parameters", "_buffers")), *states]
        self.state = [tensor for store in stores for tensor in store.values() if tensor is not None]
        dropouts = [module for module in modules if isinstance(module, nn.Dropout)]
        tables = [*stores, *(module._modules for module in modules)]
        tables += map(_attributes, [*self.users_code, *dropouts, *self.optimizers])
        self._views = [table.values() for table in tables if table]
        self._hooks = [*GLOBAL_HOOKS, *(getattr(module, name) for module in modules for name in HOOKS)]
        self._contents, self._settings = list(chain(*self._views)), self._read_settings()

    def holds(self, parts: Sequence[Any]) -> bool:
        contents = list(chain(*self._views))
        is_same = len(contents) == len(self._contents) and all(map(is_, contents, self._contents))
        return is_same and parts == self.parts and self._read_settings() == self._settings

    def needs_python(self) -> bool:
        """Whether anything is hooked, or an optimiser has a step of its own."""
        is_watched = any(each._backward_hooks or each._post_accumulate_grad_hooks for each in self.trained)
        return is_watched or any(self._hooks) or not all(map(is_plain_adam, self.optimizers))

    def _read_settings(self) -> list[Any]:
        groups = [group | {"lr": 0, "params": 0} for part in self.optimizers for group in part.param_groups]
        return [groups, [parameter.requires_grad for parameter in self.trained]]


def _attributes(owner: object) -> dict[str, Any]:
    return getattr(owner, "__dict__", {})
