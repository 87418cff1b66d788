"""Refusing RNDPPO's bad arguments, steps and updates."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces

from sb3_horizon.checks import check_common_arguments, check_ranges
from sb3_horizon.envs.masks import check_mask_stacking, has_mask, mask_size
from sb3_horizon.interrupts import Interrupts
from sb3_horizon.memory import check_fits
from sb3_horizon.rnd import novelty
from sb3_horizon.rnd.policies import MaskedActorCriticPolicy
from sb3_horizon.rnd.stacking import named_parts

RANGES = {
    "n_steps": (1, math.inf),
    "batch_size": (1, math.inf),
    "n_epochs": (1, math.inf),
    "extrinsic_coef": (0, math.inf),
    "max_grad_norm": (0, math.inf),
    "vf_coef": (0, math.inf),
    "ent_coef": (-math.inf, math.inf),
    "gamma": (0, 1),
    "gae_lambda": (0, 1),
}
ROLLOUT_COPIES = 3  # as collected, as SB3 flattens it, and as the bonus sees it


def check_arguments(model: Any) -> None:
    """Raise a ``ValueError`` that names the first bad argument."""
    check_common_arguments(model)
    counts = {"n_steps", "batch_size", "n_epochs"}
    check_ranges(model, RANGES | novelty.RANGES, counts=counts, automatic={"intrinsic_coef"})
    if not callable(model.clip_range):
        check_ranges(model, {"clip_range": (0, math.inf)})
    if model.intrinsic_coef == model.extrinsic_coef == 0:
        raise ValueError("With intrinsic_coef and extrinsic_coef both at 0 there is nothing to learn from.")
    if has_mask(model.observation_space) and mask_size(model.action_space):
        check_keeps_to_masks(model.policy_class)
    if model.env is not None:
        check_mask_stacking(model.env, model.action_space)
        n_bytes = ROLLOUT_COPIES * model.n_steps * model.n_envs * _observation_bytes(model.observation_space)
        check_fits(n_bytes, 0, f"A rollout of n_steps={model.n_steps:,}", "Lower n_steps, or use fewer environments.")


def check_keeps_to_masks(policy_class: type) -> None:
    if not issubclass(policy_class, MaskedActorCriticPolicy):
        raise ValueError(
            f"{policy_class.__name__} would ignore the action mask. "
            "Use a policy alias, or derive it from sb3_horizon.rnd.policies.MaskedActorCriticPolicy."
        )


def _observation_bytes(space: spaces.Space) -> int:
    return sum(math.prod(part.shape or ()) * np.dtype(part.dtype).itemsize for part in named_parts(space).values())


@contextmanager
def undone_on_failure(model: Any, interrupts: Interrupts) -> Iterator[None]:
    """Put all that is learnt back as it was before a block that is interrupted, or that ruins the weights."""
    before, n_updates = _clone(model.get_parameters()), model._n_updates
    is_whole = False
    try:
        yield
        is_whole = True
    finally:
        interrupts.are_barred = True
        weights = [*model.policy.parameters(), *model.intrinsic_value_net.parameters(), *model.novelty.parameters()]
        is_finite = th.nn.utils.get_total_norm(weights, math.inf).isfinite()
        if not (is_whole and is_finite):
            model.set_parameters(before)
            model._n_updates = n_updates
        if not is_finite:
            raise ValueError(
                "The loss is not finite, so this rollout's updates were undone and the weights are unchanged. "
                "Lower the learning rate, or scale the rewards down."
            )


def _clone(state: Any) -> Any:
    """``deepcopy`` would cost a twentieth of a short rollout's time."""
    if isinstance(state, dict):
        return {key: _clone(value) for key, value in state.items()}
    return state.clone() if isinstance(state, th.Tensor) else copy(state)
