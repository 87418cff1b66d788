"""Tianshou's side of benchmarks/speed.py. It runs in an environment of its own."""

from collections.abc import Callable

import numpy as np
import torch as th
from tianshou.algorithm import RainbowDQN
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, PrioritizedVectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.env.atari.atari_network import RainbowNet
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import NoisyLinear
from tianshou.utils.torch_utils import policy_within_training_step
from workloads import BUFFER_SIZE, LEARNING_RATE, UPDATES_PER_TARGET_SYNC, WARM_UP_TRANSITIONS, Workload, serve


def build(work: Workload, seed: int, device: str) -> Callable[[int], object]:
    th.manual_seed(seed)
    np.random.seed(seed)
    env = work.make_env()
    n_actions = int(env.action_space.n)
    if work.env == "pixels":
        network = RainbowNet(c=4, h=84, w=84, action_shape=[n_actions])
    else:
        stream = {"linear_layer": lambda n_in, n_out: NoisyLinear(n_in, n_out, 0.5)}
        network = Net(
            state_shape=env.observation_space.shape,
            action_shape=n_actions,
            hidden_sizes=[work.width] * 2,
            softmax=True,
            num_atoms=51,
            dueling_param=(stream, stream),
        )
    policy = C51Policy(model=network, action_space=env.action_space, num_atoms=51, v_min=0, v_max=100).to(device)
    rainbow = RainbowDQN(
        policy=policy,
        optim=AdamOptimizerFactory(lr=LEARNING_RATE),
        n_step_return_horizon=3,
        target_update_freq=UPDATES_PER_TARGET_SYNC,
    )
    replay = PrioritizedVectorReplayBuffer(BUFFER_SIZE, work.n_envs, alpha=0.6, beta=0.4)
    collector = Collector(rainbow, DummyVectorEnv([work.make_env] * work.n_envs), replay)
    collector.reset()
    collector.collect(n_step=WARM_UP_TRANSITIONS, random=True)

    def train(transitions: int) -> None:
        with policy_within_training_step(policy):
            for _ in range(transitions // work.every):
                collector.collect(n_step=work.every)
                rainbow.update(replay, work.batch)

    return train


serve(build)
