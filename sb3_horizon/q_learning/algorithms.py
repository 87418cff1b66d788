"""C51, Rainbow and Horizon-DQN: three sets of defaults over the one learner."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

from sb3_horizon.q_learning.learner import QLearner

# What spares a user from knowing the scale of anything. DQN has none of it.
ADAPTIVE: dict[str, Any] = {
    "standardize_observations": True,
    "norm": "auto",
    "exploration_hold": "auto",
    "cooldown": 0.4,
}


def with_defaults[Function: Callable[..., None]](function: Function, **defaults: Any) -> Function:
    """The same function with other defaults, which its signature shows."""
    signature = inspect.signature(function)
    signature.bind_partial(**defaults)  # refuses a misspelt name
    signature = signature.replace(
        parameters=[old.replace(default=defaults.get(name, old.default)) for name, old in signature.parameters.items()]
    )

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        arguments = signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        function(*arguments.args, **arguments.kwargs)

    wrapper.__signature__ = signature  # type: ignore[attr-defined]
    return cast(Function, wrapper)


class C51(QLearner):
    """Categorical DQN (Bellemare et al., 2017). It takes the arguments of :class:`QLearner`."""

    __init__ = with_defaults(
        QLearner.__init__,
        distribution="categorical",
        **ADAPTIVE,
        learning_rate=2.5e-4,
        batch_size=128,
        target_update_interval=100,  # one-step targets carry a reward back by one step for each of these
    )


class Rainbow(QLearner):
    """Rainbow (Hessel et al., 2018). It takes the arguments of :class:`QLearner`."""

    __init__ = with_defaults(
        QLearner.__init__,
        distribution="categorical",
        **ADAPTIVE,
        double_q=True,
        dueling=True,
        noisy=True,
        n_steps=3,
        prioritized_replay=True,
        kl_priorities=True,
        learning_rate=5e-4,
        target_update_interval=200,
    )


class HDQN(QLearner):
    """Horizon-DQN (Saligram et al., 2025): Rainbow with an LSTM, trained on sequences.

    This is not the hierarchical h-DQN of Kulkarni et al. It takes the arguments of :class:`QLearner`.
    """

    __init__ = with_defaults(
        Rainbow.__init__,
        recurrent=True,
        sequence_length="auto",
        burn_in=4,
        batch_size=128,
        noisy_torso=True,
        noise_std=0.1,  # noise in every layer adds up, and at 0.5 it drowns what the LSTM should remember
        kl_priorities=False,
        norm=None,
    )
