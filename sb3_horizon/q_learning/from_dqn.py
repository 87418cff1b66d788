"""Starting a Q-learner from one of SB3's ``DQN``."""

import inspect
from typing import Any

from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.utils import check_for_correct_spaces

# Those that only make sense to SB3's own replay, or that belong to the run and not to the agent.
LEFT_BEHIND = {"replay_buffer_class", "replay_buffer_kwargs", "optimize_memory_usage", "tensorboard_log", "device"}


def convert_dqn(algorithm: Any, source: Any, env: Any, changes: dict[str, Any]) -> Any:
    dqn = source if isinstance(source, DQN) else DQN.load(source, replay_buffer_class=None, replay_buffer_kwargs={})
    names = (inspect.signature(DQN).parameters.keys() & vars(dqn).keys()) - LEFT_BEHIND - {"policy", "env"}
    layout = {"net_arch": dqn.policy.net_arch, "features_extractor_class": dqn.policy.features_extractor_class}
    settings = {name: getattr(dqn, name) for name in names} | {"policy_kwargs": dqn.policy_kwargs | layout}
    policy = "MultiInputPolicy" if isinstance(dqn.observation_space, spaces.Dict) else "MlpPolicy"
    model = algorithm(policy, env, **settings | changes)
    check_for_correct_spaces(model.env, dqn.observation_space, dqn.action_space)
    for network, given in (model.q_net, dqn.q_net), (model.q_net_target, dqn.q_net_target):
        own, theirs = network.state_dict(), given.state_dict()
        if [each.shape for each in own.values()] != [each.shape for each in theirs.values()]:
            raise ValueError(
                "A DQN's weights only fit a network of the same layers. Use QLearner, with none of the switches that "
                "change those: distribution, dueling, noisy, recurrent, norm and standardize_observations."
            )
        network.load_state_dict(dict(zip(own, theirs.values(), strict=True)))
    return model
