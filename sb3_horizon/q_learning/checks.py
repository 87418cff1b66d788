"""Refusing a Q-learner's bad arguments before any training."""

import math
from typing import Any

from gymnasium import spaces
from stable_baselines3.common.type_aliases import TrainFreq

from sb3_horizon.backends.precision import PRECISIONS
from sb3_horizon.checks import check_common_arguments, check_number, check_ranges
from sb3_horizon.envs.masks import check_mask_stacking
from sb3_horizon.exploration.schedules import DECAYS
from sb3_horizon.networks.heads import CategoricalHead, head_class
from sb3_horizon.networks.norms import NORMS
from sb3_horizon.q_learning.actions import ACTION_SPACES, MAX_JOINT_ACTIONS, make_actions
from sb3_horizon.replay.timeline import FIRST_SEQUENCE_LENGTH
from sb3_horizon.rnd import novelty

# Inclusive ranges. None is allowed for those whose default it is.
RANGES = {
    "buffer_size": (1, 2**30),
    "batch_size": (1, math.inf),
    "n_steps": (1, math.inf),
    "n_episodes": (1, math.inf),
    "n_atoms": (1, math.inf),
    "action_bins": (2, 1024),
    "sequence_length": (1, math.inf),
    "target_update_interval": (1, math.inf),
    "gradient_steps": (-1, math.inf),
    "burn_in": (0, math.inf),
    "learning_starts": (0, math.inf),
    "max_grad_norm": (0, math.inf),
    "noise_std": (0, math.inf),
    "priority_alpha": (0, math.inf),
    "exploration_fraction": (0, math.inf),
    "v_min": (-math.inf, math.inf),
    "v_max": (-math.inf, math.inf),
    "exploration_spread": (0, math.inf),
    "exploration_hold": (1, math.inf),
    "munchausen_tau": (0, math.inf),
    "weight_decay": (0, math.inf),
    "munchausen_alpha": (0, 1),
    "dropout": (0, 1),
    "cooldown": (0, 1),
    "demonstration_share": (0, 1),
    "conservative_coef": (0, math.inf),
    "pretrain_updates": (0, math.inf),
    "tau": (0, 1),
    "gamma": (0, 1),
    "exploration_initial_eps": (0, 1),
    "exploration_final_eps": (0, 1),
}
OPTIONAL = {"n_episodes", "v_min", "v_max", "max_grad_norm", "exploration_initial_eps", "exploration_final_eps"}
AUTOMATIC = {"exploration_hold", "intrinsic_coef", "sequence_length"}
COUNTS = {"buffer_size", "batch_size", "n_steps", "n_episodes", "n_atoms", "sequence_length", "burn_in"}
COUNTS |= {"gradient_steps", "target_update_interval", "exploration_hold", "action_bins", "pretrain_updates"}


class ActionSpaceError(ValueError, AssertionError):
    """SB3's own algorithms raise an ``AssertionError`` for this."""


def check_arguments(model: Any) -> None:
    """Raise a ``ValueError`` that names the first bad argument."""
    if not isinstance(model.action_space, ACTION_SPACES):
        raise ActionSpaceError(
            f"{type(model).__name__} takes Discrete, MultiDiscrete, MultiBinary and Box actions, but env has "
            f"{model.action_space}. Wrap the environment so that its actions are one of those."
        )
    check_common_arguments(model)
    check_ranges(model, RANGES | novelty.RANGES, OPTIONAL, COUNTS, AUTOMATIC)
    if not isinstance(model.demonstrations, str | None):
        raise ValueError("demonstrations is the id of a Minari dataset. Pass episodes to add_demonstrations() instead.")
    if model.symmetries and not isinstance(model.action_space, spaces.Discrete):
        raise ValueError("symmetries permute a list of actions, so they need a Discrete action space.")
    if model.munchausen and make_actions(model.action_space, model.action_bins).shape:
        raise ValueError(f"munchausen weighs every joint action, so it takes at most {MAX_JOINT_ACTIONS} of them.")
    if model.env is not None:
        check_mask_stacking(model.env, model.action_space)
    if not isinstance(model.train_freq, TrainFreq):
        count, *unit = model.train_freq if isinstance(model.train_freq, tuple | list) else [model.train_freq]
        count = check_number("train_freq", count, 1, math.inf, is_count=True)
        model.train_freq = (count, *unit) if unit else count
    sequence_length = FIRST_SEQUENCE_LENGTH if model.sequence_length == "auto" else model.sequence_length
    if model.burn_in >= sequence_length:
        raise ValueError(
            f"burn_in={model.burn_in} leaves nothing of sequence_length={sequence_length} to learn from. "
            "The sequence includes the burn-in, so make it longer or the burn-in shorter."
        )
    if (model.v_min is None) != (model.v_max is None):
        raise ValueError("Give both v_min and v_max for a fixed support, or neither for one that fits itself.")
    if model.v_min is not None and not -math.inf < model.v_min < model.v_max < math.inf:
        raise ValueError(f"v_min={model.v_min} must be finite and below v_max={model.v_max}")
    if issubclass(head_class(model.distribution), CategoricalHead) and model.n_atoms < 2:
        raise ValueError("A categorical head needs n_atoms of at least 2.")
    if not callable(model.priority_beta):
        check_ranges(model, {"priority_beta": (0, 1)})
    _check_decay(model)
    if not (
        model.exploration_rule is None
        or (callable(model.exploration_rule) and not isinstance(model.exploration_rule, type))
    ):
        raise ValueError(f"exploration_rule must be a function or a callable object, not {model.exploration_rule!r}")
    if model.torch_compile not in (True, False, "auto"):
        raise ValueError(f"torch_compile must be True, False or 'auto', not {model.torch_compile!r}")
    if model.norm not in ("auto", *NORMS):
        raise ValueError(f"norm must be 'auto' or one of {NORMS}, not {model.norm!r}")
    if model.norm == "batch" and model.batch_size == 1:
        raise ValueError("norm='batch' needs a batch_size of at least 2.")
    if model.munchausen_tau == 0 or model.dropout == 1:
        raise ValueError("munchausen_tau must be above 0, and dropout below 1.")
    if model.precision not in PRECISIONS:
        raise ValueError(f"precision must be one of {PRECISIONS}, not {model.precision!r}")
    if model.replay_buffer_class is not None or model.replay_buffer_kwargs.keys() - {"handle_timeout_termination"}:
        raise ValueError(
            f"{type(model).__name__} cannot use another replay_buffer_class or its replay_buffer_kwargs: its own "
            "replay holds the priorities, sequences and recurrent states that the update needs. "
            "Set buffer_size, n_steps, prioritized_replay and sequence_length instead."
        )


def _check_decay(model: Any) -> None:
    decay, returns = model.exploration_decay, model.exploration_returns
    if not (isinstance(decay, str) or callable(decay)):
        check_ranges(model, {"exploration_decay": (0, math.inf)})
    elif isinstance(decay, str) and decay not in DECAYS:
        raise ValueError(f"exploration_decay must be one of {DECAYS}, a schedule or a rate, not {decay!r}")
    if (decay == "reward") != (returns is not None):
        raise ValueError("exploration_decay='reward' and exploration_returns=(first, last) go together.")
    if returns is None:
        return
    if not isinstance(returns, tuple | list) or len(returns) != 2:
        raise ValueError(f"exploration_returns must be two returns, the first and the last, not {returns!r}")
    first = check_number("The first of exploration_returns", returns[0], -math.inf, math.inf)
    model.exploration_returns = [first, check_number("The last of exploration_returns", returns[1], first, math.inf)]
